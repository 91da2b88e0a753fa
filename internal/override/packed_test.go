package override

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
	"extauthz/test/rig"
)

func TestPackingKeepsEveryField(t *testing.T) {
	entries := []entry{
		{
			caller: scope.Caller{Identity: "key", Value: strings.Repeat("é", 300), Hidden: true}, scope: "api",
			rates:   []throttle.Rate{throttle.Unlimited, {N: throttle.MaxN, Period: throttle.Day}},
			expires: 4102444800000000, timestamp: 7,
		},
		{caller: user(1), rates: []throttle.Rate{}, timestamp: 8},
	}
	if got := pack(entries).unpack(); !reflect.DeepEqual(got, entries) {
		t.Errorf("got %v, want %v", got, entries)
	}
}

// BenchmarkBytesPerOverride reports the live heap of a full table, and how long one collection of it takes.
func BenchmarkBytesPerOverride(b *testing.B) {
	b.Run("packed", func(b *testing.B) {
		measureTable(b, func(e entry) packed { return pack([]entry{e}) })
	})
	b.Run("slices", func(b *testing.B) {
		measureTable(b, func(e entry) []entry { return []entry{e} })
	})
}

func measureTable[V any](b *testing.B, valueOf func(entry) V) {
	for b.Loop() {
		before := rig.LiveHeap()
		table := map[throttle.Digest]V{}
		for n := range Max {
			caller := scope.Caller{Identity: "user", Value: fmt.Sprintf("user-%07d", n)}
			o := scope.Override{Caller: caller, Rate: throttle.Rate{N: 500, Period: throttle.Day}}
			table[scope.Digest(caller)] = valueOf(entryOf(o, throttle.Now()))
		}
		b.ReportMetric(float64(rig.LiveHeap()-before)/Max, "B/override")

		start := time.Now()
		runtime.GC()
		b.ReportMetric(float64(time.Since(start).Milliseconds()), "ms/collection")
		runtime.KeepAlive(table)
	}
}
