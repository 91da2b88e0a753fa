package storetest

import (
	"slices"
	"sync"
	"testing"
	"time"

	"extauthz/internal/throttle"
)

// take goes through a limiter, which joins up the counts that are beyond a
// store's reach. A new one each time remembers no refusals.
func (s Subject) take(t *testing.T, charges ...throttle.Charge) (passed bool, results []throttle.Charge) {
	limiter := throttle.NewLimiter(throttle.Config{
		Stores: map[string]throttle.Store{throttle.DefaultStore: s.Store}, Timeout: time.Minute,
	})
	outcome := limiter.Take(time.Now(), Deadline(), charges)
	if outcome.Degraded {
		t.Error("the store failed")
	}
	return !outcome.Refused, charges
}

func (s Subject) allOrNothing(t *testing.T) {
	s.Clock.Set(0)
	organisation := throttle.Charge{Limit: Limit(throttle.Limit{By: "org", Breadth: 3}, "7/hour"), Caller: NewCaller(), Cost: 1}
	send := func(user throttle.Digest, times int) (passes int, last []throttle.Charge) {
		for range times {
			var passed bool
			passed, last = s.take(t, organisation,
				throttle.Charge{Limit: Limit(throttle.Limit{By: "user"}, "5/min"), Caller: user, Cost: 1},
				throttle.Charge{Limit: Limit(throttle.Limit{By: "user", Algorithm: allowance}, "50/day"), Caller: user, Cost: 1},
				throttle.Charge{Limit: Limit(throttle.Limit{By: "user", Shadow: true}, "1/min"), Caller: user, Cost: 1})
			if passed {
				passes++
			}
		}
		return passes, last
	}
	for i, want := range []struct {
		passes int
		left   []int64
	}{{5, []int64{2, 0, 45, 0}}, {2, []int64{0, 3, 48, 0}}, {0, []int64{0, 5, 50, 1}}} {
		passes, charges := send(NewCaller(), 8)
		var reported, stored []int64
		for _, c := range charges {
			reported, stored = append(reported, c.Remaining), append(stored, Do(t, s.Store, peek, c)[0].Remaining)
		}
		if passes != want.passes || !slices.Equal(reported, want.left) || !slices.Equal(stored, want.left) {
			t.Errorf("user %d: %d passed, with %v left by the reply and %v by the store; want %+v", i, passes, reported, stored, want)
		}
	}
}

func (s Subject) parallelTakes(t *testing.T) {
	s.Clock.Set(0)
	for _, algorithm := range []throttle.Algorithm{window, allowance, calendar} {
		charge := throttle.Charge{Limit: Limit(throttle.Limit{Algorithm: algorithm}, "100/hour"), Caller: NewCaller(), Cost: 1}
		var mu sync.Mutex
		var left []int64
		var clients sync.WaitGroup
		for range 50 {
			clients.Go(func() {
				for range 6 {
					if passed, charges := s.take(t, charge); passed {
						mu.Lock()
						left = append(left, charges[0].Remaining)
						mu.Unlock()
					}
				}
			})
		}
		clients.Wait()
		slices.Sort(left)
		if len(left) != 100 || left[0] != 0 || left[99] != 99 || len(slices.Compact(slices.Clone(left))) != 100 {
			t.Errorf("%s: those that passed had %v left, want 0 to 99 once each", algorithm, left)
		}
	}
}
