package storetest

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"extauthz/internal/throttle"
)

// history is an independent model of giving back: a list of the charges that
// stand. One that is given back is taken off the list, as if it was never made.
type history []pastCharge

type pastCharge struct {
	at     time.Duration
	charge throttle.Charge
}

// used works out from scratch how much of a rate of n a minute is used at now.
func (h history) used(algorithm throttle.Algorithm, n int64, now time.Duration) (used int64) {
	if algorithm == allowance {
		return h.debt(n, now)
	}
	for _, past := range h {
		inWindow := algorithm == window && now-past.at < time.Minute
		inPeriod := algorithm == calendar && now/time.Minute == past.at/time.Minute
		if inWindow || inPeriod {
			used += past.charge.Cost
		}
	}
	return used
}

// debt replays an allowance in whole numbers. Its unit is what drains in a microsecond at N = 1.
func (h history) debt(n int64, now time.Duration) int64 {
	unit := time.Minute.Microseconds()
	var debt int64
	var last time.Duration
	for _, past := range append(slices.Clone(h), pastCharge{at: now}) {
		debt = max(debt-(past.at-last).Microseconds()*n, 0)
		debt += past.charge.Cost * unit
		last = past.at
	}
	return (debt + unit - 1) / unit
}

// givingBack plays seeded timelines of charges, some of which are given back, against that model.
func (s Subject) givingBack(t *testing.T) {
	for _, algorithm := range []throttle.Algorithm{window, allowance, calendar} {
		t.Run(algorithm.String(), func(t *testing.T) {
			for seed := range uint64(3) {
				s.playGivingBack(t, algorithm, seed)
			}
		})
	}
}

func (s Subject) playGivingBack(t *testing.T, algorithm throttle.Algorithm, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 4))
	template := throttle.Charge{Limit: Limit(throttle.Limit{Algorithm: algorithm}, "20/min"), Caller: NewCaller()}
	var model history
	var now time.Duration
	for step := range 150 {
		now += time.Duration(random.IntN(3)*random.IntN(8)) * time.Second
		s.Clock.Set(now)
		chosen := len(model) - 1 - random.IntN(6)
		// A bucket does not know its charges apart, so it gives back only those of this moment.
		if random.IntN(3) == 0 && chosen >= 0 && (algorithm != allowance || model[chosen].at == now) {
			Do(t, s.Store, giveBack, model[chosen].charge)
			model = slices.Delete(model, chosen, chosen+1)
		} else {
			charge := template
			charge.Cost = 1 + random.Int64N(4)
			charge = Do(t, s.Store, throttle.Take, charge)[0]
			if charge.Retry == 0 {
				model = append(model, pastCharge{now, charge})
			}
		}
		got := template.Limit.N - Do(t, s.Store, peek, template)[0].Remaining
		if want := model.used(algorithm, template.Limit.N, now); got != want {
			t.Fatalf("seed %d, step %d: %d are used, and %d by the model", seed, step, got, want)
		}
	}
}

// A bucket that has refilled has had a held charge back already.
func (s Subject) givingBackWhatHasDrained(t *testing.T) {
	one := throttle.Charge{Limit: Limit(throttle.Limit{Algorithm: allowance}, "10/s"), Caller: NewCaller(), Cost: 1}
	burst := one
	burst.Cost = 10
	s.Clock.Set(0)
	held := Do(t, s.Store, throttle.Take, one)
	s.Clock.Set(100 * time.Millisecond)
	Do(t, s.Store, throttle.Take, burst)
	Do(t, s.Store, giveBack, held...)
	if left := Do(t, s.Store, peek, one)[0].Remaining; left != 0 {
		t.Errorf("%d are left after a burst of N", left)
	}
}
