package override

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
	"extauthz/test/rig"
)

func TestReplicasConvergeWhateverTheStorageForgets(t *testing.T) {
	seeds := 150
	if rig.Soak() {
		seeds = 3000
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, uint64(seed))
				for range 4 {
					for range 50 {
						w.step()
					}
					w.settleAndCheck()
				}
			})
		})
	}
}

// faultyStorage misbehaves at random before and after any call, unless it is calm.
type faultyStorage struct {
	MemoryStorage
	random      *rand.Rand
	calm        bool
	frozenCalls int
	backups     []map[string][]byte
	// lateWrites timed out in a freeze, and are carried out when it ends.
	lateWrites []func()
	// interleave lets another replica act between two calls.
	interleave func()
}

func (s *faultyStorage) oneIn(n int) bool { return !s.calm && s.random.IntN(n) == 0 }

// disturb reports whether the storage is frozen.
func (s *faultyStorage) disturb() bool {
	time.Sleep(time.Millisecond) // so that the order of changes is also that of the clock
	switch {
	case s.oneIn(12):
		s.interleave()
	case s.oneIn(15):
		s.backups = append(s.backups, maps.Clone(s.values))
	case s.oneIn(60) && len(s.backups) > 0:
		s.values = maps.Clone(s.backups[len(s.backups)-1])
	case s.oneIn(100) && len(s.backups) > 0:
		s.values = maps.Clone(s.backups[s.random.IntN(len(s.backups))])
	case s.oneIn(150):
		clear(s.values)
	case s.oneIn(100):
		s.frozenCalls = 1 + s.random.IntN(5)
	}
	if s.frozenCalls > 0 && !s.calm {
		s.frozenCalls--
		return true
	}
	for _, write := range s.lateWrites {
		write()
	}
	s.lateWrites = nil
	return false
}

func (s *faultyStorage) Load(ctx context.Context, name string) ([]byte, error) {
	frozen := s.disturb()
	if frozen {
		return nil, context.DeadlineExceeded
	}
	return s.MemoryStorage.Load(ctx, name)
}

func (s *faultyStorage) Replace(ctx context.Context, name string, old, value []byte) (bool, error) {
	frozen := s.disturb()
	if frozen {
		s.lateWrites = append(s.lateWrites, func() { _, _ = s.MemoryStorage.Replace(ctx, name, old, value) })
		return false, context.DeadlineExceeded
	}
	replaced, err := s.MemoryStorage.Replace(ctx, name, old, value)
	switch {
	case s.oneIn(40): // The reply is lost.
		return false, errDown
	case s.oneIn(20): // The reply is lost, and the client sends the write again.
		return s.Replace(ctx, name, old, value)
	}
	return replaced, err
}

// modelKey is a user's number and a scope.
type modelKey struct {
	user  int
	scope string
}

// noOverride stands in the model for the rate of a key that has none.
const noOverride = 0

// modelChange is an attempt to give a key a rate.
type modelChange struct {
	rate int64
	// holders are the running replicas that must know of it. An unconfirmed change has none.
	holders map[*Registry]bool
}

// world is some replicas on one storage, and a model of what they were asked.
// The model knows no timestamps and no journal, only the order of the changes.
type world struct {
	t        *testing.T
	random   *rand.Rand
	storage  *faultyStorage
	replicas []*Registry
	history  map[modelKey][]*modelChange
	lastRate int64
	// Interleaved steps keep off these, since the model has no order for changes that overlap.
	busyReplicas map[*Registry]bool
	busyKeys     map[modelKey]bool
}

func newWorld(t *testing.T, seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := &world{
		t: t, random: random, storage: &faultyStorage{random: random},
		history: map[modelKey][]*modelChange{}, busyReplicas: map[*Registry]bool{}, busyKeys: map[modelKey]bool{},
	}
	w.storage.interleave = w.step
	w.start()
	w.start()
	return w
}

// start adds a replica with tiny pages, so that changes span pages and snapshots are frequent.
func (w *world) start() {
	replica := registryOn(w.storage)
	replica.journal.pageSize = 4
	replica.sparePages = 8
	w.replicas = append(w.replicas, replica)
}

func (w *world) stop(replica *Registry) {
	w.replicas = slices.DeleteFunc(w.replicas, func(other *Registry) bool { return other == replica })
	for _, changes := range w.history {
		for _, change := range changes {
			delete(change.holders, replica)
		}
	}
}

func (w *world) step() {
	replica := w.replicas[w.random.IntN(len(w.replicas))]
	if w.busyReplicas[replica] {
		return
	}
	w.busyReplicas[replica] = true
	defer delete(w.busyReplicas, replica)

	switch action := w.random.IntN(20); {
	case action == 0 && len(w.replicas) < 5:
		w.start()
	case action == 1 && len(w.replicas) > 1:
		w.stop(replica)
	case action < 10:
		w.set(replica, w.pickKeys(1+w.random.IntN(6)))
	case action < 15:
		w.remove(replica, w.pickKeys(1))
	default:
		replica.poll(w.t.Context())
	}
}

// pickKeys marks up to n keys as busy, until they are recorded.
func (w *world) pickKeys(n int) []modelKey {
	var keys []modelKey
	for range n {
		key := modelKey{user: w.random.IntN(12), scope: []string{"", "api"}[w.random.IntN(2)]}
		if !w.busyKeys[key] {
			w.busyKeys[key] = true
			keys = append(keys, key)
		}
	}
	return keys
}

func (w *world) set(replica *Registry, keys []modelKey) {
	w.lastRate++
	rate := throttle.Rate{N: w.lastRate, Period: throttle.Day}
	var overrides []scope.Override
	for _, key := range keys {
		overrides = append(overrides, scope.Override{Caller: user(key.user), Scope: key.scope, Rate: rate})
	}
	err := replica.Set(w.t.Context(), overrides...)
	for _, key := range keys {
		w.record(replica, key, rate.N, err)
	}
}

func (w *world) remove(replica *Registry, keys []modelKey) {
	for _, key := range keys {
		err := replica.Remove(w.t.Context(), user(key.user), key.scope)
		w.record(replica, key, noOverride, err)
	}
}

func (w *world) record(replica *Registry, key modelKey, rate int64, err error) {
	delete(w.busyKeys, key)
	if errors.Is(err, ErrNotFound) {
		return
	}
	change := &modelChange{rate: rate, holders: map[*Registry]bool{}}
	if err == nil {
		change.holders[replica] = true
	}
	w.history[key] = append(w.history[key], change)
}

// possibleChanges returns the last change that a running replica must hold,
// and those after it, each of which may or may not have lasted.
func (w *world) possibleChanges(key modelKey) []*modelChange {
	changes := w.history[key]
	for i, change := range slices.Backward(changes) {
		if len(change.holders) > 0 {
			return changes[i:]
		}
	}
	return append([]*modelChange{{rate: noOverride, holders: map[*Registry]bool{}}}, changes...)
}

// settleAndCheck lets the storage work, and then expects every replica, and one
// that knows only the storage, to agree with each other and with the model.
func (w *world) settleAndCheck() {
	w.storage.calm = true
	// One round finds lost pages, the next writes back, and the last reads that.
	for range 3 {
		for _, replica := range w.replicas {
			must(w.t, replica.sync(w.t.Context()))
		}
	}
	stored := list(w.t, registryOn(w.storage))
	for i, replica := range w.replicas {
		held := list(w.t, replica)
		if !slices.Equal(held, stored) || replica.Len() != len(stored) {
			w.t.Fatalf("replica %d counts %d and has\n%v\nbut the storage has\n%v", i, replica.Len(), held, stored)
		}
	}
	for key := range w.history {
		w.checkKey(key, stored)
	}
	w.storage.calm = false
}

func (w *world) checkKey(key modelKey, stored []scope.Override) {
	var rate int64 = noOverride
	for _, o := range stored {
		if o.Caller == user(key.user) && o.Scope == key.scope {
			rate = o.Rate.N
		}
	}
	possible := w.possibleChanges(key)
	i := slices.IndexFunc(possible, func(change *modelChange) bool { return change.rate == rate })
	if i < 0 {
		w.t.Fatalf("%v has the rate %d, want %d or one of %d later ones", key, rate, possible[0].rate, len(possible)-1)
	}
	for _, replica := range w.replicas {
		possible[i].holders[replica] = true
	}
}
