package override

import (
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"extauthz/internal/throttle"
)

func TestAWriteBackIsLoggedOnceWithItsCount(t *testing.T) {
	storage := &watchedStorage{MemoryStorage: new(MemoryStorage)}
	core, logs := observer.New(zap.WarnLevel)
	registry := NewRegistry(storage, time.Minute, zap.New(core))
	must(t, registry.Set(t.Context(), users(0, 10, 5)...))
	backup := maps.Clone(storage.values)
	must(t, registry.Set(t.Context(), users(10, 12, 5)...))
	must(t, registry.Remove(t.Context(), user(0), ""))

	storage.values = backup
	storage.beforeWrite = failAfter(0)
	expectSize(t, registry, 11)
	storage.beforeWrite = nil
	expectSize(t, registry, 11)

	expectSize(t, registryOn(storage), 11)
	if logs.Len() != 1 || logs.FilterField(zap.Int("changes", 3)).Len() != 1 {
		t.Errorf("the log has %v", logs.All())
	}
}

func TestANewReplicaThatMissesAPageHasTheOthersWriteItBack(t *testing.T) {
	storage := new(MemoryStorage)
	holder := registryOn(storage)
	must(t, holder.Set(t.Context(), users(0, 3, 5)...))
	must(t, holder.Set(t.Context(), users(3, 4, 5)...))
	delete(storage.values, pageName(holder.seen.Commits[0].Pages[0]))

	late := registryOn(storage)
	expectSize(t, late, 1)
	expectSize(t, holder, 4)
	expectSize(t, late, 4)
}

func TestPagesThatAreLostBeforeTheHeadIsWrittenAreWrittenAgain(t *testing.T) {
	for _, earlier := range []int{0, 1} {
		storage := &watchedStorage{MemoryStorage: new(MemoryStorage)}
		writer := registryOn(storage)
		must(t, writer.Set(t.Context(), users(0, earlier, 5)...))
		// With no earlier change the head is missing before and after, so the write of the head succeeds.
		storage.beforeWrite = func(name string) error {
			if name == headName {
				clear(storage.values)
				storage.beforeWrite = nil
			}
			return nil
		}

		must(t, writer.Set(t.Context(), users(1, 3, 5)...))
		must(t, writer.sync(t.Context()))
		expectSize(t, registryOn(storage), earlier+2)
	}
}

func TestWhatHasEndedHoldsOffAnOlderValueForAWeek(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		storage := new(MemoryStorage)
		registry := registryOn(storage)
		must(t, registry.Set(t.Context(), users(0, 2, 5)...))
		backup := maps.Clone(storage.values)
		must(t, registry.Remove(t.Context(), user(0), ""))
		brief := users(1, 2, 6)
		brief[0].Expires = throttle.Now() + throttle.Hour.Length()
		must(t, registry.Set(t.Context(), brief...))

		time.Sleep(7*day - time.Minute)
		registry.poll(t.Context())
		storage.values = backup
		expectSize(t, registry, 0)
		expectSize(t, registryOn(storage), 0)

		time.Sleep(2 * time.Hour)
		registry.poll(t.Context())
		if len(registry.table.entries) != 0 || registry.table.entryCount != 0 || registry.Len() != 0 {
			t.Errorf("after a week the table still has %v", registry.table.entries)
		}
	})
}

func TestAChangeWinsOverOneFromAClockThatIsAhead(t *testing.T) {
	storage := storageWith(map[string]string{
		"2:overrides":   `{"version":2,"commits":[{"id":"X","pages":["A"]}]}`,
		"2:overrides:A": `[{"identity":"user","value":"0","rates":["9/day"],"at":4102444800000000}]`,
	})
	must(t, registryOn(storage).Set(t.Context(), users(0, 1, 5)...))

	reader := registryOn(storage)
	expectSize(t, reader, 1)
	expectRate(t, reader, user(0), 5)
}

func TestATieHasOneWinnerInEitherOrder(t *testing.T) {
	low := pack([]entry{entryOf(users(0, 1, 5)[0], 7)})
	high := pack([]entry{entryOf(users(0, 1, 6)[0], 7)})
	removal := pack([]entry{{caller: user(0), timestamp: 7}})
	for _, other := range []packed{high, removal} {
		if newest(low, other) != newest(other, low) {
			t.Errorf("the order decides between %v and %v", low.unpack(), other.unpack())
		}
	}
}
