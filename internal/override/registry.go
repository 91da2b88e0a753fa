// Package override keeps the rates that operators set at run time. They live
// in the default store, and every replica holds a copy, so that no check waits
// for them and an outage leaves them in force. Copies are only ever merged, so
// any replica can give the store back what it has lost.
package override

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

const (
	// Max is the most overrides that can be set, since every replica holds them all.
	Max = 1_000_000

	syncEvery  = 500 * time.Millisecond
	pruneEvery = throttle.Micros(time.Minute / time.Microsecond)
)

// The ways in which a call is refused.
var (
	ErrTooMany   = fmt.Errorf("that would make more than %d overrides; remove some, or use rate_from or plans", Max)
	ErrNotFound  = errors.New("there is no such override")
	ErrNotLoaded = errors.New("this replica has not read the overrides yet, so it enforces none")
)

// Registry is a replica's overrides, kept in step with the storage. It is a scope.Overrides.
type Registry struct {
	journal    journal
	sparePages int
	volatile   bool
	log        *zap.Logger
	table      *table
	loaded     atomic.Bool

	// mu is held to use the storage, to change the table, and for the fields below.
	mu sync.Mutex
	// seen is the last head whose entries are all in the table.
	seen head
	// inStep says that the table has nothing that seen lacks, so reading new commits is enough.
	inStep bool
	// reported is the loss that is logged and not yet repaired.
	reported loss
	// failing says that the last poll failed, which is logged only once.
	failing bool
}

// NewRegistry returns an empty Registry. The timeout is for each call to the storage.
func NewRegistry(storage Storage, timeout time.Duration, log *zap.Logger) *Registry {
	_, inMemory := storage.(*MemoryStorage)
	return &Registry{
		journal:    newJournal(storage, timeout),
		sparePages: defaultSparePages,
		volatile:   inMemory,
		log:        log,
		table:      newTable(),
	}
}

// Of returns a caller's overrides, with any that have expired.
func (r *Registry) Of(caller scope.Caller) []scope.Override { return r.table.of(caller) }

// HasIdentity reports whether any override may be of a caller with that identity.
func (r *Registry) HasIdentity(name string) bool { return r.table.hasIdentity(name) }

// Len is the number of overrides, with any that expired in the last minute.
func (r *Registry) Len() int { return int(r.table.size.Load()) }

// Volatile reports whether the overrides end with this process.
func (r *Registry) Volatile() bool { return r.volatile }

// Loaded reports whether the overrides have been read from the storage at least once.
func (r *Registry) Loaded() bool { return r.loaded.Load() }

// Follow reads the storage once, and then keeps up with it until ctx ends.
func (r *Registry) Follow(ctx context.Context) {
	r.poll(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(syncEvery):
				r.poll(ctx)
			}
		}
	}()
}

func (r *Registry) poll(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()

	err := r.sync(ctx)
	if err != nil && !r.failing && ctx.Err() == nil {
		r.logFailure(err)
	}
	r.failing = err != nil

	now := throttle.Now()
	if now-r.table.prunedAt > pruneEvery {
		r.table.prune(now)
	}
}

func (r *Registry) logFailure(err error) {
	if r.Loaded() {
		r.log.Warn("overrides cannot be read or written back, so those that this replica has stay in force", zap.Error(err))
	} else {
		r.log.Warn("overrides cannot be read, so this replica enforces none until they can", zap.Error(err))
	}
}

// List returns the overrides in force, in order. If the storage cannot be read,
// they are this replica's. If it never could, the error is ErrNotLoaded.
func (r *Registry) List(ctx context.Context) ([]scope.Override, error) {
	overrides, err := r.listUnsorted(ctx)
	slices.SortFunc(overrides, compareOverrides)
	return overrides, err
}

func (r *Registry) listUnsorted(ctx context.Context) ([]scope.Override, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.sync(ctx)
	if !r.Loaded() {
		return nil, fmt.Errorf("%w: %w", ErrNotLoaded, err)
	}
	return r.table.allInForce(), nil
}

func compareOverrides(a, b scope.Override) int {
	return cmp.Or(
		cmp.Compare(a.Caller.Identity, b.Caller.Identity),
		cmp.Compare(a.Caller.Value, b.Caller.Value),
		cmp.Compare(a.Scope, b.Scope),
	)
}

// Set sets all the overrides, or none. Of two for one caller and scope, the later holds.
func (r *Registry) Set(ctx context.Context, overrides ...scope.Override) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.sync(ctx); err != nil {
		return err
	}
	if len(overrides) == 0 {
		return nil
	}

	timestamp := r.table.nextTimestamp()
	changes := make(entrySet, len(overrides))
	for _, o := range overrides {
		changes.put(entryOf(o, timestamp))
	}
	// Replicas that merge their copies can end up above Max. Those overrides can still be changed.
	added := r.countNew(changes)
	if added > 0 && r.Len()+added > Max {
		return ErrTooMany
	}
	return r.commit(ctx, changes)
}

func (r *Registry) countNew(changes entrySet) int {
	count := 0
	for e := range changes.all() {
		_, exists := r.table.findInForce(e.caller, e.scope)
		if !exists {
			count++
		}
	}
	return count
}

// Remove removes a caller's override of a scope, or with no scope that of all.
func (r *Registry) Remove(ctx context.Context, caller scope.Caller, scopeName string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.sync(ctx); err != nil {
		return err
	}
	held, exists := r.table.findInForce(caller, scopeName)
	if !exists {
		return ErrNotFound
	}

	// The caller is taken from the table, where a secret is already hidden.
	changes := entrySet{}
	changes.put(entry{caller: held.caller, scope: scopeName, timestamp: r.table.nextTimestamp()})
	return r.commit(ctx, changes)
}
