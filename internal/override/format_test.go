package override

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

var version1Journal = map[string]string{
	"1:overrides":   `{"version":1,"pages":["A","B"]}`,
	"1:overrides:A": `[{"identity":"user","value":"al","scope":"api","rate":"5/10m","expires":4102444800000000},{"identity":"user","value":"bo","rate":"0/s"}]`,
	"1:overrides:B": `[{"identity":"user","value":"bo"},{"identity":"key","value":"secret:AAAAAAAAAAAAAAAAAAAAAA","hidden":true,"rate":"unlimited"}]`,
}

var version2Journal = map[string]string{
	"2:overrides": `{"version":2,"commits":[{"id":"X","pages":["A"]},{"id":"Y"},{"id":"Z","pages":["B"]}]}`,
	"2:overrides:A": `[{"identity":"user","value":"al","scope":"api","rates":["5/10m","100/day"],"expires":4102444800000000,"at":7},` +
		`{"identity":"user","value":"bo","at":9}]`,
	"2:overrides:B": `[{"identity":"user","value":"bo","rates":["0/s"],"at":8},` +
		`{"identity":"key","value":"secret:AAAAAAAAAAAAAAAAAAAAAA","hidden":true,"rates":["unlimited"],"at":1}]`,
}

var al = scope.Caller{Identity: "user", Value: "al"}

func storageWith(values map[string]string) *MemoryStorage {
	storage := &MemoryStorage{values: map[string][]byte{}}
	for name, value := range values {
		storage.values[name] = []byte(value)
	}
	return storage
}

func contentsOf(storage *MemoryStorage, prefix string) map[string]string {
	contents := map[string]string{}
	for name, value := range storage.values {
		if strings.HasPrefix(name, prefix) {
			contents[name] = string(value)
		}
	}
	return contents
}

// expectPinnedOverrides checks for what both of the journals above hold.
func expectPinnedOverrides(t *testing.T, registry *Registry) {
	t.Helper()
	var specs []Spec
	for _, o := range list(t, registry) {
		specs = append(specs, SpecOf(o))
	}
	const want = "[{key=secret:AAAAAAAAAAAAAAAAAAAAAA unlimited   } {user=al 5/10m api  2100-01-01T00:00:00Z}]"
	if got := fmt.Sprint(specs); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestVersion1IsImportedOnceAndLeftUntouched(t *testing.T) {
	storage := storageWith(version1Journal)
	first := registryOn(storage)
	expectPinnedOverrides(t, first)
	expectPinnedOverrides(t, registryOn(storageWith(contentsOf(storage, "2:"))))

	must(t, first.Remove(t.Context(), al, "api"))
	expectSize(t, registryOn(storage), 1)
	if got := contentsOf(storage, "1:"); !maps.Equal(got, version1Journal) {
		t.Errorf("version 1 is now %v", got)
	}

	// The store goes back to before the upgrade, and a new replica imports again.
	storage.values = storageWith(version1Journal).values
	second := registryOn(storage)
	expectSize(t, second, 2)
	expectSize(t, first, 1)
	expectSize(t, second, 1)
}

func TestVersion2IsReadAndFurtherRatesAreKept(t *testing.T) {
	storage := storageWith(version2Journal)
	registry := registryOn(storage)
	expectPinnedOverrides(t, registry)

	clear(storage.values)
	must(t, registry.sync(t.Context()))
	if got := fmt.Sprint(contentsOf(storage, "2:")); !strings.Contains(got, `"rates":["5/10m","100/day"]`) {
		t.Errorf("it wrote back %s", got)
	}
}

func TestVersion2IsWrittenAsPinned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		storage := new(MemoryStorage)
		registry := registryOn(storage)
		block := scope.Override{Caller: al, Scope: "api", Rate: throttle.Rate{Period: throttle.Day}, Expires: 4102444800000000}
		must(t, registry.Set(t.Context(), block))
		must(t, registry.Remove(t.Context(), al, "api"))

		got := string(storage.values["2:overrides"])
		for _, id := range pagesOf(registry.seen.Commits) {
			got += "\n" + string(storage.values["2:overrides:"+id])
		}
		got = regexp.MustCompile(`"[A-Z2-7]{16}"`).ReplaceAllString(got, `"ID"`)
		const want = `{"version":2,"commits":[{"id":"ID","pages":["ID"]},{"id":"ID","pages":["ID"]}]}
[{"identity":"user","value":"al","scope":"api","rates":["0/day"],"expires":4102444800000000,"at":946684800000000}]
[{"identity":"user","value":"al","scope":"api","at":946684800000001}]`
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	})
}

func TestAHeadOfALaterVersionIsLeftAlone(t *testing.T) {
	for name, later := range map[string]string{
		"1:overrides": `{"version":2,"pages":{}}`,
		"2:overrides": `{"version":3,"commits":{}}`,
	} {
		stored := map[string]string{name: later}
		storage := storageWith(stored)
		err := registryOn(storage).Set(t.Context(), users(0, 1, 5)...)
		if err == nil || !strings.Contains(err.Error(), "upgrade") || !maps.Equal(contentsOf(storage, ""), stored) {
			t.Errorf("got %v, and the storage has %v", err, contentsOf(storage, ""))
		}
	}
}
