package batch_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"extauthz/internal/store/batch"
	"extauthz/internal/throttle"
)

const budget = 100 * time.Millisecond

// node answers each round trip after a delay, and notes what it sees.
type node struct {
	delay atomic.Int64

	mu      sync.Mutex
	sizes   []int
	changes []bool // down or not
}

func (n *node) send(ctx context.Context, calls []*batch.Call) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Duration(n.delay.Load())):
	}
	for _, call := range calls {
		call.Charges[0].Remaining = 7
	}
	return nil
}

func (n *node) CallFailed(error) {}

func (n *node) RoundTrip(calls int, _ time.Duration, _ error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sizes = append(n.sizes, calls)
}

func (n *node) NodeChanged(_ string, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changes = append(n.changes, err != nil)
}

// withQueue runs a timeline in a bubble, where time moves only when all wait.
func withQueue(t *testing.T, delay time.Duration, timeline func(t *testing.T, n *node, call func() (time.Duration, error))) {
	synctest.Test(t, func(t *testing.T) {
		n := new(node)
		n.delay.Store(int64(delay))
		queue := batch.NewQueue("node", n.send, n)
		defer queue.Close()
		timeline(t, n, func() (time.Duration, error) {
			start, charges := time.Now(), make([]throttle.Charge, 1)
			err := queue.Do(throttle.Take, start.Add(budget), charges)
			if (err == nil) != (charges[0].Remaining == 7) {
				t.Errorf("a call that ended with %v has %d left", err, charges[0].Remaining)
			}
			return time.Since(start), err
		})
	})
}

func TestCallsThatArriveDuringARoundTripGoTogether(t *testing.T) {
	withQueue(t, time.Millisecond, func(t *testing.T, n *node, call func() (time.Duration, error)) {
		var callers sync.WaitGroup
		for i := range 21 {
			callers.Go(func() {
				if took, err := call(); err != nil || took != time.Duration(min(i+1, 2))*time.Millisecond {
					t.Errorf("call %d took %v: %v", i, took, err)
				}
			})
			synctest.Wait()
		}
		callers.Wait()
		if !slices.Equal(n.sizes, []int{1, 20}) {
			t.Errorf("the batches were %v", n.sizes)
		}
	})
}

func TestAFrozenNodeIsLeftAloneAndFoundAgain(t *testing.T) {
	withQueue(t, time.Hour, func(t *testing.T, n *node, call func() (time.Duration, error)) {
		var atOnce int
		for range 100 {
			took, err := call()
			if err == nil || took > budget {
				t.Fatalf("a call took %v: %v", took, err)
			}
			if took == 0 {
				atOnce++
			}
			time.Sleep(budget)
		}
		n.delay.Store(0)
		thawed := time.Now()
		for _, err := call(); err != nil; _, err = call() {
			time.Sleep(10 * time.Millisecond)
		}
		if atOnce < 80 || time.Since(thawed) > 1500*time.Millisecond || !slices.Equal(slices.Compact(n.changes), []bool{true, false}) {
			t.Errorf("%d of 100 failed at once, it came back after %v, and the changes were %v", atOnce, time.Since(thawed), n.changes)
		}
	})
}

func TestOverloadIsShedAtOnce(t *testing.T) {
	withQueue(t, time.Hour, func(t *testing.T, _ *node, call func() (time.Duration, error)) {
		go call() //nolint:errcheck // it only keeps the node busy
		synctest.Wait()
		var shed atomic.Int64
		var callers sync.WaitGroup
		for range batch.MaxWaiting + 50 {
			callers.Go(func() {
				if took, err := call(); errors.Is(err, batch.ErrOverloaded) && took == 0 {
					shed.Add(1)
				}
			})
		}
		callers.Wait()
		if shed.Load() != 50 {
			t.Errorf("%d calls were shed, want the 50 past the queue's end", shed.Load())
		}
	})
}
