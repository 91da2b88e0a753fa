package batch

import (
	"sync/atomic"
	"time"
)

const (
	// tripAfter failed round trips in a row mark the node as down. A single
	// failure is often just a dropped connection.
	tripAfter = 2
	// retryEvery is how often one call is let through to a node that is down.
	retryEvery = 250 * time.Millisecond
)

// breaker is a circuit breaker. While its node is down, calls fail at once.
type breaker struct {
	down     atomic.Bool
	mayRetry atomic.Bool // while down: the next call goes through
	failures int         // in a row; only the queue's goroutine uses it
}

// allows reports whether a call may go to the node.
func (b *breaker) allows() bool {
	return !b.down.Load() || b.mayRetry.CompareAndSwap(true, false)
}

// record notes how a round trip ended. It reports whether that is news: the
// node is down, or it has just come back.
func (b *breaker) record(err error) (news bool) {
	if err == nil {
		b.failures = 0
	} else {
		b.failures++
	}
	isDown := b.failures >= tripAfter
	wasDown := b.down.Swap(isDown)
	return isDown || wasDown
}

// scheduleRetry lets one more call through soon, if the node is down.
func (b *breaker) scheduleRetry() {
	if b.down.Load() {
		time.AfterFunc(retryEvery, func() { b.mayRetry.Store(true) })
	}
}
