package batch

import (
	"time"

	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

// Options are what every remote store is opened with.
type Options struct {
	Prefix  string        // starts every key
	Timeout time.Duration // how long the store may take over one round trip
	Monitor Monitor
	// Clock, if set, is used in place of the store's own. It lets a test cover a month without waiting.
	Clock    func() throttle.Micros
	Symptoms *symptom.Reporter
}

// NetworkTimeout is how long a store's client should wait on the network.
func (o Options) NetworkTimeout() time.Duration { return max(o.Timeout, minNetworkTimeout) }

// Monitor hears how a store is doing.
type Monitor interface {
	RoundTrip(calls int, took time.Duration, err error)
	CallFailed(err error)
	// NodeChanged is called with each failure of a node that is down, and with nil when it is back.
	NodeChanged(node string, err error)
}
