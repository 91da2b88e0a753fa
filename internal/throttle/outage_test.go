package throttle_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"extauthz/internal/store/storetest"
	"extauthz/internal/throttle"
	"extauthz/test/rig"
)

var algorithms = []throttle.Algorithm{throttle.Window, throttle.Allowance, throttle.Calendar}

// replicas are limiters over one store. Requests go to each in turn.
type replicas struct {
	*testing.T
	store    *fickle
	limiters []*throttle.Limiter
	next     int
}

func withReplicas(t *testing.T, count int, outage throttle.Outage, timeline func(r *replicas)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &replicas{T: t, store: &fickle{Store: newMemory()}}
		stores := map[string]throttle.Store{throttle.DefaultStore: r.store}
		for range count {
			r.limiters = append(r.limiters, throttle.NewLimiter(throttle.Config{Stores: stores, Timeout: time.Second, Outage: outage}))
		}
		timeline(r)
	})
}

func split(count int) throttle.Outage { return throttle.Outage{Replicas: func() int { return count }} }

// send returns how many of the requests passed.
func (r *replicas) send(requests int, c throttle.Charge) (passed int) {
	for range requests {
		r.next++
		outcome := r.limiters[r.next%len(r.limiters)].Take(time.Now(), time.Now().Add(time.Second), []throttle.Charge{c})
		if !outcome.Refused {
			passed++
		}
	}
	return passed
}

func (r *replicas) expectToPass(least, most, requests int, c throttle.Charge) int {
	r.Helper()
	passed := r.send(requests, c)
	if passed < least || passed > most {
		r.Fatalf("%d of %d passed under %s, want %d to %d", passed, requests, c.Limit.Name(), least, most)
	}
	return passed
}

func (r *replicas) writeBack() {
	for _, limiter := range r.limiters {
		limiter.WriteBack(r.Context())
	}
}

func (r *replicas) expectStored(want int, c throttle.Charge) {
	r.Helper()
	if got := storetest.Do(r.T, r.store.Store, throttle.Peek, c)[0].Used; got != int64(want) {
		r.Fatalf("the store has %d under %s, want %d", got, c.Limit.Name(), want)
	}
}

func TestReplicasSplitWhatWasLeftAndWriteItBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 16))
	for i := range 30 {
		count, n := 1+random.IntN(5), 1+random.IntN(200)
		spent := random.IntN(n + 1)
		withReplicas(t, count, split(count), func(r *replicas) {
			user := charge(throttle.Limit{Algorithm: algorithms[i%3]}, fmt.Sprint(n, "/day"))
			r.expectToPass(spent, spent, spent, user)
			r.store.err = errDown
			passed := r.expectToPass(n-spent, n-spent+2*count-2, 3*(n+count), user)
			r.writeBack()
			r.expectStored(spent, user)

			r.store.err = nil
			r.writeBack()
			r.writeBack()
			if user.Limit.Algorithm == throttle.Allowance {
				r.expectStored(n, user) // a bucket is never emptier than empty
			} else {
				r.expectStored(spent+passed, user)
			}
		})
	}
}

func TestAStoreThatKeepsFailingHandsOutNothingNew(t *testing.T) {
	for _, algorithm := range algorithms {
		withReplicas(t, 1, throttle.Outage{}, func(r *replicas) {
			user := charge(throttle.Limit{Algorithm: algorithm}, "100/day")
			passed := 0
			for range 20 {
				r.store.err = errDown
				passed += r.send(7, user)
				r.store.err = nil
				passed += r.send(1, user)
			}
			if passed != 100 {
				r.Errorf("%d passed under %s, want 100", passed, algorithm)
			}
			r.expectStored(100, user)
		})
	}
}

func TestRoomReturnsInAnOutageAtEachReplicasShare(t *testing.T) {
	for _, algorithm := range []throttle.Algorithm{throttle.Window, throttle.Allowance} {
		withReplicas(t, 4, split(4), func(r *replicas) {
			user := charge(throttle.Limit{Algorithm: algorithm}, "60/min")
			steadily := func(seconds int) (passed int) {
				for range seconds {
					time.Sleep(time.Second)
					passed += r.send(1, user)
				}
				return passed
			}
			steadily(120)
			r.store.err = errDown
			if passed := steadily(120); passed < 112 {
				r.Errorf("of a caller who keeps to the rate, %d of 120 passed under %s", passed, algorithm)
			}
		})
	}
}

func TestWhatHasExpiredIsNotWrittenBack(t *testing.T) {
	for _, algorithm := range algorithms {
		withReplicas(t, 1, throttle.Outage{}, func(r *replicas) {
			user := charge(throttle.Limit{Algorithm: algorithm}, "10/min")
			r.store.err = errDown
			r.send(10, user)
			time.Sleep(time.Minute)
			r.send(2, user)
			r.store.err = nil
			r.writeBack()
			r.expectStored(2, user)
		})
	}
}

func TestOnlyWhatSurelyDidNotRunIsSentAgain(t *testing.T) {
	for fate, want := range map[throttle.Fate]int{throttle.NotApplied: 5, throttle.MaybeApplied: 0, throttle.Pending: 0} {
		withReplicas(t, 1, throttle.Outage{}, func(r *replicas) {
			user := charge(throttle.Limit{}, "10/day")
			r.store.err = errDown
			r.send(5, user)
			known := throttle.Pending
			r.store.err = &throttle.DoubtError{Cause: errDown, Fate: func() throttle.Fate { return known }}
			r.writeBack()
			r.store.err = nil
			r.writeBack()
			r.expectStored(0, user)

			known = fate
			r.writeBack()
			r.expectStored(want, user)
			r.store.err = errDown
			r.expectToPass(5, 5, 10, user)
		})
	}
}

func TestACostAboveTheSharePassesOnce(t *testing.T) {
	withReplicas(t, 1, split(4), func(r *replicas) {
		user := charge(throttle.Limit{}, "10/day")
		user.Cost = 5
		r.store.err = errDown
		r.expectToPass(1, 1, 3, user)
	})
}

func TestAFullLedgerRefusesNoNewcomerAndKeepsTheHeavy(t *testing.T) {
	forgotten := 0
	withReplicas(t, 1, throttle.Outage{MaxBytes: 100_000, Forgot: func(string) { forgotten++ }}, func(r *replicas) {
		r.store.err = errDown
		heavy := charge(throttle.Limit{}, "3/day")
		r.expectToPass(3, 3, 4, heavy)
		for range 5000 {
			r.expectToPass(1, 1, 1, charge(throttle.Limit{}, "3/day"))
		}
		r.expectToPass(0, 0, 1, heavy)
		for range 5000 {
			r.expectToPass(1, 1, 1, charge(throttle.Limit{Scope: "other"}, "1/day"))
		}
		if forgotten < 9500 {
			r.Errorf("only %d of 10,000 counts were dropped", forgotten)
		}
	})
}

func TestASpentCountIsRememberedAmongManyLightOnes(t *testing.T) {
	withReplicas(t, 1, throttle.Outage{}, func(r *replicas) {
		spent := charge(throttle.Limit{}, "3/day")
		r.expectToPass(3, 3, 3, spent)
		r.store.Store = throttle.Discard{}
		light := spent
		for range 600_000 {
			light.Caller = storetest.NewCaller()
			r.send(1, light)
		}
		r.store.err = errDown
		r.expectToPass(0, 0, 1, spent)
	})
}

func TestWhatPassedIsWrittenBackWithNoFurtherCheck(t *testing.T) {
	withReplicas(t, 1, throttle.Outage{}, func(r *replicas) {
		ctx, stop := context.WithCancel(r.Context())
		go r.limiters[0].KeepWritingBack(ctx)
		r.store.fail(errDown)
		var users []throttle.Charge
		for range 3000 {
			users = append(users, charge(throttle.Limit{}, "10/day"))
			r.send(2, users[len(users)-1])
		}
		time.Sleep(time.Minute)
		r.store.fail(nil)
		time.Sleep(time.Second)
		for _, user := range users {
			r.expectStored(2, user)
		}
		stop()
		time.Sleep(time.Second)
	})
}

func TestALedgerStaysWithinItsBytes(t *testing.T) {
	const bound = 8 << 20
	withReplicas(t, 1, throttle.Outage{MaxBytes: bound}, func(r *replicas) {
		r.store.err = errDown
		user := charge(throttle.Limit{}, "3/day")
		before := rig.LiveHeap()
		for range 100_000 {
			user.Caller = storetest.NewCaller()
			r.send(1, user)
		}
		if grown := rig.LiveHeap() - before; grown > bound*11/10 {
			r.Errorf("the heap grew by %d bytes, for a bound of %d", grown, bound)
		}
		runtime.KeepAlive(r)
	})
}

func TestTheFirstReplicaBackDoesNotHandOutWhatTheOthersPassed(t *testing.T) {
	withReplicas(t, 4, split(4), func(r *replicas) {
		user := charge(throttle.Limit{}, "60/day")
		r.store.err = errDown
		r.expectToPass(40, 40, 40, user)
		r.store.err = nil
		first := &replicas{T: r.T, store: r.store, limiters: r.limiters[:1]}
		first.expectToPass(5, 5, 100, user)

		r.writeBack()
		time.Sleep(time.Second)
		first.expectToPass(15, 15, 100, user)
		r.expectStored(60, user)
	})
}

func TestAResetThatFailsForgetsNothing(t *testing.T) {
	withReplicas(t, 1, throttle.Outage{}, func(r *replicas) {
		user := charge(throttle.Limit{}, "5/day")
		reset := func() error { return r.limiters[0].Reset(time.Now().Add(time.Second), []throttle.Charge{user}) }
		r.store.err = errDown
		r.expectToPass(5, 5, 5, user)
		if err := reset(); err == nil || r.limiters[0].Unwritten() != 1 {
			r.Fatalf("the reset ended with %v, and %d counts are unwritten", err, r.limiters[0].Unwritten())
		}
		r.expectToPass(0, 0, 1, user)

		r.store.err = nil
		if err := reset(); err != nil {
			r.Fatal(err)
		}
		r.writeBack()
		r.expectStored(0, user)
		r.store.err = errDown
		r.expectToPass(5, 5, 6, user)
	})
}

// slowWriteBacks is a store to which a write-back takes a while.
type slowWriteBacks struct{ *fickle }

func (s slowWriteBacks) Do(op throttle.Op, deadline time.Time, charges []throttle.Charge) error {
	if op == throttle.WriteBack {
		time.Sleep(time.Millisecond)
	}
	return s.fickle.Do(op, deadline, charges)
}

func TestACheckThatOvertakesAWriteBackKeepsToItsShare(t *testing.T) {
	withReplicas(t, 0, throttle.Outage{}, func(r *replicas) {
		stores := map[string]throttle.Store{throttle.DefaultStore: slowWriteBacks{r.store}}
		r.limiters = append(r.limiters, throttle.NewLimiter(throttle.Config{Stores: stores, Timeout: time.Second, Outage: split(4)}))
		user := charge(throttle.Limit{}, "60/day")
		r.store.fail(errDown)
		r.expectToPass(15, 15, 20, user)

		r.store.fail(nil)
		go r.writeBack()
		synctest.Wait()
		passed := r.send(5, user)
		time.Sleep(time.Second)
		if passed != 0 {
			r.Errorf("%d passed while the write-back was in flight", passed)
		}
	})
}
