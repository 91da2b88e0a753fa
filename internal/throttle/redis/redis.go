// Package redis is the store on Redis or Valkey: one server, Sentinel or
// Cluster. A script decides each check atomically, on the server's own clock.
package redis

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"extauthz/internal/sign"
	"extauthz/internal/throttle"
	"extauthz/internal/throttle/batch"
)

//go:embed decide.lua
var decideSource string

// Store keeps counts in Redis.
type Store struct {
	client  goredis.UniversalClient
	source  string
	script  *goredis.Script
	prefix  string
	monitor batch.Monitor
	signs   *sign.Reporter
	stop    context.CancelFunc

	// sharded says that a script's keys must share a slot. That is so in a
	// Cluster, and behind a proxy that has answered CROSSSLOT.
	sharded atomic.Bool

	// Exactly one of these is set.
	lane    *batch.Lane
	cluster *cluster
}

// Open returns the store. Redis need not be up.
func (c Config) Open(options batch.Options) (throttle.Store, error) {
	return c.open(options, decideSource), nil
}

func (c Config) open(options batch.Options, source string) *Store {
	client := c.newClient(options.Patience())
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		client: client, source: source, script: goredis.NewScript(source),
		prefix: options.Prefix, monitor: options.Monitor, signs: options.Signs, stop: stop,
	}
	if clusterClient, ok := client.(*goredis.ClusterClient); ok {
		s.sharded.Store(true)
		s.cluster = &cluster{store: s, client: clusterClient, name: c.name}
		s.cluster.survey(ctx)
		go s.cluster.watch(ctx)
	} else {
		s.lane = s.newLane(c.name)
	}
	go s.watchEviction(ctx)
	return s
}

func (s *Store) newLane(name string) *batch.Lane {
	return batch.NewLane(name, (&node{Store: s}).send, s.monitor)
}

// Do queues the claims for the node that has their counts.
func (s *Store) Do(op throttle.Op, deadline time.Time, claims []throttle.Claim) error {
	if s.cluster == nil {
		return s.lane.Do(op, deadline, claims)
	}
	lane, err := s.cluster.laneFor(claims[0].Caller)
	if err != nil {
		s.monitor.CallFailed(err)
		return err
	}
	return lane.Do(op, deadline, claims)
}

// Reach is OneCaller where callers are spread over slots.
func (s *Store) Reach() throttle.Reach {
	if s.sharded.Load() {
		return throttle.OneCaller
	}
	return throttle.AnyCounts
}

// Close ends the connections.
func (s *Store) Close() error {
	s.stop()
	if s.lane != nil {
		s.lane.Close()
	}
	return s.client.Close()
}

// watchEviction reports servers that would drop counts when full. One that
// does not permit INFO goes unreported.
func (s *Store) watchEviction(ctx context.Context) {
	inspect := func(ctx context.Context, server *goredis.Client) error {
		info, err := server.Info(ctx, "memory").Result()
		if err == nil && strings.Contains(info, "maxmemory_policy:") &&
			!strings.Contains(info, "maxmemory_policy:noeviction") && !strings.Contains(info, "\nmaxmemory:0\r") {
			s.signs.Report(sign.StoreEvicts, fmt.Sprint(server))
		}
		return err
	}
	for {
		var err error
		switch client := s.client.(type) {
		case *goredis.ClusterClient:
			err = client.ForEachMaster(ctx, inspect)
		case *goredis.Client:
			err = inspect(ctx, client)
		}
		pause := time.Minute
		if err != nil && !goredis.IsPermissionError(err) {
			pause = 5 * time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
