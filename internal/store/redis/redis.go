// Package redis is the store on Redis or Valkey: one server, Sentinel or
// Cluster. A script decides each check atomically, on the server's own clock.
package redis

import (
	"context"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"extauthz/internal/store/batch"
	"extauthz/internal/throttle"
)

const (
	// maxTrips is how many round trips are in flight to a far server.
	maxTrips = 6
	// lateReplyWait is how long a frozen server has to say that it ran nothing.
	lateReplyWait = time.Minute
)

// Store keeps counts in Redis.
type Store struct {
	client goredis.UniversalClient
	// patientClient shares client's connections, and waits for late replies. A Cluster client cannot, so there it is client.
	patientClient goredis.UniversalClient
	options       batch.Options
	stop          context.CancelFunc

	// sharded says that a script's keys must share a slot. That is so in a
	// Cluster, and behind a proxy that has answered CROSSSLOT.
	sharded atomic.Bool

	// Exactly one of these is set.
	queue   *batch.Queue
	cluster *cluster
}

// Open returns the store. Redis need not be up.
func (c Config) Open(options batch.Options) (throttle.Store, error) {
	ctx, stop := context.WithCancel(context.Background())
	client := c.newClient(options.NetworkTimeout())
	s := &Store{client: client, patientClient: client, options: options, stop: stop}
	if single, isSingle := client.(*goredis.Client); isSingle {
		s.patientClient = single.WithTimeout(max(lateReplyWait, options.NetworkTimeout()))
	}
	if clusterClient, isCluster := s.client.(*goredis.ClusterClient); isCluster {
		s.sharded.Store(true)
		s.cluster = &cluster{store: s, client: clusterClient, name: c.name}
		s.cluster.reloadSlots(ctx)
		go s.cluster.watch(ctx)
	} else {
		s.queue = s.newQueue(c.name, throttle.Digest{})
	}
	go s.watchEviction(ctx)
	return s, nil
}

// newQueue returns the queue of the node that has the caller's counts.
func (s *Store) newQueue(name string, caller throttle.Digest) *batch.Queue {
	probe := func() []throttle.Charge {
		charges := []throttle.Charge{batch.ProbeCharge(caller)}
		if !s.sharded.Load() {
			// A second caller shows whether the server turns out to have shards.
			charges = append(charges, batch.ProbeCharge(throttle.Digest{1}))
		}
		return charges
	}
	sender := &node{Store: s}
	server := batch.Node{Name: name, Send: sender.send, Probe: probe, MaxTrips: maxTrips, LateReplyWait: lateReplyWait}
	return batch.NewQueue(server, s.options)
}

// Do queues the charges for the node that has their counts.
func (s *Store) Do(op throttle.Op, deadline time.Time, charges []throttle.Charge) error {
	if s.cluster == nil {
		return s.queue.Do(op, deadline, charges)
	}
	queue, err := s.cluster.queueFor(charges[0].Caller)
	if err != nil {
		s.options.Monitor.CallFailed(err)
		return err
	}
	return queue.Do(op, deadline, charges)
}

// Atomicity is OneCaller where callers are spread over slots.
func (s *Store) Atomicity() throttle.Atomicity {
	if s.sharded.Load() {
		return throttle.OneCaller
	}
	return throttle.AnyCounts
}

// Close ends the connections.
func (s *Store) Close() error {
	s.stop()
	if s.queue != nil {
		s.queue.Close()
	}
	return s.client.Close()
}
