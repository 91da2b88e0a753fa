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
)

const (
	// Max is the most overrides that can be set, since every replica holds them all.
	Max = 1_000_000

	syncEvery  = 500 * time.Millisecond
	pruneEvery = time.Minute
	// sparePages is how far the journal may outgrow twice its snapshot.
	sparePages = 200
)

// The ways in which a change is refused.
var (
	ErrTooMany  = fmt.Errorf("that would make more than %d overrides; remove some, or use rate_from or plans", Max)
	ErrNotFound = errors.New("there is no such override")
)

// Registry is a replica's overrides, kept in step with the storage. It is a scope.Overrides.
type Registry struct {
	journal
	log   *zap.Logger
	table atomic.Pointer[table]

	mu   sync.Mutex // held to read or write the storage
	seen head       // what the table reflects
}

// NewRegistry returns an empty Registry. Each call to the storage gets so much patience.
func NewRegistry(storage Storage, patience time.Duration, log *zap.Logger) *Registry {
	b := &Registry{journal: journal{storage, patience}, log: log}
	b.table.Store(newTable())
	return b
}

// Of returns a caller's overrides.
func (b *Registry) Of(caller scope.Caller) []scope.Override { return b.table.Load().of(caller) }

// HasIdentity reports whether any override may be of a caller with that identity.
func (b *Registry) HasIdentity(name string) bool { return b.table.Load().hasIdentity(name) }

// Len is the number of overrides, with any that expired in the last minute.
func (b *Registry) Len() int { return int(b.table.Load().size.Load()) }

// Volatile reports whether the overrides end with this process.
func (b *Registry) Volatile() bool {
	_, inMemory := b.storage.(*MemoryStorage)
	return inMemory
}

// Follow reads the storage once, and then keeps up with it until ctx ends.
func (b *Registry) Follow(ctx context.Context) {
	failing, pruned := false, time.Now()
	follow := func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		err := b.sync(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			b.log.Warn("overrides cannot be read, so those that this replica has stay in force", zap.Error(err))
		}
		if failing = err != nil; time.Since(pruned) > pruneEvery {
			b.table.Load().apply(b.table.Load().all(true))
			pruned = time.Now()
		}
	}
	follow()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(syncEvery):
				follow()
			}
		}
	}()
}

// List returns the overrides in force, in order. If the storage cannot be read, they are this replica's.
func (b *Registry) List(ctx context.Context) []scope.Override {
	b.mu.Lock()
	_ = b.sync(ctx) // Follow reports a failure
	changes := b.table.Load().all(false)
	b.mu.Unlock()
	list := make([]scope.Override, len(changes))
	for i := range changes {
		list[i] = changes[i].Override
	}
	slices.SortFunc(list, func(a, b scope.Override) int {
		if a.Caller != b.Caller {
			return cmp.Or(cmp.Compare(a.Caller.Identity, b.Caller.Identity), cmp.Compare(a.Caller.Value, b.Caller.Value))
		}
		return cmp.Compare(a.Scope, b.Scope)
	})
	return list
}

// Set sets all the overrides, or none.
func (b *Registry) Set(ctx context.Context, overrides ...scope.Override) error {
	changes := make([]change, len(overrides))
	for i, o := range overrides {
		changes[i].Override = o
	}
	return b.commit(ctx, changes, func(t *table) error {
		size := b.Len() + len(overrides)
		for i := 0; size > Max && i < len(overrides); i++ {
			if t.has(&overrides[i]) {
				size--
			}
		}
		if size > Max {
			return ErrTooMany
		}
		return nil
	})
}

// Remove removes a caller's override of a scope, or with no scope that of all.
func (b *Registry) Remove(ctx context.Context, caller scope.Caller, scopeName string) error {
	c := change{scope.Override{Caller: caller, Scope: scopeName}, true}
	return b.commit(ctx, []change{c}, func(t *table) error {
		if !t.has(&c.Override) {
			return ErrNotFound
		}
		return nil
	})
}

// commit appends changes to the journal, if allowed agrees.
func (b *Registry) commit(ctx context.Context, changes []change, allowed func(*table) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.sync(ctx); err != nil {
		return err
	}
	if err := allowed(b.table.Load()); err != nil || len(changes) == 0 {
		return err
	}
	pages, err := b.writePages(ctx, changes)
	// Another replica may replace the head first. Its change then comes before ours.
	for done := false; err == nil && !done; {
		next := b.seen
		next.Pages = slices.Concat(next.Pages, pages)
		if done, err = b.replaceHead(ctx, b.seen, &next); err != nil {
			return fmt.Errorf("%w; the change may have been made, so list the overrides", err)
		}
		if done {
			// What was just written need not be read back.
			b.table.Load().apply(changes)
			b.seen = next
		} else {
			err = b.sync(ctx)
			done = slices.Contains(b.seen.Pages, pages[0]) // the client sent it twice
		}
	}
	if err == nil && len(b.seen.Pages) > 2*b.Len()/pageSize+sparePages {
		_ = b.writeSnapshot(ctx, b.seen) // the next change tries again
	}
	return err
}
