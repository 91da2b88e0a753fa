// Package batch stands between the checks and one node of a remote store. The
// checks that arrive during a round trip are sent together in the next. Each is
// held to its deadline, the queue is bounded, and a node that is down is left alone.
package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"extauthz/internal/throttle"
)

const (
	// MaxWaiting is how many calls may wait for one node.
	MaxWaiting = 8192
	maxBatch   = 512
	// minNetworkTimeout is the least time that a round trip gets, however soon
	// its callers give up. Connecting may take longer than any check may wait.
	minNetworkTimeout = time.Second
)

// The ways in which a call fails without an answer from the node.
var (
	ErrTimeout    = errors.New("the store did not answer in time")
	ErrOverloaded = errors.New("too many checks are waiting for the store")
	ErrDown       = errors.New("the store is down")
)

// Send carries out calls on the node, in order. An error means that the node
// has failed, and it fails every call.
type Send func(ctx context.Context, calls []*Call) error

// Queue holds the calls to one node, and has one round trip in flight at a
// time. No timer gathers a batch, so a lone call leaves at once.
type Queue struct {
	node    string
	send    Send
	monitor Monitor
	calls   chan *Call
	waiting waitList
	breaker breaker
	stop    context.CancelFunc
}

// NewQueue starts a queue, which runs until Close.
func NewQueue(node string, send Send, monitor Monitor) *Queue {
	ctx, stop := context.WithCancel(context.Background())
	q := &Queue{node: node, send: send, monitor: monitor, calls: make(chan *Call, MaxWaiting), stop: stop}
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
		q.monitor.CallFailed(err)
	}
	return err
}

func (q *Queue) do(op throttle.Op, deadline time.Time, charges []throttle.Charge) error {
	if !q.breaker.allows() {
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
	var batch []*Call
	for {
		select {
		case first := <-q.calls:
			batch = q.gather(append(batch[:0], first))
			q.serve(ctx, batch)
		case <-ctx.Done():
			if q.Down() {
				q.monitor.NodeChanged(q.node, nil) // a node that is no longer used is not down
			}
			return
		}
	}
}

func (q *Queue) gather(batch []*Call) []*Call {
	runtime.Gosched() // checks that are ready to run join this batch
	for len(batch) < maxBatch && len(q.calls) > 0 {
		batch = append(batch, <-q.calls)
	}
	return batch
}

// serve sends the calls whose callers still wait, and then wakes them all.
func (q *Queue) serve(ctx context.Context, batch []*Call) {
	if live := dropExpired(batch); len(live) > 0 {
		err := q.roundTrip(ctx, live)
		closing := ctx.Err() != nil
		if !closing && q.breaker.record(err) {
			q.monitor.NodeChanged(q.node, err)
		}
	}
	q.breaker.scheduleRetry()
	for _, call := range batch {
		call.wake(true)
	}
}

func dropExpired(batch []*Call) (live []*Call) {
	now := time.Now()
	live = make([]*Call, 0, len(batch))
	for _, call := range batch {
		if call.Deadline.After(now) {
			live = append(live, call)
		} else {
			call.Err = ErrTimeout
		}
	}
	return live
}

func (q *Queue) roundTrip(ctx context.Context, calls []*Call) error {
	start := time.Now()
	giveUp := start.Add(minNetworkTimeout)
	for _, call := range calls {
		if call.Deadline.After(giveUp) {
			giveUp = call.Deadline
		}
	}
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()

	err := q.sendSafely(ctx, calls)
	if err != nil {
		for _, call := range calls {
			call.Err = err
		}
	}
	q.monitor.RoundTrip(len(calls), time.Since(start), err)
	return err
}

func (q *Queue) sendSafely(ctx context.Context, calls []*Call) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in the store's client: %v", cause)
		}
	}()
	return q.send(ctx, calls)
}
