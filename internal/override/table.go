package override

import (
	"slices"
	"sync"
	"sync/atomic"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// table is one replica's copy of the entries. Checks may call hasIdentity and of
// at any time. Everything else is for the holder of Registry.mu, who is the only
// writer and so reads without a lock.
type table struct {
	mu      sync.RWMutex
	entries entrySet
	// identities have had an override. Callers of any other need no digest.
	identities map[string]bool

	// size counts the overrides that were in force at prunedAt. While it is 0, checks take no lock.
	size     atomic.Int64
	prunedAt throttle.Micros
	// entryCount also counts the removals, and the overrides that have expired.
	entryCount int
	// latest is the highest timestamp that was ever merged.
	latest throttle.Micros
}

func newTable() *table {
	return &table{entries: entrySet{}, identities: map[string]bool{}, prunedAt: throttle.Now()}
}

func (t *table) hasIdentity(name string) bool {
	if t.size.Load() == 0 {
		return false
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.identities[name]
}

func (t *table) of(caller scope.Caller) []scope.Override {
	if !t.hasIdentity(caller.Identity) {
		return nil
	}
	digest := scope.Digest(caller)
	t.mu.RLock()
	entries := t.entries[digest]
	t.mu.RUnlock()

	var overrides []scope.Override
	for _, e := range entries.unpack() {
		if !e.isRemoval() {
			overrides = append(overrides, e.override())
		}
	}
	return overrides
}

func (t *table) findInForce(caller scope.Caller, scopeName string) (entry, bool) {
	e, found := t.entries.find(caller, scopeName)
	return e, found && e.inForce(throttle.Now())
}

func (t *table) allInForce() []scope.Override {
	now := throttle.Now()
	overrides := make([]scope.Override, 0, t.size.Load())
	for e := range t.entries.all() {
		if e.inForce(now) {
			overrides = append(overrides, e.override())
		}
	}
	return overrides
}

// nextTimestamp is above all that this replica has seen, even if its clock is behind.
func (t *table) nextTimestamp() throttle.Micros {
	return max(throttle.Now(), t.latest+1)
}

// missingFrom returns the entries that stored should have and does not, and their number.
func (t *table) missingFrom(stored entrySet) (missing entrySet, count int) {
	now := throttle.Now()
	missing = entrySet{}
	for e := range t.entries.all() {
		if !e.obsolete(now) && stored.lacks(e) {
			missing.put(e)
			count++
		}
	}
	return missing, count
}

// merge takes over every entry that is newer than the table's.
func (t *table) merge(changes entrySet) {
	for digest, entries := range changes {
		t.replace(digest, newest(t.entries[digest], entries))
	}
}

// prune forgets obsolete entries, and stops counting overrides that have expired.
func (t *table) prune(now throttle.Micros) {
	isObsolete := func(e entry) bool { return e.obsolete(now) }
	var size int64
	for digest, held := range t.entries {
		entries := held.unpack()
		size += countInForce(entries, now)
		if slices.ContainsFunc(entries, isObsolete) {
			t.replace(digest, pack(slices.DeleteFunc(entries, isObsolete)))
		}
	}
	t.size.Store(size)
	t.prunedAt = now
}

// replace takes the lock for one caller only, so that a large load holds no check up.
func (t *table) replace(digest throttle.Digest, entries packed) {
	before := t.entries[digest].unpack()
	after := entries.unpack()

	t.mu.Lock()
	defer t.mu.Unlock()
	if len(after) == 0 {
		delete(t.entries, digest)
	} else {
		t.entries[digest] = entries
	}
	for _, e := range after {
		t.identities[e.caller.Identity] = true
		t.latest = max(t.latest, e.timestamp)
	}
	t.entryCount += len(after) - len(before)
	t.size.Add(countInForce(after, t.prunedAt) - countInForce(before, t.prunedAt))
}

func countInForce(entries []entry, now throttle.Micros) int64 {
	var count int64
	for _, e := range entries {
		if e.inForce(now) {
			count++
		}
	}
	return count
}
