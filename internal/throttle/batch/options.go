package batch

import (
	"time"

	"extauthz/internal/sign"
)

// Options are what every remote store is opened with.
type Options struct {
	Prefix  string        // starts every key
	Timeout time.Duration // the longest that a check waits
	Monitor Monitor
	Signs   *sign.Reporter
}

// Patience is how long a store's client should wait on the network.
func (o Options) Patience() time.Duration { return max(o.Timeout, patience) }

// Monitor hears how a store is doing.
type Monitor interface {
	RoundTrip(calls int, took time.Duration, err error)
	CallFailed(err error)
	// NodeChanged gives each failure of a node that is down, and nil when it is back.
	NodeChanged(node string, err error)
}
