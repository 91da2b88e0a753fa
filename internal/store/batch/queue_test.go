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

const timeout = 100 * time.Millisecond

var errFull = errors.New("full")

// node answers each round trip after a delay, and notes what it sees. Like
// Redis, it does nothing if the round trip's deadline has passed.
type node struct {
	delay      atomic.Int64
	replyDelay atomic.Int64 // after it has made the charges
	full       atomic.Bool

	mu      sync.Mutex
	sizes   []int  // of the batches that were not probes
	changes []bool // down or not
}

func sleep(ctx context.Context, nanoseconds int64) error {
	select {
	case <-ctx.Done():
		return batch.ErrTimeout
	case <-time.After(time.Duration(nanoseconds)):
		return nil
	}
}

func (n *node) send(ctx context.Context, calls []*batch.Call) error {
	deadline, _ := batch.BeginExchange(ctx)
	if calls[0].Charges[0].Cost > 0 {
		n.mu.Lock()
		n.sizes = append(n.sizes, len(calls))
		n.mu.Unlock()
	}
	if err := sleep(ctx, n.delay.Load()); err != nil {
		return err
	}
	if n.full.Load() && calls[0].Op.AddsToCounts() {
		return errFull
	}
	for _, call := range calls {
		call.Charges[0].Stamp = 7
		if time.Now().After(deadline) {
			call.Err = batch.ErrTimeout
		}
	}
	return sleep(ctx, n.replyDelay.Load())
}

func (n *node) CallFailed(error)                    {}
func (n *node) RoundTrip(int, time.Duration, error) {}

func (n *node) NodeChanged(_ string, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changes = append(n.changes, err != nil)
}

type scene struct {
	*testing.T
	*node
	queue *batch.Queue
}

// withQueue runs a timeline in a bubble, where time moves only when all wait.
func withQueue(t *testing.T, delay time.Duration, maxTrips int, timeline func(s scene)) {
	synctest.Test(t, func(t *testing.T) {
		n := new(node)
		n.delay.Store(int64(delay))
		probe := func() []throttle.Charge { return []throttle.Charge{batch.ProbeCharge(throttle.Digest{})} }
		server := batch.Node{Name: "node", Send: n.send, Probe: probe, MaxTrips: maxTrips, LateReplyWait: time.Minute}
		queue := batch.NewQueue(server, batch.Options{Timeout: timeout, Monitor: n})
		time.Sleep(300 * time.Millisecond) // it connects
		timeline(scene{t, n, queue})
		queue.Close()
		time.Sleep(time.Second) // its goroutines end
	})
}

func (s scene) call(op throttle.Op) (time.Duration, error) {
	start := time.Now()
	charges := []throttle.Charge{{Cost: 1}}
	err := s.queue.Do(op, start.Add(throttle.MaxWait(timeout)), charges)
	if (err == nil) != (charges[0].Stamp == 7) {
		s.Errorf("a call that ended with %v has the stamp %d", err, charges[0].Stamp)
	}
	return time.Since(start), err
}

func (s scene) take() (time.Duration, error) { return s.call(throttle.Take) }

func TestCallsThatArriveDuringARoundTripGoTogether(t *testing.T) {
	const delay = 100 * time.Microsecond
	withQueue(t, delay, 6, func(s scene) {
		var callers sync.WaitGroup
		for i := range 21 {
			callers.Go(func() {
				if took, err := s.take(); err != nil || took != time.Duration(min(i+1, 2))*delay {
					s.Errorf("call %d took %v: %v", i, took, err)
				}
			})
			synctest.Wait()
		}
		callers.Wait()
		if !slices.Equal(s.sizes, []int{1, 20}) {
			s.Errorf("the batches were %v", s.sizes)
		}
	})
}

func TestACheckToAFarNodeWaitsLittleMoreThanOneRoundTrip(t *testing.T) {
	withQueue(t, 60*time.Millisecond, 6, func(s scene) {
		var callers sync.WaitGroup
		for range 2000 {
			callers.Go(func() {
				if took, err := s.take(); err != nil || took > 70*time.Millisecond {
					s.Errorf("a call took %v: %v", took, err)
				}
			})
			time.Sleep(time.Millisecond)
		}
		callers.Wait()
	})
}

func TestTimeInTheQueueDoesNotCountAgainstTheNode(t *testing.T) {
	withQueue(t, 30*time.Millisecond, 1, func(s scene) {
		var callers sync.WaitGroup
		for range 5000 {
			callers.Go(func() {
				if took, err := s.take(); err != nil {
					s.Errorf("a call failed after %v: %v", took, err)
				}
			})
		}
		callers.Wait()
	})
}

func TestAFrozenNodeIsLeftAloneAndFoundAgain(t *testing.T) {
	withQueue(t, 0, 6, func(s scene) {
		s.delay.Store(int64(time.Hour))
		for i := range 100 {
			want := time.Duration(0)
			if i < 2 {
				want = timeout
			}
			if took, err := s.take(); err == nil || took != want {
				s.Fatalf("call %d took %v, want %v: %v", i, took, want, err)
			}
			time.Sleep(timeout)
		}
		s.delay.Store(0)
		time.Sleep(1500 * time.Millisecond)
		if _, err := s.take(); err != nil || !slices.Equal(slices.Compact(s.changes), []bool{true, false}) {
			s.Errorf("after the thaw: %v, and the changes were %v", err, s.changes)
		}
	})
}

func TestALateReplyTellsWhetherTheChargeWasMade(t *testing.T) {
	for want, slow := range map[throttle.Fate]func(*node) *atomic.Int64{
		throttle.NotApplied:   func(n *node) *atomic.Int64 { return &n.delay },
		throttle.MaybeApplied: func(n *node) *atomic.Int64 { return &n.replyDelay },
	} {
		withQueue(t, 0, 1, func(s scene) {
			slow(s.node).Store(int64(5 * time.Second))
			_, err := s.take()
			doubt, ok := errors.AsType[*throttle.DoubtError](err)
			if !ok || doubt.Fate() != throttle.Pending {
				s.Fatalf("got %v, want a doubt that is pending", err)
			}
			time.Sleep(5 * time.Second)
			if doubt.Fate() != want {
				s.Errorf("the fate is %d, want %d", doubt.Fate(), want)
			}
		})
	}
}

func TestAFullNodeIsDownButCanBeReadAndReset(t *testing.T) {
	withQueue(t, 0, 1, func(s scene) {
		s.full.Store(true)
		time.Sleep(3 * time.Second)
		for op, want := range map[throttle.Op]error{throttle.Take: batch.ErrDown, throttle.Peek: nil, throttle.Reset: nil} {
			if _, err := s.call(op); !errors.Is(err, want) || !s.queue.Down() {
				s.Errorf("operation %d: got %v, want %v; down: %v", op, err, want, s.queue.Down())
			}
		}
	})
}

func TestOverloadIsShedAtOnce(t *testing.T) {
	withQueue(t, 0, 1, func(s scene) {
		s.delay.Store(int64(time.Hour))
		go s.take() //nolint:errcheck // it only keeps the node busy
		synctest.Wait()
		// Each of these is too late already, but keeps its place in the queue.
		charges := make([]throttle.Charge, 1)
		var shed int
		for range batch.MaxWaiting + 50 {
			if errors.Is(s.queue.Do(throttle.Take, time.Now().Add(-time.Second), charges), batch.ErrOverloaded) {
				shed++
			}
		}
		if shed != 50 {
			s.Errorf("%d calls were shed, want the 50 past the queue's end", shed)
		}
	})
}
