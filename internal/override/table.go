// Package override keeps the rates that operators set at run time. They live
// in the default store, and every replica holds a copy, so that no check waits
// for them and an outage leaves them in force.
package override

import (
	"slices"
	"sync"
	"sync/atomic"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// change sets an override, or removes one.
type change struct {
	scope.Override
	remove bool
}

// table is one replica's copy.
type table struct {
	mu         sync.RWMutex
	byCaller   map[throttle.Digest]packed
	identities map[string]bool // that have had an override, so that others need no digest
	size       atomic.Int64
}

func newTable() *table {
	return &table{byCaller: map[throttle.Digest]packed{}, identities: map[string]bool{}}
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
	if t.size.Load() == 0 {
		return nil
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if !t.identities[caller.Identity] {
		return nil
	}
	return t.byCaller[scope.Digest(caller)].unpack()
}

func (t *table) has(o *scope.Override) bool {
	return slices.ContainsFunc(t.of(o.Caller), func(other scope.Override) bool {
		return other.Scope == o.Scope && !other.Expired(throttle.Now())
	})
}

// apply takes the lock for one change at a time, so that a large load holds no check up.
func (t *table) apply(changes []change) {
	for _, c := range changes {
		digest := scope.Digest(c.Caller)
		t.mu.Lock()
		list := t.byCaller[digest].unpack()
		before := len(list)
		list = slices.DeleteFunc(list, func(o scope.Override) bool { return o.Scope == c.Scope })
		if !c.remove {
			list = append(list, c.Override)
		}
		if t.byCaller[digest] = pack(list); len(list) == 0 {
			delete(t.byCaller, digest)
		}
		t.identities[c.Caller.Identity] = true
		t.size.Add(int64(len(list) - before))
		t.mu.Unlock()
	}
}

// all returns the overrides that have expired, or else those that have not.
// It does not lock, so only the goroutine that applies changes may call it.
func (t *table) all(expired bool) (overrides []change) {
	now := throttle.Now()
	for _, list := range t.byCaller {
		for _, o := range list.unpack() {
			if o.Expired(now) == expired {
				overrides = append(overrides, change{o, expired})
			}
		}
	}
	return overrides
}
