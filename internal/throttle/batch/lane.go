// Package batch stands between checks and one node of a remote store. It sends
// together the checks that arrive during a round trip, holds each to its
// deadline, bounds the queue, and stops asking a node that is down.
package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"extauthz/internal/throttle"
)

const (
	maxQueue = 8192
	maxBatch = 512
	// patience is the least time that a round trip gets, however soon its
	// callers give up: connecting may take longer than any check may wait.
	patience = time.Second
	// tripAfter failed round trips in a row mark the node down. One alone is
	// often just a dropped connection.
	tripAfter = 2
	// retryEvery is how often one call is let through to a node that is down.
	retryEvery = 250 * time.Millisecond
)

// The ways in which a call fails without the node's word.
var (
	ErrTimeout    = errors.New("the store did not answer in time")
	ErrOverloaded = errors.New("too many checks are waiting for the store")
	ErrDown       = errors.New("the store is down")
)

// Send carries out calls on the node, in order. An error means that the node
// failed, and fails them all.
type Send func(ctx context.Context, calls []*Call) error

// Lane is the queue to one node, with one round trip in flight at a time. No
// timer gathers a batch, so a lone call leaves at once.
type Lane struct {
	node    string
	send    Send
	monitor Monitor
	queue   chan *Call
	waiting waiting
	stop    context.CancelFunc

	down     atomic.Bool
	mayRetry atomic.Bool // while down: the next call goes through
}

// NewLane starts a lane, which runs until Close.
func NewLane(node string, send Send, monitor Monitor) *Lane {
	ctx, stop := context.WithCancel(context.Background())
	l := &Lane{node: node, send: send, monitor: monitor, queue: make(chan *Call, maxQueue), stop: stop}
	go l.run(ctx)
	return l
}

// Close stops the lane. Calls that still wait time out.
func (l *Lane) Close() { l.stop() }

// Down reports whether the node has stopped answering.
func (l *Lane) Down() bool { return l.down.Load() }

// Do is Store.Do, for counts on this node.
func (l *Lane) Do(op throttle.Op, deadline time.Time, claims []throttle.Claim) error {
	err := l.do(op, deadline, claims)
	if err != nil && !errors.Is(err, throttle.ErrApart) {
		l.monitor.CallFailed(err)
	}
	return err
}

func (l *Lane) do(op throttle.Op, deadline time.Time, claims []throttle.Claim) error {
	if l.down.Load() && !l.mayRetry.CompareAndSwap(true, false) {
		return ErrDown
	}
	call := l.waiting.admit(op, deadline, claims)
	select {
	case l.queue <- call:
	default:
		l.waiting.leave(call, false)
		return ErrOverloaded
	}
	return l.waiting.await(call, claims)
}

func (l *Lane) run(ctx context.Context) {
	var batch []*Call
	failures := tripAfter - 1 // a node that has never answered gets no benefit of the doubt
	for {
		select {
		case first := <-l.queue:
			batch = l.gather(append(batch[:0], first))
		case <-ctx.Done():
			if l.down.Load() {
				l.monitor.NodeChanged(l.node, nil)
			}
			return
		}
		sent, err := l.roundTrip(ctx, batch)
		if sent && err == nil {
			failures = 0
		} else if sent {
			failures++
		}
		if down := failures >= tripAfter; sent && ctx.Err() == nil && (l.down.Swap(down) || down) {
			l.monitor.NodeChanged(l.node, err)
		}
		if l.down.Load() {
			time.AfterFunc(retryEvery, func() { l.mayRetry.Store(true) })
		}
		for _, call := range batch {
			call.finish()
		}
	}
}

func (l *Lane) gather(batch []*Call) []*Call {
	runtime.Gosched() // checks that are already runnable join this batch
	for len(batch) < maxBatch && len(l.queue) > 0 {
		batch = append(batch, <-l.queue)
	}
	return batch
}

// roundTrip sends the calls whose callers still wait, if there are any.
func (l *Lane) roundTrip(ctx context.Context, batch []*Call) (sent bool, err error) {
	start := time.Now()
	giveUp := start.Add(patience)
	live := make([]*Call, 0, len(batch))
	for _, call := range batch {
		if !call.Deadline.After(start) {
			call.Err = ErrTimeout
			continue
		}
		if live = append(live, call); call.Deadline.After(giveUp) {
			giveUp = call.Deadline
		}
	}
	if len(live) == 0 {
		return false, nil
	}
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	if err = l.sendSafely(ctx, live); err != nil {
		for _, call := range live {
			call.Err = err
		}
	}
	l.monitor.RoundTrip(len(live), time.Since(start), err)
	return true, err
}

func (l *Lane) sendSafely(ctx context.Context, live []*Call) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in the store's client: %v", cause)
		}
	}()
	return l.send(ctx, live)
}
