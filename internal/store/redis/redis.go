// Package redis is the store on Redis or Valkey: one server, Sentinel or
// Cluster. A script decides each check atomically, on the server's own clock.
package redis

import (
	"context"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"extauthz/internal/store/batch"
	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

// Store keeps counts in Redis.
type Store struct {
	client     goredis.UniversalClient
	prefix     string
	fixedClock func() throttle.Micros // nil unless a test sets the time
	monitor    batch.Monitor
	symptoms   *symptom.Reporter
	stop       context.CancelFunc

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
	s := &Store{
		client:     c.newClient(options.NetworkTimeout()),
		prefix:     options.Prefix,
		fixedClock: options.Clock,
		monitor:    options.Monitor,
		symptoms:   options.Symptoms,
		stop:       stop,
	}
	if clusterClient, isCluster := s.client.(*goredis.ClusterClient); isCluster {
		s.sharded.Store(true)
		s.cluster = &cluster{store: s, client: clusterClient, name: c.name}
		s.cluster.reloadSlots(ctx)
		go s.cluster.watch(ctx)
	} else {
		s.queue = s.newQueue(c.name)
	}
	go s.watchEviction(ctx)
	return s, nil
}

func (s *Store) newQueue(name string) *batch.Queue {
	return batch.NewQueue(name, (&node{Store: s}).send, s.monitor)
}

// Do queues the charges for the node that has their counts.
func (s *Store) Do(op throttle.Op, deadline time.Time, charges []throttle.Charge) error {
	if s.cluster == nil {
		return s.queue.Do(op, deadline, charges)
	}
	queue, err := s.cluster.queueFor(charges[0].Caller)
	if err != nil {
		s.monitor.CallFailed(err)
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
