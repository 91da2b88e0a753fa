package batch

import (
	"sync/atomic"
	"time"
)

// farFrom is the shortest round trip at which a node counts as far. To a nearer
// one, a few large batches are faster than many small ones.
const farFrom = 2 * time.Millisecond

// pace spreads the round trips to a far node evenly in time. Otherwise they
// would leave together, and the next call would wait for a whole round trip.
type pace struct {
	// shortest is the shortest round trip since the node was last down, or 0.
	// Load can only lengthen a round trip, so this is the distance.
	shortest atomic.Int64
	// trips is how many round trips may be in flight.
	trips atomic.Int64

	lastDeparture time.Time // only the worker that has the turn uses it
}

func (p *pace) observe(took time.Duration) {
	shortest := p.shortest.Load()
	if shortest == 0 || int64(took) < shortest {
		p.shortest.CompareAndSwap(shortest, int64(took))
		if took < farFrom {
			p.trips.Store(1) // it only seemed far, as when the process has just started
		}
	}
}

func (p *pace) isFar() bool { return time.Duration(p.shortest.Load()) >= farFrom }

// awaitDeparture waits until the next round trip may leave.
func (p *pace) awaitDeparture() {
	trips := p.trips.Load()
	if trips <= 1 {
		return
	}
	gap := time.Duration(p.shortest.Load() / trips)
	time.Sleep(gap - time.Since(p.lastDeparture))
	p.lastDeparture = time.Now()
}
