package batch

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"extauthz/internal/throttle"
)

// Call is one Store.Do on its way to a node.
type Call struct {
	Op       throttle.Op
	Deadline time.Time
	// Charges is a copy, since the caller may time out while the call is in flight.
	Charges []throttle.Charge
	// Err is a failure of this call alone.
	Err error
	// MayHaveRun says that the node may have carried the call out, though it failed.
	MayHaveRun bool

	fate  atomic.Uint32 // a throttle.Fate
	ended atomic.Bool
	done  chan bool // receives whether the call ended in time
	index int       // in waitList.calls
}

// settle notes whether the call has changed a count. The queue calls it once it is done with the call.
func (c *Call) settle() {
	changed := c.MayHaveRun
	if c.Err == nil {
		changed = c.Op != throttle.Take || slices.ContainsFunc(c.Charges, func(c throttle.Charge) bool { return c.Stamp != 0 })
	}
	if changed {
		c.fate.Store(uint32(throttle.MaybeApplied))
	} else {
		c.fate.Store(uint32(throttle.NotApplied))
	}
}

// doubt returns the error of a call that the node may have carried out. The call must not be reused.
func (c *Call) doubt(cause error) error {
	return &throttle.DoubtError{Cause: cause, Fate: func() throttle.Fate { return throttle.Fate(c.fate.Load()) }}
}

// wake wakes the caller. Only the first wake counts.
func (c *Call) wake(inTime bool) {
	if c.ended.CompareAndSwap(false, true) {
		c.done <- inTime
	}
}

const (
	// wakeGap is the least time between two looks for late calls, since each goes through the whole list.
	wakeGap = 2 * time.Millisecond
	// maxFree bounds the calls that are kept for reuse after a burst.
	maxFree = 4096
)

// waitList holds the calls whose callers are waiting, and wakes each by its deadline.
//
// It has one timer for all calls, and it reuses them. A timer and an allocation
// for each would cost about 3% of a check; see BenchmarkWaiting.
type waitList struct {
	mu      sync.Mutex
	calls   []*Call
	free    []*Call
	timer   *time.Timer
	firesAt time.Time // zero if the timer is not set
}

func (w *waitList) add(op throttle.Op, deadline time.Time, charges []throttle.Charge) *Call {
	w.mu.Lock()
	defer w.mu.Unlock()
	call := w.newCallLocked()
	call.Op = op
	call.Deadline = deadline
	call.Charges = append(call.Charges[:0], charges...)
	call.Err = nil
	call.MayHaveRun = false
	call.index = len(w.calls)
	w.calls = append(w.calls, call)
	w.fireByLocked(deadline)
	return call
}

func (w *waitList) newCallLocked() *Call {
	last := len(w.free) - 1
	if last < 0 {
		return &Call{done: make(chan bool, 1)}
	}
	call := w.free[last]
	w.free = w.free[:last]
	call.ended.Store(false)
	call.fate.Store(uint32(throttle.Pending))
	return call
}

func (w *waitList) fireByLocked(deadline time.Time) {
	if !w.firesAt.IsZero() && !deadline.Before(w.firesAt) {
		return
	}
	w.firesAt = deadline
	if w.timer == nil {
		w.timer = time.AfterFunc(time.Until(deadline), w.wakeLateCalls)
	} else {
		w.timer.Reset(time.Until(deadline))
	}
}

func (w *waitList) wakeLateCalls() {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.firesAt = time.Time{}
	soonest := now.Add(wakeGap)
	for _, call := range w.calls {
		switch {
		case !call.Deadline.After(now):
			call.wake(false)
		case call.Deadline.Before(soonest):
			w.fireByLocked(soonest)
		default:
			w.fireByLocked(call.Deadline)
		}
	}
}

// await waits for a call to end, and copies its results into charges.
func (w *waitList) await(call *Call, charges []throttle.Charge) error {
	inTime := <-call.done
	if !inTime {
		// The queue may still hold the call, so it is not reused.
		w.remove(call, false)
		return call.doubt(ErrTimeout)
	}
	err := call.Err
	if err != nil && call.MayHaveRun {
		w.remove(call, false)
		return call.doubt(err)
	}
	if err == nil {
		copy(charges, call.Charges)
	}
	w.remove(call, true)
	return err
}

func (w *waitList) remove(call *Call, reuse bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := len(w.calls) - 1
	moved := w.calls[last]
	moved.index = call.index
	w.calls[call.index] = moved
	w.calls = w.calls[:last]
	if reuse && len(w.free) < maxFree {
		w.free = append(w.free, call)
	}
}
