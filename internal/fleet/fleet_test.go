package fleet_test

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/fleet"
)

// roll is a store that can go away, and come back empty.
type roll struct {
	mu     sync.Mutex
	goneAt map[string]time.Time // nil while the store is away
}

func (r *roll) become(goneAt map[string]time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.goneAt = goneAt
}

func (r *roll) Heartbeat(_ context.Context, _, replica string, lasts time.Duration) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.goneAt == nil {
		return 0, errors.New("down")
	}
	r.goneAt[replica] = time.Now().Add(lasts)
	maps.DeleteFunc(r.goneAt, func(_ string, at time.Time) bool { return !at.After(time.Now()) })
	return len(r.goneAt), nil
}

// cutOff is one replica's way to the store, which it loses when it is killed.
type cutOff struct {
	*roll
	killed *atomic.Bool
}

func (c cutOff) Heartbeat(ctx context.Context, name, replica string, lasts time.Duration) (int, error) {
	if c.killed.Load() {
		return 0, errors.New("killed")
	}
	return c.roll.Heartbeat(ctx, name, replica, lasts)
}

func TestTheSizeFollowsTheReplicasButNotAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &roll{goneAt: map[string]time.Time{}}
		start := func(way fleet.Roll) *fleet.Member {
			member := fleet.NewMember(way, zap.NewNop())
			go member.Run(t.Context())
			time.Sleep(300 * time.Millisecond) // so that the heartbeats are apart
			return member
		}
		first := start(store)
		expect := func(want int, when string) {
			t.Helper()
			if got := first.Size(); got != want {
				t.Fatalf("%s, the size is %d, want %d", when, got, want)
			}
		}
		killed := new(atomic.Bool)
		start(store)
		start(cutOff{store, killed})
		time.Sleep(4 * time.Second)
		expect(3, "after they started")

		store.become(nil)
		time.Sleep(time.Minute)
		expect(3, "in an outage")
		store.become(map[string]time.Time{})
		for range 50 {
			time.Sleep(100 * time.Millisecond)
			expect(3, "after the store came back empty")
		}

		killed.Store(true)
		time.Sleep(7 * time.Second)
		expect(2, "after one was killed")
	})
}
