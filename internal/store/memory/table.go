package memory

import (
	"slices"

	"extauthz/internal/throttle"
)

// entryOverhead is how many bytes an entry takes in addition to its record.
// It includes the spare capacity of the table's slice and map.
const entryOverhead = 220

// table holds the records. They are in a slice so that sweep can go round them,
// like the hand in the CLOCK cache algorithm, to find entries to drop.
type table struct {
	index   map[throttle.Count]int32 // each count's position in entries
	entries []entry
	hand    int // the position that sweep looked at last
	bytes   int // the size of all entries
}

type entry struct {
	count  throttle.Count
	record throttle.Record
	bytes  int32

	// These fields are computed at each write, so that sweep need not decode the record.
	shareUsed float32 // the fraction of the limit that is spent
	expires   throttle.Micros
	fullUntil throttle.Micros // when the limit has room again; zero if it had room left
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
		at = int32(len(t.entries))
		t.entries = append(t.entries, entry{count: count})
		t.index[count] = at
	}
	e := &t.entries[at]
	// A record that shrinks from the front still holds its whole array, until
	// an append moves it to a new one.
	if cap(record) > cap(e.record) {
		size := entryOverhead + cap(record)
		t.bytes += size - int(e.bytes)
		e.bytes = int32(size)
	}
	state := limit.Look(record, now, 0)
	e.record = record
	e.expires = now + state.Reset
	e.shareUsed = float32(limit.N-state.Remaining) / float32(max(limit.N, 1))
	e.fullUntil = 0
	if state.Remaining == 0 {
		e.fullUntil = now + state.Next
	}
}

func (t *table) drop(count throttle.Count) {
	at, found := t.index[count]
	if !found {
		return
	}
	t.bytes -= int(t.entries[at].bytes)

	// The last entry moves into the gap.
	last := len(t.entries) - 1
	t.entries[at] = t.entries[last]
	t.index[t.entries[at].count] = at
	t.entries[last] = entry{} // The array must not keep the record alive.
	t.entries = t.entries[:last]
	delete(t.index, count)
}

// sweep moves the hand over the next minEntries entries, and drops those that have
// expired. It returns the best one to evict: the least used that is neither full
// nor in use. While it has found none, it goes on, up to maxEntries entries.
func (t *table) sweep(now throttle.Micros, minEntries, maxEntries int, inUse []throttle.Count) (leastUsed throttle.Count, found bool) {
	var lowestShare float32
	for seen := range maxEntries {
		// The table shrinks as entries are dropped, so its length is checked at every step.
		if seen >= len(t.entries) {
			break
		}
		if found && seen >= minEntries {
			break
		}
		e := t.advanceHand()
		if e.expires <= now {
			if !slices.Contains(inUse, e.count) {
				t.drop(e.count)
			}
			continue
		}
		if e.fullUntil > now {
			continue // Evicting a full count would free a caller who is being refused.
		}
		if found && e.shareUsed >= lowestShare {
			continue
		}
		if slices.Contains(inUse, e.count) {
			continue
		}
		leastUsed = e.count
		lowestShare = e.shareUsed
		found = true
	}
	return leastUsed, found
}

// advanceHand moves the hand to the next entry and returns it. The table must not be empty.
func (t *table) advanceHand() *entry {
	t.hand++
	if t.hand >= len(t.entries) {
		t.hand = 0
	}
	return &t.entries[t.hand]
}
