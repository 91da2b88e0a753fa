package batch

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// watchdogTicks is how many parts the timeout is counted in. Before each, the
// watchdog waits its turn behind all the other goroutines. So a process that is
// short of CPU gives the node more time, and does not blame it for its own delay.
const watchdogTicks = 4

// trip is the watchdog of one round trip. It gives up on a node that takes
// longer than the timeout over one exchange.
type trip struct {
	timeout time.Duration
	giveUp  func()

	mu        sync.Mutex
	timer     *time.Timer
	deadline  time.Time // of the exchange in flight
	ticks     int
	ended     bool
	abandoned bool
}

type tripKey struct{}

// watch starts the watchdog. It calls giveUp at most once, and never after end has returned true.
func watch(ctx context.Context, timeout time.Duration, giveUp func()) (context.Context, *trip) {
	t := &trip{timeout: timeout, giveUp: giveUp}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer = time.AfterFunc(timeout/watchdogTicks, t.tick)
	return context.WithValue(ctx, tripKey{}, t), t
}

// BeginExchange gives the node the timeout anew. A Send calls it before each
// message that it waits on. It returns the earliest moment at which the callers
// may be told of a failure. If they have been told already, ok is false, and
// nothing more may be written.
func BeginExchange(ctx context.Context) (deadline time.Time, ok bool) {
	t, watched := ctx.Value(tripKey{}).(*trip)
	if !watched {
		return time.Now().Add(minNetworkTimeout), true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.abandoned {
		return time.Time{}, false
	}
	t.ticks = 0
	t.deadline = time.Now().Add(t.timeout)
	t.timer.Reset(t.timeout / watchdogTicks)
	return t.deadline, true
}

func (t *trip) tick() {
	runtime.Gosched()
	if t.countTick() {
		t.giveUp()
	}
}

func (t *trip) countTick() (timedOut bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended || t.abandoned {
		return false
	}
	t.ticks++
	t.abandoned = t.ticks >= watchdogTicks && !time.Now().Before(t.deadline)
	if !t.abandoned {
		t.timer.Reset(t.timeout / watchdogTicks)
	}
	return t.abandoned
}

// end stops the watchdog, and reports whether the round trip was in time.
func (t *trip) end() (inTime bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	t.timer.Stop()
	return !t.abandoned
}
