package storetest

import (
	"context"
	"testing"
	"time"

	"extauthz/internal/throttle"
)

func (s Subject) writingBack(t *testing.T) {
	s.Clock.Set(0)
	for algorithm, want := range map[throttle.Algorithm]int64{window: 13, calendar: 13, allowance: 10} {
		charge := throttle.Charge{Limit: Limit(throttle.Limit{Algorithm: algorithm}, "10/min"), Caller: NewCaller(), Cost: 6}
		Do(t, s.Store, throttle.Take, charge)
		charge.Cost = 7
		if got := Do(t, s.Store, throttle.WriteBack, charge)[0]; got.Used != want || got.Remaining != 0 {
			t.Errorf("%s has %d used and %d left, want %d and 0", algorithm, got.Used, got.Remaining, want)
		}

		charge.Cost = throttle.MaxN
		Do(t, s.Store, throttle.WriteBack, charge)
		if got := Do(t, s.Store, throttle.WriteBack, charge)[0]; got.Used > throttle.MaxN || got.Remaining != 0 {
			t.Errorf("%s has %d used and %d left after the largest write-backs", algorithm, got.Used, got.Remaining)
		}
	}
}

// heartbeats passes a store that replicas do not share.
func (s Subject) heartbeats(t *testing.T) {
	roll, shared := s.Store.(interface {
		Heartbeat(ctx context.Context, name, replica string, lasts time.Duration) (int, error)
	})
	if !shared {
		return
	}
	name := NewCaller().String()
	for _, beat := range []struct {
		replica string
		lasts   time.Duration
		want    int
	}{{"a", time.Hour, 1}, {"b", time.Hour, 2}, {"a", time.Hour, 2}, {"b", 0, 1}} {
		if live, err := roll.Heartbeat(t.Context(), name, beat.replica, beat.lasts); err != nil || live != beat.want {
			t.Errorf("after %+v, %d are listed: %v", beat, live, err)
		}
	}
}
