package throttle_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"extauthz/internal/store/memory"
	"extauthz/internal/store/storetest"
	"extauthz/internal/throttle"
)

// fickle is a memory store that can fail, and notes what it is asked.
type fickle struct {
	throttle.Store
	atomicity throttle.Atomicity

	mu     sync.Mutex
	err    error
	frozen bool
	asked  []throttle.Op
}

func newMemory() throttle.Store {
	return memory.New(memory.DefaultMaxBytes, throttle.Now, storetest.Options().Symptoms)
}

func (f *fickle) Atomicity() throttle.Atomicity { return f.atomicity }

func (f *fickle) fail(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = err
}

func (f *fickle) Do(op throttle.Op, deadline time.Time, charges []throttle.Charge) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked = append(f.asked, op)
	if f.frozen {
		time.Sleep(time.Until(deadline))
	}
	if !time.Now().Before(deadline) {
		return errDown
	}
	if f.err != nil && (!errors.Is(f.err, throttle.ErrCrossSlot) || len(charges) > 1) {
		return f.err
	}
	return f.Store.Do(op, deadline, charges)
}

// scene is a limiter over a default store and one named other, in a bubble whose clock the test moves.
type scene struct {
	*testing.T
	limiter      *throttle.Limiter
	store, other *fickle
}

func play(t *testing.T, withOther bool, timeline func(s scene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s := scene{T: t, store: &fickle{Store: newMemory()}, other: &fickle{Store: newMemory()}}
		stores := map[string]throttle.Store{throttle.DefaultStore: s.store}
		if withOther {
			stores["other"] = s.other
		}
		s.limiter = throttle.NewLimiter(throttle.Config{Stores: stores, Timeout: 100 * time.Millisecond})
		timeline(s)
	})
}

func charge(template throttle.Limit, rate string) throttle.Charge {
	return throttle.Charge{Limit: storetest.Limit(template, rate), Caller: storetest.NewCaller(), Cost: 1}
}

func (s scene) expect(want throttle.Outcome, charges ...throttle.Charge) []throttle.Charge {
	s.Helper()
	if got := s.limiter.Take(time.Now(), time.Now().Add(100*time.Millisecond), charges); got != want {
		s.Fatalf("got %+v, want %+v", got, want)
	}
	return charges
}

func (s scene) expectAsked(store *fickle, want ...throttle.Op) {
	s.Helper()
	if !slices.Equal(store.asked, want) {
		s.Fatalf("the store was asked %v, want %v", store.asked, want)
	}
	store.asked = nil
}

var (
	passed         = throttle.Outcome{}
	refused        = throttle.Outcome{Refused: true}
	passedLocally  = throttle.Outcome{Degraded: true}
	refusedLocally = throttle.Outcome{Degraded: true, Refused: true}
	unavailable    = throttle.Outcome{Degraded: true, Unavailable: true}
	errDown        = errors.New("down")
)

func TestAFloodReachesTheStoreOnceASecond(t *testing.T) {
	play(t, false, func(s scene) {
		user := charge(throttle.Limit{}, "1/min")
		s.expect(passed, user)
		for range 100 {
			s.expect(refused, user)
		}
		time.Sleep(900 * time.Millisecond)
		if got := s.expect(refused, user)[0].Retry; got != 59_100_000 {
			s.Fatalf("a remembered refusal says to wait %d microseconds", got)
		}
		s.expectAsked(s.store, throttle.Take, throttle.Take)

		storetest.Do(s.T, s.store, throttle.Reset, user)
		time.Sleep(100 * time.Millisecond)
		s.expect(passed, user)
	})
}

func TestARefusalIsNotRememberedPastItsRetryTimeOrForAnotherRequest(t *testing.T) {
	play(t, false, func(s scene) {
		user := charge(throttle.Limit{}, "3/s")
		heavy, raised := user, user
		heavy.Cost, raised.Limit = 2, storetest.Limit(throttle.Limit{}, "4/s")
		s.expect(passed, heavy)
		s.expect(refused, heavy)
		s.expect(passed, user)
		s.expect(refused, user)
		s.expect(passed, raised)
		time.Sleep(900 * time.Millisecond)
		s.expect(refused, user)
		time.Sleep(100 * time.Millisecond)
		s.expect(passed, user)
	})
}

func TestARefusalThatAGiveBackMayUndoIsNotRepeated(t *testing.T) {
	play(t, true, func(s scene) {
		user := charge(throttle.Limit{}, "1/min")
		held := storetest.Do(s.T, s.store, throttle.Take, user)
		s.expect(refused, user)
		storetest.Do(s.T, s.store, throttle.GiveBack, held...)
		s.expect(passed, user)
	})
}

func TestAcrossStoresTheNarrowestGoesFirstAndARefusalCostsNothing(t *testing.T) {
	play(t, true, func(s scene) {
		everyone := charge(throttle.Limit{Store: "other", Breadth: 4}, "1/hour")
		alice, bob := charge(throttle.Limit{}, "1/min"), charge(throttle.Limit{}, "1/min")
		s.expect(passed, everyone, alice)
		if got := s.expect(refused, everyone, alice)[0].Retry.Seconds(); got != 3600 {
			s.Fatalf("the longest wait is %d s, want 3600", got)
		}
		s.expectAsked(s.other, throttle.Take, throttle.Peek)
		s.expectAsked(s.store, throttle.Take, throttle.Take)

		s.expect(refused, bob, everyone)
		s.expectAsked(s.store, throttle.Take, throttle.GiveBack)
		s.expect(passed, bob)
	})
}

func TestCountsThatAreApartAreAskedOneByOne(t *testing.T) {
	play(t, false, func(s scene) {
		s.store.err = throttle.ErrCrossSlot
		burst, daily := charge(throttle.Limit{}, "2/s"), charge(throttle.Limit{}, "1/day")
		s.expect(passed, burst, daily)
		s.expect(refused, burst, daily)
		s.expect(passed, burst)
	})
}

func TestAPassOnASharedLimitDoesNotSendAFloodToTheStore(t *testing.T) {
	play(t, false, func(s scene) {
		everyone := charge(throttle.Limit{Scope: "all"}, "1000/min")
		flooder := charge(throttle.Limit{}, "1/min")
		s.expect(passed, flooder, everyone)
		s.expect(refused, flooder, everyone)
		s.expectAsked(s.store, throttle.Take, throttle.Take)

		s.expect(passed, charge(throttle.Limit{}, "1/min"), everyone)
		s.expect(refused, flooder, everyone)
		s.expectAsked(s.store, throttle.Take)
	})
}

func TestAFrozenStoreDoesNotUseUpAHealthyOnesTime(t *testing.T) {
	play(t, true, func(s scene) {
		s.store.frozen = true
		billing := charge(throttle.Limit{Store: "other", Breadth: 3, OnError: throttle.Deny}, "9/min")
		s.expect(passedLocally, charge(throttle.Limit{}, "1/min"), billing)
	})
}

func TestARefusedCallerStaysRefusedInAnOutage(t *testing.T) {
	for _, onError := range []throttle.OnError{throttle.CountLocally, throttle.Allow} {
		play(t, false, func(s scene) {
			user := charge(throttle.Limit{OnError: onError}, "1/min")
			s.expect(passed, user)
			s.expect(refused, user)
			s.store.err = errDown
			time.Sleep(59 * time.Second)
			s.expect(refusedLocally, user)
			time.Sleep(time.Second)
			s.expect(passedLocally, user)
		})
	}
}

func TestDenyGivesBackWhatOtherStoresTook(t *testing.T) {
	play(t, true, func(s scene) {
		user, billing := charge(throttle.Limit{}, "1/min"), charge(throttle.Limit{Store: "other", Breadth: 3, OnError: throttle.Deny}, "9/min")
		s.other.err = errDown
		s.expect(unavailable, user, billing)
		s.expect(passed, user)
		s.expect(passedLocally, charge(throttle.Limit{Store: "other", OnError: throttle.Deny, Shadow: true}, "1/min"))
	})
}

func TestWhatCanNeverFitIsRefusedWhateverTheStoreDoes(t *testing.T) {
	play(t, false, func(s scene) {
		s.store.err = errDown
		s.expect(refused, charge(throttle.Limit{OnError: throttle.Allow}, "0/s"))
		s.expectAsked(s.store)
		heavy := charge(throttle.Limit{OnError: throttle.Allow}, "5/s")
		heavy.Cost = 6
		s.expect(refusedLocally, heavy)
	})
}
