package batch

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"extauthz/internal/throttle"
)

// tripAfter failed round trips in a row mark the node as down. A single
// failure is often just a dropped connection.
const tripAfter = 2

// breaker is a circuit breaker. While its node is down, calls fail at once.
// Only a probe brings the node back, so no check has to try it.
type breaker struct {
	down atomic.Bool
	// silent tells a node that does not answer from one that answers with errors.
	silent atomic.Bool
	// changed is called with each failure of a node that is down, and with nil when it is back.
	changed func(err error)

	mu       sync.Mutex
	failures int // in a row
}

// allows reports whether a call may go to the node. A node that answers with
// errors may only be full, so an operator can still look and reset.
func (b *breaker) allows(op throttle.Op) bool {
	if !b.down.Load() {
		return true
	}
	return !b.silent.Load() && !op.AddsToCounts()
}

// recordTrip notes how a round trip of calls ended.
func (b *breaker) recordTrip(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.down.Load() {
		b.recordLocked(err)
	}
}

// recordProbe notes how a probe ended.
func (b *breaker) recordProbe(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recordLocked(err)
}

func (b *breaker) recordLocked(err error) {
	if err == nil {
		b.failures = 0
	} else {
		b.failures++
	}
	isDown := b.failures >= tripAfter
	b.silent.Store(IsSilence(err))
	wasDown := b.down.Swap(isDown)
	if isDown || wasDown {
		b.changed(err)
	}
}

// IsSilence reports whether err is a timeout or a failure of the network, and so not the node's own answer.
func IsSilence(err error) bool {
	if errors.Is(err, ErrTimeout) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return true
	}
	return errors.As(err, new(net.Error))
}
