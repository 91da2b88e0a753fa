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

// job is a call, with the cell of each of its charges.
type job struct {
	*batch.Call
	cells []*Cell
	// changed says that the call changed a cell, which the back end then tried to write.
	changed bool
}

// send is the queue's batch.Send. It swaps again for the calls that lost a race.
func (s *Store) send(ctx context.Context, node Backend, calls []*batch.Call) error {
	again, err := s.swap(ctx, node, calls)
	if err != nil {
		return err
	}
	for len(again) > 0 {
		// The other calls have their answers, so a failure now is only these calls'.
		again, _ = s.swap(ctx, node, again)
	}
	return nil
}

// swap decides the calls in one Swap. It returns those whose cell another replica wrote first.
func (s *Store) swap(ctx context.Context, node Backend, calls []*batch.Call) (lost []*batch.Call, err error) {
	jobs, cells := s.plan(calls)
	hasRead := false
	batch.BeginExchange(ctx)
	err = node.Swap(ctx, cells, func(now throttle.Micros) {
		hasRead = true
		if s.clock != nil {
			now = s.clock()
		}
		_, callersWait := batch.BeginExchange(ctx)
		for _, j := range jobs {
			if callersWait && time.Now().Before(j.Deadline) {
				j.Err = j.apply(now)
			} else {
				j.Err = batch.ErrTimeout
			}
		}
	})
	for _, j := range jobs {
		switch {
		case err != nil:
			j.Err = err
			j.MayHaveRun = j.changed && !j.cells[0].Lost && !errors.Is(err, ErrRolledBack)
		case j.cells[0].Lost:
			lost = append(lost, j.Call)
		}
	}
	// A node that only refuses to write is not down. If it counted as such, each probe would find it back.
	if hasRead && !batch.IsSilence(err) {
		return lost, nil
	}
	return lost, err
}

// plan gives calls on the same count the same cell.
func (s *Store) plan(calls []*batch.Call) (jobs []*job, cells []*Cell) {
	byCount := make(map[throttle.Count]*Cell, len(calls))
	for _, call := range calls {
		j := &job{Call: call, cells: make([]*Cell, len(call.Charges))}
		for i := range call.Charges {
			count := call.Charges[i].Count()
			cell := byCount[count]
			if cell == nil {
				cell = &Cell{Key: string(count.AppendKey(make([]byte, 0, 128), s.prefix))}
				byCount[count] = cell
				cells = append(cells, cell)
			}
			j.cells[i] = cell
		}
		jobs = append(jobs, j)
	}
	slices.SortFunc(cells, func(a, b *Cell) int { return strings.Compare(a.Key, b.Key) })
	return jobs, cells
}

// apply decides one call on the cells as the calls before it left them.
func (j *job) apply(now throttle.Micros) (err error) {
	records := make([]throttle.Record, len(j.cells))
	for i, cell := range j.cells {
		records[i], err = decode(cell.Value, j.Charges[i].Limit, j.Op)
		if err != nil {
			return fmt.Errorf("%w, in scope %s: %w", throttle.ErrBadRecord, j.Charges[i].Limit.Scope, err)
		}
	}
	j.changed, err = throttle.Apply(j.Op, j.Charges, records, now)
	if !j.changed {
		return err
	}
	for i, cell := range j.cells {
		cell.Expires = now + j.Charges[i].Limit.Look(records[i], now, 0).Reset
		// The record mostly lies in the old value, so this seldom allocates.
		cell.Value = append(cell.Value[:0], formatByte)
		cell.Value = append(cell.Value, records[i]...)
		cell.Changed = true
	}
	return nil
}

func decode(value []byte, limit *throttle.Limit, op throttle.Op) (throttle.Record, error) {
	if len(value) == 0 {
		return nil, nil
	}
	if value[0] > formatByte {
		return nil, fmt.Errorf("it has format %d, and this release knows only %d; upgrade extauthz", value[0], formatByte)
	}
	readable := value[0] == formatByte && limit.CanRead(value[1:])
	if !readable && op != throttle.Reset {
		return nil, errors.New("it is malformed")
	}
	return value[1:], nil
}
