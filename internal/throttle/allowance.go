package throttle

import "math"

// allowance is a token bucket. It holds N, and refills at N a period, with
// fractions kept.
//
// Its record holds the debt, which is what is missing from a full bucket. The
// debt drains at the N that was stored with it, and is capped at today's N. So
// a caller whose rate is lowered waits one period at most.
type allowance struct{}

type allowanceState struct {
	chargedAt float64
	debt      float64 // at chargedAt
	n         float64 // at chargedAt
}

func readAllowance(r Record) allowanceState {
	return allowanceState{chargedAt: r.double(0), debt: r.double(1), n: r.double(2)}
}

func (s allowanceState) writeTo(r Record) Record {
	return r.withDoubles(s.chargedAt, s.debt, s.n)
}

// These margins keep the rounding of floats from showing as a whole request,
// or as a whole microsecond.
const (
	debtMargin = 1e-6
	timeMargin = 0.01
)

func (allowance) wellFormed(r Record) bool {
	if !r.hasThreeDoubles() {
		return false
	}
	state := readAllowance(r)
	return state.n >= 1 && state.debt <= state.n
}

func (a allowance) current(l *Limit, r Record, now Micros) Record {
	if len(r) == 0 || farAhead(l, a.lastCharge(r), now) {
		return nil
	}
	if a.wait(l, r, now, 0) == 0 {
		return nil // the bucket is full again
	}
	return r
}

func (allowance) debtAt(l *Limit, r Record, now Micros) float64 {
	state := readAllowance(r)
	elapsed := max(float64(now)-state.chargedAt, 0)
	drained := elapsed * state.n / float64(l.Period.Length())
	debt := max(state.debt-drained, 0)
	return min(debt, float64(l.N))
}

func (a allowance) used(l *Limit, r Record, now Micros) int64 {
	return int64(math.Ceil(a.debtAt(l, r, now) - debtMargin))
}

// wait also decides whether a cost fits. So a retry at the promised time cannot
// fall short by a rounding error.
func (allowance) wait(l *Limit, r Record, now Micros, target int64) Micros {
	state := readAllowance(r)
	excess := state.debt - float64(target)
	if excess <= debtMargin {
		return 0
	}
	timeToDrain := math.Ceil(excess*float64(l.Period.Length())/state.n - timeMargin)
	return max(Micros(state.chargedAt+timeToDrain)-now, 0)
}

func (allowance) lastCharge(r Record) Micros {
	return Micros(readAllowance(r).chargedAt)
}

// charge stamps the charge with the moment at which it will have drained.
func (a allowance) charge(l *Limit, r Record, now Micros, cost int64) (Record, Micros) {
	chargedAt := now
	debt := float64(cost)
	if len(r) > 0 {
		chargedAt = max(now, a.lastCharge(r))
		debt += a.debtAt(l, r, now)
	}
	n := float64(l.N)
	state := allowanceState{chargedAt: float64(chargedAt), debt: min(debt, n), n: n}
	r = state.writeTo(r)
	return r, now + a.wait(l, r, now, 0)
}

// giveBack returns only what had not drained by the last charge. The rest has come back already.
func (allowance) giveBack(l *Limit, r Record, cost int64, stamp Micros) Record {
	state := readAllowance(r)
	undrained := max(float64(stamp)-state.chargedAt, 0) * state.n / float64(l.Period.Length())
	state.debt = max(state.debt-min(float64(cost), undrained), 0)
	return state.writeTo(r)
}
