package override

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

var errDown = errors.New("the storage is down")

// watchedStorage counts the bytes that are read, and lets a test step in before each call.
type watchedStorage struct {
	*MemoryStorage
	read        int
	beforeLoad  func(name string) error
	beforeWrite func(name string) error
}

func (w *watchedStorage) Load(ctx context.Context, name string) ([]byte, error) {
	if w.beforeLoad != nil {
		if err := w.beforeLoad(name); err != nil {
			return nil, err
		}
	}
	value, err := w.MemoryStorage.Load(ctx, name)
	w.read += len(value)
	return value, err
}

func (w *watchedStorage) Replace(ctx context.Context, name string, old, value []byte) (bool, error) {
	if w.beforeWrite != nil {
		if err := w.beforeWrite(name); err != nil {
			return false, err
		}
	}
	return w.MemoryStorage.Replace(ctx, name, old, value)
}

// failAfter lets so many calls pass, and fails the rest.
func failAfter(calls int) func(string) error {
	return func(string) error {
		calls--
		if calls < 0 {
			return errDown
		}
		return nil
	}
}

func registryOn(storage Storage) *Registry { return NewRegistry(storage, time.Minute, zap.NewNop()) }

func user(n int) scope.Caller { return scope.Caller{Identity: "user", Value: strconv.Itoa(n)} }

func users(from, to int, rate int64) (overrides []scope.Override) {
	for n := from; n < to; n++ {
		overrides = append(overrides, scope.Override{Caller: user(n), Rate: throttle.Rate{N: rate, Period: throttle.Day}})
	}
	return overrides
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func list(t *testing.T, registry *Registry) []scope.Override {
	t.Helper()
	overrides, err := registry.List(t.Context())
	must(t, err)
	return overrides
}

func expectSize(t *testing.T, registry *Registry, want int) {
	t.Helper()
	if got := len(list(t, registry)); got != want {
		t.Fatalf("there are %d overrides, want %d", got, want)
	}
}

func expectRate(t *testing.T, registry *Registry, caller scope.Caller, want int64) {
	t.Helper()
	got := registry.Of(caller)
	if len(got) != 1 || got[0].Rate.N != want {
		t.Fatalf("%v has %v, want a rate of %d", caller, got, want)
	}
}

func TestChangingOneDoesNotReloadThemAllOrGrowTheJournalForEver(t *testing.T) {
	storage := new(MemoryStorage)
	watched := &watchedStorage{MemoryStorage: storage}
	writer, follower := registryOn(storage), registryOn(watched)
	must(t, writer.Set(t.Context(), users(0, 10_000, 5)...))
	expectSize(t, follower, 10_000)
	whole := watched.read

	for n := range 3 * defaultSparePages {
		must(t, writer.Set(t.Context(), users(n, n+1, 6)...))
		watched.read = 0
		must(t, follower.sync(t.Context()))
		expectRate(t, follower, user(n), 6)
		if watched.read > whole/50 {
			t.Fatalf("change %d: read %d bytes of %d", n, watched.read, whole)
		}
	}
	if len(storage.values) > defaultSparePages+20 {
		t.Errorf("the storage holds %d pages", len(storage.values))
	}
	late := registryOn(storage)
	expectSize(t, late, 10_000)
	expectRate(t, late, user(0), 6)
}

func TestALoadThatFailsHalfWaySetsNothing(t *testing.T) {
	storage := &watchedStorage{MemoryStorage: new(MemoryStorage), beforeWrite: failAfter(2)}
	registry := registryOn(storage)
	err := registry.Set(t.Context(), users(0, 5*defaultPageSize, 5)...)
	if err == nil || registry.Len() != 0 || len(storage.values) != 0 {
		t.Errorf("got %v, with %d in force and %d pages left", err, registry.Len(), len(storage.values))
	}
}

func TestReplicasThatWriteAtOnceLoseNothing(t *testing.T) {
	storage := new(MemoryStorage)
	var replicas sync.WaitGroup
	for replica := range 4 {
		replicas.Go(func() {
			registry := registryOn(storage)
			for n := replica * 100; n < replica*100+100; n++ {
				if err := registry.Set(t.Context(), users(n, n+1, 5)...); err != nil {
					t.Error(err)
				}
			}
		})
	}
	replicas.Wait()
	expectSize(t, registryOn(storage), 400)
}

func TestAChangeArrivesWithinASecondAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		storage := new(MemoryStorage)
		writer, follower := registryOn(storage), registryOn(storage)
		follower.Follow(t.Context())
		brief := users(0, 2, 5)
		brief[0].Expires = throttle.Now() + throttle.Hour.Length()
		must(t, writer.Set(t.Context(), brief...))
		after := func(wait time.Duration, want int) {
			time.Sleep(wait)
			if follower.Len() != want {
				t.Fatalf("after %v more there are %d, want %d", wait, follower.Len(), want)
			}
		}
		after(time.Second, 2)
		after(time.Hour+2*time.Minute, 1)
		must(t, writer.Remove(t.Context(), user(1), ""))
		after(time.Second, 0)
		if err := writer.Remove(t.Context(), user(1), ""); !errors.Is(err, ErrNotFound) {
			t.Errorf("removing it again: %v", err)
		}
	})
}

func TestAReadThatFailsHalfWayAppliesNothingAndIsNotAnEmptyList(t *testing.T) {
	storage := new(MemoryStorage)
	must(t, registryOn(storage).Set(t.Context(), users(0, 3*defaultPageSize, 5)...))
	watched := &watchedStorage{MemoryStorage: storage, beforeLoad: failAfter(2)}
	registry := registryOn(watched)

	_, err := registry.List(t.Context())
	if !errors.Is(err, ErrNotLoaded) || registry.Loaded() || registry.Len() != 0 {
		t.Fatalf("got %v, with %d in force", err, registry.Len())
	}

	watched.beforeLoad = nil
	expectSize(t, registry, 3*defaultPageSize)
	watched.beforeLoad = failAfter(0)
	expectSize(t, registry, 3*defaultPageSize)
}

func TestTheLaterOfTwoRowsForOneCallerHolds(t *testing.T) {
	registry := registryOn(new(MemoryStorage))
	must(t, registry.Set(t.Context(), append(users(0, 1, 9), users(0, 1, 5)...)...))
	expectRate(t, registry, user(0), 5)
}

func TestAtTheMostOverridesOneCanBeChangedButNoneAdded(t *testing.T) {
	registry := registryOn(new(MemoryStorage))
	must(t, registry.Set(t.Context(), users(0, 1, 5)...))
	registry.table.size.Store(Max)

	must(t, registry.Set(t.Context(), users(0, 1, 6)...))
	err := registry.Set(t.Context(), users(0, 2, 7)...)
	if !errors.Is(err, ErrTooMany) {
		t.Errorf("adding one: %v", err)
	}
	expectRate(t, registry, user(0), 6)
}
