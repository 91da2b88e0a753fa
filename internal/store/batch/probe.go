package batch

import (
	"context"
	"sync"
	"time"

	"extauthz/internal/throttle"
)

const (
	probeEvery = time.Second
	// probeDownEvery is how often a node that is down is probed.
	probeDownEvery = 250 * time.Millisecond
	// spareConnections are for the overrides and the heartbeat, which share the client's pool.
	spareConnections = 2
)

var probeLimit, _ = throttle.Limit{Scope: "probe", By: "all"}.WithRate(throttle.Rate{N: 1, Period: throttle.Second})

// ProbeCharge returns a charge that costs nothing, on a count that nobody uses.
func ProbeCharge(caller throttle.Digest) throttle.Charge {
	return throttle.Charge{Limit: probeLimit, Caller: caller}
}

// keepProbing finds a node's going and its return, even when no checks come.
func (q *Queue) keepProbing(ctx context.Context) {
	ticker := time.NewTicker(probeDownEvery)
	defer ticker.Stop()
	for probed := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if q.Down() || time.Since(probed) >= probeEvery {
			q.probe(ctx)
			probed = time.Now()
		}
	}
}

// probe first makes the connections that the checks will need, since that takes
// longer than a check may wait. Then it sees whether the node answers in time.
func (q *Queue) probe(ctx context.Context) {
	if q.Down() {
		q.pace.shortest.Store(0) // it may come back somewhere else
	}
	err := q.sendProbe(ctx)
	if err == nil {
		err = q.timeProbe(ctx)
	}
	trips := 1
	if err == nil && q.pace.isFar() && q.node.MaxTrips > 1 {
		trips = q.node.MaxTrips
		q.connectMany(ctx, trips+spareConnections)
	}
	q.pace.trips.Store(int64(trips))
	if ctx.Err() == nil {
		q.breaker.recordProbe(err)
	}
}

func (q *Queue) timeProbe(ctx context.Context) error {
	start := time.Now()
	ctx, trip := watch(ctx, q.options.Timeout, func() {})
	err := q.sendProbe(ctx)
	if !trip.end() {
		return ErrTimeout
	}
	if err == nil {
		q.pace.observe(time.Since(start))
	}
	q.options.Monitor.RoundTrip(1, time.Since(start), err)
	return err
}

// connectMany sends probes side by side, so that each takes a connection of its own.
func (q *Queue) connectMany(ctx context.Context, connections int) {
	var probes sync.WaitGroup
	for range connections {
		probes.Go(func() { _ = q.sendProbe(ctx) }) // the next probe reports a failure
	}
	probes.Wait()
}

// sendProbe asks for a Take, which a node that is full or read-only refuses.
func (q *Queue) sendProbe(ctx context.Context) error {
	deadline := time.Now().Add(throttle.MaxWait(q.options.Timeout))
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	call := &Call{Op: throttle.Take, Deadline: deadline, Charges: q.node.Probe()}
	return q.sendSafely(ctx, []*Call{call})
}
