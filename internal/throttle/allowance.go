package throttle

import "math"

// allowance is a stock of N that refills at N a period, fractions kept. Its
// record is the time of the last charge, the debt then, and N then. The debt
// drains at that stored N and is capped at today's, so a caller whose rate is
// lowered waits one period at most.
type allowance struct{}

// These keep the rounding of floats from showing as a whole request, or a whole microsecond.
const slack, timeSlack = 1e-6, 0.01

func (allowance) wellFormed(r Record) bool {
	if !r.isTriple() {
		return false
	}
	_, debt, n := r.triple()
	return n >= 1 && debt <= n
}

func (a allowance) current(l *Limit, r Record, now Micros) Record {
	if len(r) == 0 || farAhead(l, a.lastCharge(r), now) || a.wait(l, r, now, 0) == 0 {
		return nil
	}
	return r
}

func (allowance) debt(l *Limit, r Record, now Micros) float64 {
	at, debt, n := r.triple()
	drained := max(float64(now)-at, 0) * n / float64(l.Period.Length())
	return min(max(debt-drained, 0), float64(l.N))
}

func (a allowance) used(l *Limit, r Record, now Micros) int64 {
	return int64(math.Ceil(a.debt(l, r, now) - slack))
}

// wait also decides whether a cost fits, so a retry at the promised time
// cannot fall short by a rounding.
func (allowance) wait(l *Limit, r Record, now Micros, target int64) Micros {
	at, debt, n := r.triple()
	excess := debt - float64(target)
	if excess <= slack {
		return 0
	}
	return max(Micros(at+math.Ceil(excess*float64(l.Period.Length())/n-timeSlack))-now, 0)
}

func (allowance) lastCharge(r Record) Micros {
	at, _, _ := r.triple()
	return Micros(at)
}

func (a allowance) charge(l *Limit, r Record, now Micros, cost int64) (Record, Micros) {
	at, debt := now, 0.0
	if len(r) > 0 {
		at, debt = max(now, a.lastCharge(r)), a.debt(l, r, now)
	}
	return r.withTriple(float64(at), min(debt+float64(cost), float64(l.N)), float64(l.N)), at
}

func (allowance) refund(r Record, cost int64, _ Micros) Record {
	at, debt, n := r.triple()
	return r.withTriple(at, max(debt-float64(cost), 0), n)
}
