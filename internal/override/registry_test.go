package override

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// watchedStorage counts the bytes that are read, and can fail.
type watchedStorage struct {
	*MemoryStorage
	read       int
	failWrites int // from the so-manyth on; 0: never
}

func (w *watchedStorage) Load(ctx context.Context, name string) ([]byte, error) {
	value, err := w.MemoryStorage.Load(ctx, name)
	w.read += len(value)
	return value, err
}

func (w *watchedStorage) Replace(ctx context.Context, name string, old, value []byte) (bool, error) {
	if w.failWrites == 1 {
		return false, errors.New("down")
	} else if w.failWrites > 1 {
		w.failWrites--
	}
	return w.MemoryStorage.Replace(ctx, name, old, value)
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

func expectSize(t *testing.T, registry *Registry, want int) {
	t.Helper()
	if got := len(registry.List(t.Context())); got != want {
		t.Fatalf("there are %d overrides, want %d", got, want)
	}
}

func TestChangingOneDoesNotReloadThemAllOrGrowTheJournalForEver(t *testing.T) {
	storage := new(MemoryStorage)
	watched := &watchedStorage{MemoryStorage: storage}
	writer, follower := registryOn(storage), registryOn(watched)
	must(t, writer.Set(t.Context(), users(0, 10_000, 5)...))
	expectSize(t, follower, 10_000)
	whole := watched.read

	for n := range 3 * sparePages {
		must(t, writer.Set(t.Context(), users(n, n+1, 6)...))
		watched.read = 0
		if must(t, follower.sync(t.Context())); watched.read > whole/50 || follower.Of(user(n))[0].Rate.N != 6 {
			t.Fatalf("change %d: read %d bytes of %d, and has %v", n, watched.read, whole, follower.Of(user(n)))
		}
	}
	if len(storage.values) > sparePages+20 {
		t.Errorf("the storage holds %d pages", len(storage.values))
	}
	late := registryOn(storage)
	if expectSize(t, late, 10_000); late.Of(user(0))[0].Rate.N != 6 {
		t.Errorf("a new replica has %v", late.Of(user(0)))
	}
}

func TestALoadThatFailsHalfWaySetsNothing(t *testing.T) {
	storage := &watchedStorage{MemoryStorage: new(MemoryStorage), failWrites: 3}
	registry := registryOn(storage)
	if err := registry.Set(t.Context(), users(0, 5*pageSize, 5)...); err == nil || registry.Len() != 0 || len(storage.values) != 0 {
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
			if time.Sleep(wait); follower.Len() != want {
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

func TestStoredOverridesKeepTheirFormatAndNewerOnesAreLeftAlone(t *testing.T) {
	storage := &MemoryStorage{values: map[string][]byte{
		"1:overrides":   []byte(`{"version":1,"pages":["A","B"]}`),
		"1:overrides:A": []byte(`[{"identity":"user","value":"al","scope":"api","rate":"5/10m","expires":4102444800000000},{"identity":"user","value":"bo","rate":"0/s"}]`),
		"1:overrides:B": []byte(`[{"identity":"user","value":"bo"},{"identity":"key","value":"secret:AAAAAAAAAAAAAAAAAAAAAA","hidden":true,"rate":"unlimited"}]`),
	}}
	registry := registryOn(storage)
	list := registry.List(t.Context())
	const want = "{key=secret:AAAAAAAAAAAAAAAAAAAAAA unlimited   } {user=al 5/10m api  2100-01-01T00:00:00Z}"
	if got := fmt.Sprint(SpecOf(list[0]), SpecOf(list[1])); got != want || len(list) != 2 {
		t.Errorf("got %s, want %s", got, want)
	}

	const newer = `{"version":2,"pages":{}}`
	storage.values["1:overrides"] = []byte(newer)
	if err := registry.Set(t.Context(), users(0, 1, 5)...); err == nil || !strings.Contains(err.Error(), "upgrade") || string(storage.values["1:overrides"]) != newer {
		t.Errorf("got %v, and the head is %s", err, storage.values["1:overrides"])
	}
}
