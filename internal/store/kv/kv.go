// Package kv is the throttle.Store over any back end that can swap bytes
// atomically. It runs the Go algorithms between a read and a write, for all the
// checks that are waiting at once, so a flood on one caller is one swap.
package kv

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"

	"extauthz/internal/store/batch"
	"extauthz/internal/throttle"
)

// upkeepEvery is how often each node's Upkeep runs.
const upkeepEvery = time.Minute

// Store keeps counts in one or more nodes of a back end.
type Store struct {
	prefix string
	clock  func() throttle.Micros // nil unless a test sets the time
	nodes  []Backend
	queues []*batch.Queue
	stop   context.CancelFunc
}

// New returns the store over nodes. It spreads callers over them, so every
// replica must be given the same ones.
func New(options batch.Options, nodes ...Node) *Store {
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{prefix: options.Prefix, clock: options.Clock, stop: stop}
	probe := func() []throttle.Charge { return []throttle.Charge{batch.ProbeCharge(throttle.Digest{})} }
	for _, node := range nodes {
		send := func(ctx context.Context, calls []*batch.Call) error { return s.send(ctx, node, calls) }
		// Swaps of one count exclude each other, so more than one in flight would gain nothing.
		queue := batch.NewQueue(batch.Node{Name: node.Name, Send: send, Probe: probe}, options)
		s.nodes = append(s.nodes, node.Backend)
		s.queues = append(s.queues, queue)
		go keepUp(ctx, node)
	}
	return s
}

func keepUp(ctx context.Context, node Backend) {
	for ctx.Err() == nil {
		turn, cancel := context.WithTimeout(ctx, upkeepEvery)
		_ = node.Upkeep(turn) // a node that fails also fails checks, which report it
		<-turn.Done()
		cancel()
	}
}

// Do queues the charges for their caller's node.
func (s *Store) Do(op throttle.Op, deadline time.Time, charges []throttle.Charge) error {
	caller := charges[0].Caller
	node := int(binary.BigEndian.Uint16(caller[:])) % len(s.queues)
	return s.queues[node].Do(op, deadline, charges)
}

// Atomicity is the back end's.
func (s *Store) Atomicity() throttle.Atomicity { return s.nodes[0].Atomicity() }

// Close closes every node.
func (s *Store) Close() (err error) {
	s.stop()
	for i, node := range s.nodes {
		s.queues[i].Close()
		err = errors.Join(err, node.Close())
	}
	return err
}
