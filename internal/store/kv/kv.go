// Package kv is the throttle.Store over any back end that can swap bytes
// atomically. It runs the Go algorithms between a read and a write, for all the
// checks that are waiting at once, so a flood on one caller is one swap.
package kv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"extauthz/internal/store/batch"
	"extauthz/internal/throttle"
)

// formatByte starts every value. The rest is a throttle.Record.
const formatByte = 1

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
	for _, node := range nodes {
		send := func(ctx context.Context, calls []*batch.Call) error { return s.send(ctx, node, calls) }
		s.nodes, s.queues = append(s.nodes, node.Backend), append(s.queues, batch.NewQueue(node.Name, send, options.Monitor))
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
	return s.queues[(int(caller[0])<<8|int(caller[1]))%len(s.queues)].Do(op, deadline, charges)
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

// job is a call, with the cell of each of its charges.
type job struct {
	*batch.Call
	cells []*Cell
}

func (s *Store) send(ctx context.Context, node Backend, calls []*batch.Call) error {
	for first := true; len(calls) > 0; first = false {
		jobs, cells := s.plan(calls)
		err := node.Swap(ctx, cells, func(now throttle.Micros) {
			if s.clock != nil {
				now = s.clock()
			}
			for _, j := range jobs {
				j.Err = apply(j, now)
			}
		})
		if err != nil && first {
			return err
		}
		calls = nil
		for _, j := range jobs {
			if err != nil {
				j.Err = err // the others of the batch have their answers
			} else if j.cells[0].Lost {
				calls = append(calls, j.Call)
			}
		}
	}
	return nil
}

func (s *Store) plan(calls []*batch.Call) (jobs []job, cells []*Cell) {
	byCount := make(map[throttle.Count]*Cell, len(calls))
	for _, call := range calls {
		j := job{call, make([]*Cell, len(call.Charges))}
		for i := range call.Charges {
			count := call.Charges[i].Count()
			if j.cells[i] = byCount[count]; j.cells[i] == nil {
				j.cells[i] = &Cell{Key: string(count.AppendKey(make([]byte, 0, 128), s.prefix))}
				byCount[count], cells = j.cells[i], append(cells, j.cells[i])
			}
		}
		jobs = append(jobs, j)
	}
	slices.SortFunc(cells, func(a, b *Cell) int { return strings.Compare(a.Key, b.Key) })
	return jobs, cells
}

// apply decides one call on the cells as the calls before it left them.
func apply(j job, now throttle.Micros) error {
	if time.Now().After(j.Deadline) {
		return batch.ErrTimeout // its caller has been told that nothing was counted
	}
	records := make([]throttle.Record, len(j.cells))
	for i, cell := range j.cells {
		var err error
		if records[i], err = decode(cell.Value, j.Charges[i].Limit, j.Op); err != nil {
			return fmt.Errorf("%w, in scope %s: %w", throttle.ErrBadRecord, j.Charges[i].Limit.Scope, err)
		}
	}
	changed, err := throttle.Apply(j.Op, j.Charges, records, now)
	if !changed {
		return err
	}
	for i, cell := range j.cells {
		cell.Expires = now + j.Charges[i].Limit.Look(records[i], now, 0).Reset
		// The record mostly lies in the old value, so this seldom allocates.
		cell.Value, cell.Changed = append(append(cell.Value[:0], formatByte), records[i]...), true
	}
	return nil
}

func decode(value []byte, limit *throttle.Limit, op throttle.Op) (throttle.Record, error) {
	switch {
	case len(value) == 0:
		return nil, nil
	case value[0] > formatByte:
		return nil, fmt.Errorf("it has format %d, and this release knows only %d; upgrade extauthz", value[0], formatByte)
	case op != throttle.Reset && (value[0] != formatByte || !limit.CanRead(value[1:])):
		return nil, errors.New("it is malformed")
	}
	return value[1:], nil
}
