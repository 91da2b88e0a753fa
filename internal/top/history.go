package top

import "time"

// A history covers the last ten minutes, in steps of five seconds.
const (
	stepLength = 5 * time.Second
	stepCount  = 120
)

// history is a ring buffer that counts the requests in each recent step.
type history [stepCount]stepTotals

type stepTotals struct {
	step    int32 // counted from the tracker's start
	allowed uint32
	refused uint32
}

func (h *history) add(elapsed time.Duration, refused bool) {
	current := int32(elapsed / stepLength)
	slot := &h[current%stepCount]
	if slot.step < current {
		// The slot still holds a step from an earlier turn of the ring.
		*slot = stepTotals{step: current}
	}
	if refused {
		slot.refused++
	} else {
		slot.allowed++
	}
}

// series returns the totals of each recent step, the oldest first.
func (h *history) series(elapsed time.Duration) (allowed, refused []uint32) {
	allowed = make([]uint32, stepCount)
	refused = make([]uint32, stepCount)
	current := int32(elapsed / stepLength)
	for _, slot := range h {
		if slot.allowed+slot.refused == 0 {
			continue // An unused slot would otherwise overwrite the totals of step 0.
		}
		age := current - slot.step
		if age < 0 || age >= stepCount {
			continue
		}
		at := stepCount - 1 - age
		allowed[at] = slot.allowed
		refused[at] = slot.refused
	}
	return allowed, refused
}
