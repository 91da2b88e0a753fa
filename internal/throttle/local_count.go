package throttle

import (
	"math"
	"slices"
	"time"
)

// localCount is this replica's share of one count, while the store is away.
//
// The share is a count of its own, under the same algorithm at 1/R of the rate.
// It starts with 1/R of what the caller had left, rounded up.
type localCount struct {
	limit    *Limit // of the last request, at its full rate
	replicas int64
	record   Record

	// owed is the cost that has passed here, and that the store surely lacks.
	owed int64
	// doubts are the costs that the store may have. Each becomes owed if it turns out not to.
	doubts []doubtfulCost
	// writing says that a write-back is in flight.
	writing bool
	// handoverEnds is 0 until a write-back has succeeded. See handoverLasts.
	handoverEnds Micros
	// notBefore holds back the write-back of a count whose stored record is damaged.
	notBefore Micros

	bytes int // as last added to the ledger's total
}

type doubtfulCost struct {
	doubt *DoubtError
	cost  int64
	since Micros
}

const (
	// localCountOverhead is what a localCount and its place in the map take.
	localCountOverhead = 240
	// doubtSize includes the call that the doubt keeps alive.
	doubtSize = 400
	// doubtLasts is how long a late reply is waited for.
	doubtLasts = Micros(2 * time.Minute / time.Microsecond)
	// windowSteps is how many entries stand for what a window held when the outage began.
	windowSteps = 16
)

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// share returns the limit that this replica holds the caller to. A cost that is
// larger than the share still fits into an empty one, or it could never pass.
func (lc *localCount) share(cost int64) *Limit {
	share := *lc.limit
	share.N = max(divideUp(lc.limit.N, lc.replicas), min(cost, lc.limit.N))
	return &share
}

// startFrom fills the record with this replica's part of what was used.
func (lc *localCount) startFrom(known knownCount) {
	share := lc.share(0)
	left := max(lc.limit.N-int64(known.used), 0)
	used := share.N - divideUp(left, lc.replicas)
	if used <= 0 {
		return
	}
	if share.Algorithm != Window {
		lc.record, _ = share.charge(nil, known.at, used)
		return
	}
	// Of a window, only the first and the last expiry are known. The others are spread evenly between them.
	steps := min(used, windowSteps)
	var charged int64
	for step := range steps {
		position := 1.0
		if steps > 1 {
			position = float64(step) / float64(steps-1)
		}
		expiry := known.at + Micros(float64(known.next)+float64(known.reset-known.next)*position)
		total := 1 + int64(math.Round(float64(used-1)*position))
		lc.record, _ = share.charge(lc.record, expiry-share.Period.Length(), total-charged)
		charged = total
	}
}

// owe notes a cost that the store has not confirmed. doubt is nil if the store surely lacks it.
func (lc *localCount) owe(cost int64, doubt *DoubtError, now Micros) {
	if doubt == nil {
		lc.owed = min(lc.owed+cost, MaxN)
	} else {
		lc.doubts = append(lc.doubts, doubtfulCost{doubt: doubt, cost: cost, since: now})
	}
}

// cancel undoes an owe. If the cost has been written back meanwhile, it stays charged.
func (lc *localCount) cancel(cost int64, doubt *DoubtError) {
	at := slices.IndexFunc(lc.doubts, func(d doubtfulCost) bool { return d.doubt == doubt })
	if at >= 0 {
		lc.doubts = slices.Delete(lc.doubts, at, at+1)
	} else {
		lc.owed = max(lc.owed-cost, 0)
	}
}

// settleDoubts drops the doubts whose fate is known by now. What may have run is never sent again.
func (lc *localCount) settleDoubts(now Micros) {
	var pending []doubtfulCost
	for _, d := range lc.doubts {
		fate := d.doubt.Fate()
		if fate == NotApplied {
			lc.owe(d.cost, nil, now)
		}
		if fate == Pending && now-d.since < doubtLasts {
			pending = append(pending, d)
		}
	}
	lc.doubts = pending
}

// asWhole is the reverse of startFrom. It returns the count as it would stand
// if every replica had passed as much as this one.
func (lc *localCount) asWhole(caller Digest, now Micros) *Charge {
	result := lc.share(0).Look(lc.record, now, 0)
	result.Used = max(lc.limit.N-result.Remaining*lc.replicas, 0)
	return &Charge{Limit: lc.limit, Caller: caller, Result: result}
}

// isSettled reports whether nothing more will be written back.
func (lc *localCount) isSettled() bool {
	return lc.owed == 0 && len(lc.doubts) == 0 && !lc.writing
}

func (lc *localCount) used(now Micros) int64 { return lc.limit.Look(lc.record, now, 0).Used }

func (lc *localCount) fullness(now Micros) float64 {
	return float64(lc.used(now)) * float64(lc.replicas) / float64(max(lc.limit.N, 1))
}

func (lc *localCount) size() int {
	return localCountOverhead + cap(lc.record) + len(lc.doubts)*doubtSize
}
