package redis

import (
	"sync"
	"time"

	"extauthz/internal/throttle"
)

// clockTrustedFor is too short for two clocks to drift apart.
const clockTrustedFor = time.Minute

// serverClock translates a moment here to the server's own time. Each run
// carries its deadline in that time, and the script writes nothing after it.
//
// The clock is learnt from the script's replies. A reply arrives after the
// server has read its clock, so a translated deadline errs early. Before the
// first reply it lies in 1970, so the script answers that it is late.
type serverClock struct {
	mu         sync.Mutex
	serverTime throttle.Micros
	localTime  time.Time
}

func (c *serverClock) learn(serverTime throttle.Micros, localTime time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serverTime = serverTime
	c.localTime = localTime
}

func (c *serverClock) onServer(moment time.Time) throttle.Micros {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.localTime) > clockTrustedFor {
		return 0
	}
	return c.serverTime + throttle.Micros(moment.Sub(c.localTime).Microseconds())
}
