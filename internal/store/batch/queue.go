// Package batch stands between the checks and one node of a remote store. The
// checks that arrive during a round trip are sent together in the next. The node
// has a timeout for each round trip, each check has a deadline of its own, the
// queue is bounded, and a node that is down is left alone.
package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"extauthz/internal/throttle"
)

const (
	// MaxWaiting is how many calls may wait for one node.
	MaxWaiting = 65_536
	maxBatch   = 512
	// minNetworkTimeout is the least time that a store's client waits on the
	// network. Connecting may take longer than a round trip may.
	minNetworkTimeout = time.Second
)

// The ways in which a call fails without an answer from the node.
var (
	ErrTimeout    = errors.New("the store did not answer in time")
	ErrOverloaded = errors.New("too many checks are waiting for the store")
	ErrDown       = errors.New("the store is down")
)

// Send carries out calls on the node, in order. An error means that the node
// has failed, and it fails every call. Several may run at once.
type Send func(ctx context.Context, calls []*Call) error

// Node is what a Queue needs to know of its server.
type Node struct {
	Name string
	Send Send
	// Probe returns charges of ProbeCharge that Send takes to this node.
	Probe func() []throttle.Charge
	// MaxTrips is how many round trips may be in flight if the node is far. 0 means 1.
	MaxTrips int
	// LateReplyWait is how long a round trip that has timed out goes on waiting.
	// Its reply tells whether the charges were made, or have to be written back.
	LateReplyWait time.Duration
}

// Queue holds the calls to one node. No timer gathers a batch, so a lone call leaves at once.
type Queue struct {
	node    Node
	options Options
	calls   chan *Call
	// turn is held by the one worker that is gathering a batch.
	turn    chan struct{}
	waiting waitList
	breaker breaker
	pace    pace
	stop    context.CancelFunc
}

// NewQueue starts a queue, which runs until Close. Calls wait while it first connects.
func NewQueue(node Node, options Options) *Queue {
	ctx, stop := context.WithCancel(context.Background())
	q := &Queue{node: node, options: options, calls: make(chan *Call, MaxWaiting), turn: make(chan struct{}, 1), stop: stop}
	q.breaker.changed = func(err error) { options.Monitor.NodeChanged(node.Name, err) }
	// A node that has never answered is down at its first failure.
	q.breaker.failures = tripAfter - 1
	go q.run(ctx)
	return q
}

// Close stops the queue. Calls that still wait will time out.
func (q *Queue) Close() { q.stop() }

// Down reports whether the node has stopped answering.
func (q *Queue) Down() bool { return q.breaker.down.Load() }

// Do is Store.Do, for counts on this node.
func (q *Queue) Do(op throttle.Op, deadline time.Time, charges []throttle.Charge) error {
	err := q.do(op, deadline, charges)
	if err != nil && !errors.Is(err, throttle.ErrCrossSlot) {
		q.options.Monitor.CallFailed(err)
	}
	return err
}

func (q *Queue) do(op throttle.Op, deadline time.Time, charges []throttle.Charge) error {
	if !q.breaker.allows(op) {
		return ErrDown
	}
	call := q.waiting.add(op, deadline, charges)
	select {
	case q.calls <- call:
		return q.waiting.await(call, charges)
	default:
		q.waiting.remove(call, false)
		return ErrOverloaded
	}
}

func (q *Queue) run(ctx context.Context) {
	q.probe(ctx)
	for worker := range max(q.node.MaxTrips, 1) {
		go q.work(ctx, worker)
	}
	q.keepProbing(ctx)
	if q.Down() {
		q.breaker.changed(nil) // a node that is no longer used is not down
	}
}

// work sends batch after batch. If a round trip times out, a new goroutine
// takes over, and this one only waits for the late reply.
func (q *Queue) work(ctx context.Context, worker int) {
	var batch []*Call
	for ctx.Err() == nil {
		if worker >= int(q.pace.trips.Load()) {
			time.Sleep(probeDownEvery) // the node is near, so the first worker is enough
			continue
		}
		batch = q.gather(ctx, batch[:0])
		inTime := q.serve(ctx, batch, worker)
		if !inTime {
			return
		}
	}
}

func (q *Queue) gather(ctx context.Context, batch []*Call) []*Call {
	q.turn <- struct{}{}
	defer func() { <-q.turn }()
	select {
	case first := <-q.calls:
		batch = append(batch, first)
	case <-ctx.Done():
		return nil
	}
	q.pace.awaitDeparture()
	runtime.Gosched() // checks that are ready to run join this batch
	for len(batch) < maxBatch && len(q.calls) > 0 {
		batch = append(batch, <-q.calls)
	}
	return batch
}

// serve sends the calls whose callers still wait, and then wakes them all.
func (q *Queue) serve(ctx context.Context, batch []*Call, worker int) (inTime bool) {
	inTime = true
	if live := q.worthSending(batch); len(live) > 0 {
		giveUp := func() {
			q.breaker.recordTrip(ErrTimeout)
			for _, call := range batch {
				call.wake(false)
			}
			go q.work(ctx, worker)
		}
		inTime = q.roundTrip(ctx, live, giveUp)
	}
	for _, call := range batch {
		call.settle()
		// After a timeout, only giveUp wakes the callers. It may still be at it.
		if inTime {
			call.wake(true)
		}
	}
	return inTime
}

// worthSending fails the calls that are late, or whose node went down while they waited. It returns the others.
func (q *Queue) worthSending(batch []*Call) (live []*Call) {
	now := time.Now()
	live = make([]*Call, 0, len(batch))
	for _, call := range batch {
		switch {
		case !call.Deadline.After(now):
			call.Err = ErrTimeout
		case !q.breaker.allows(call.Op):
			call.Err = ErrDown
		default:
			live = append(live, call)
		}
	}
	return live
}

func (q *Queue) roundTrip(ctx context.Context, calls []*Call, giveUp func()) (inTime bool) {
	wait := throttle.MaxWait(q.options.Timeout)
	if slices.ContainsFunc(calls, func(c *Call) bool { return c.Op.AddsToCounts() }) {
		wait = max(wait, q.node.LateReplyWait)
	}
	start := time.Now()
	tripCtx, cancel := context.WithDeadline(ctx, start.Add(wait))
	defer cancel()
	tripCtx, trip := watch(tripCtx, q.options.Timeout, giveUp)

	err := q.sendSafely(tripCtx, calls)
	inTime = trip.end()
	took := time.Since(start)
	if err == nil {
		q.pace.observe(took)
	} else {
		for _, call := range calls {
			call.Err = err
		}
	}
	q.options.Monitor.RoundTrip(len(calls), took, err)
	closing := ctx.Err() != nil
	if inTime && !closing {
		q.breaker.recordTrip(err)
	}
	return inTime
}

func (q *Queue) sendSafely(ctx context.Context, calls []*Call) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in the store's client: %v", cause)
			for _, call := range calls {
				call.MayHaveRun = true
			}
		}
	}()
	return q.node.Send(ctx, calls)
}
