package memory

import (
	"slices"

	"extauthz/internal/throttle"
)

// entryOverhead is what an entry takes beside its record, in the slice and in
// the map, both of which keep room to spare.
const entryOverhead = 220

// table holds the records, in a slice that a hand goes round to find what to drop.
type table struct {
	index   map[throttle.Count]int32
	entries []entry
	hand    int
	bytes   int
}

type entry struct {
	count  throttle.Count
	record throttle.Record
	bytes  int32
	// As of the last write, so that the hand need not read the record.
	shareUsed          float32
	expires, fullUntil throttle.Micros
}

func (t *table) load(count throttle.Count) throttle.Record {
	if at, found := t.index[count]; found {
		return t.entries[at].record
	}
	return nil
}

func (t *table) save(count throttle.Count, limit *throttle.Limit, record throttle.Record, now throttle.Micros) {
	if len(record) == 0 {
		t.drop(count)
		return
	}
	at, found := t.index[count]
	if !found {
		at, t.entries = int32(len(t.entries)), append(t.entries, entry{count: count})
		t.index[count] = at
	}
	e := &t.entries[at]
	// A record that shrinks from the front still holds its whole array, until
	// an append moves it to a new one.
	if cap(record) > cap(e.record) {
		size := entryOverhead + cap(record)
		t.bytes, e.bytes = t.bytes+size-int(e.bytes), int32(size)
	}
	state := limit.Look(record, now, 0)
	e.record, e.expires, e.fullUntil = record, now+state.Reset, 0
	e.shareUsed = float32(limit.N-state.Remaining) / float32(max(limit.N, 1))
	if state.Remaining == 0 {
		e.fullUntil = now + state.Next
	}
}

func (t *table) drop(count throttle.Count) {
	at, found := t.index[count]
	if !found {
		return
	}
	last := len(t.entries) - 1
	t.bytes -= int(t.entries[at].bytes)
	t.entries[at], t.index[t.entries[last].count] = t.entries[last], at
	t.entries[last], t.entries = entry{}, t.entries[:last]
	delete(t.index, count)
}

// sweep moves the hand over the next few entries, drops those that have
// expired, and returns the least used that is neither full nor in use. It goes
// on from least entries to most while it has found none.
func (t *table) sweep(now throttle.Micros, least, most int, inUse []throttle.Count) (lightest throttle.Count, found bool) {
	var share float32
	for seen := 0; seen < min(most, len(t.entries)) && (seen < least || !found); seen++ {
		if t.hand++; t.hand >= len(t.entries) {
			t.hand = 0
		}
		switch e := &t.entries[t.hand]; {
		case e.expires > now && (e.fullUntil > now || found && e.shareUsed >= share):
		case slices.Contains(inUse, e.count):
		case e.expires <= now:
			t.drop(e.count)
		default:
			lightest, share, found = e.count, e.shareUsed, true
		}
	}
	return lightest, found
}
