package redis

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"extauthz/internal/store/storetest"
	"extauthz/internal/store/storeurl"
	"extauthz/internal/throttle"
	"extauthz/test/rig"
)

// openWithClock opens a store whose time the test sets.
func openWithClock(t *testing.T, rawURL string) (*Store, *storetest.Clock) {
	t.Helper()
	r := rig.New(t)
	url, err := storeurl.Parse(rawURL)
	r.Must(err)
	config, err := Parse(url)
	r.Must(err)
	clock := new(storetest.Clock)
	options := storetest.Options()
	options.Clock = clock.Now
	opened, err := config.Open(options)
	r.Must(err)
	t.Cleanup(func() { r.Must(opened.Close()) })
	store, _ := opened.(*Store)
	return store, clock
}

func keyOf(charge *throttle.Charge) string { return string(charge.Count().AppendKey(nil, "extauthz")) }

func conform(t *testing.T, url string) {
	store, clock := openWithClock(t, url)
	// The documented rights do not cover reading an expiry.
	observer, _ := openWithClock(t, regexp.MustCompile(`//.*@`).ReplaceAllString(url, "//"))
	expires := func(t *testing.T, charge *throttle.Charge) {
		millis, err := observer.client.Do(t.Context(), "pexpiretime", keyOf(charge)).Int64()
		// A charge is stamped ahead of the clock when that has been set back, or N is large.
		lastUse := clock.Now() + max(charge.Reset-charge.Limit.Period.Length(), 0)
		if charge.Limit.Algorithm == throttle.Allowance {
			lastUse = charge.Stamp // when it has drained
		}
		if at := throttle.Micros(millis * 1000); err != nil || at < clock.Now()+charge.Reset || at > lastUse+2*charge.Limit.Period.Length() {
			t.Fatalf("%s expires %d microseconds from now (%v), and empties in %d", keyOf(charge), at-clock.Now(), err, charge.Reset)
		}
	}
	storetest.Run(t, storetest.Subject{Store: store, Clock: clock, Charged: expires})
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*rig.Rig) string{
		"Redis":          func(r *rig.Rig) string { return r.Redis().URL },
		"Valkey":         func(r *rig.Rig) string { return r.Valkey().URL },
		"Redis 7.2.4":    func(r *rig.Rig) string { return r.OldRedis().URL },
		"sharding proxy": func(r *rig.Rig) string { return r.ShardingProxy().URL },
		"documented rights": func(r *rig.Rig) string {
			server := r.Redis()
			return "redis://" + server.AddUser(rig.AnyServer) + "@" + server.Addr
		},
		"Sentinel": func(r *rig.Rig) string { return r.Sentinel().URL },
		"Cluster":  func(r *rig.Rig) string { return r.Cluster(3).URL },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conform(t, start(rig.New(t)))
		})
	}
}

func newCharge(template throttle.Limit, rate string) throttle.Charge {
	return throttle.Charge{Limit: storetest.Limit(template, rate), Caller: storetest.NewCaller(), Cost: 1}
}

// fill takes so many times, each at a time of its own.
func fill(t *testing.T, store *Store, clock *storetest.Clock, charge throttle.Charge, times int, every time.Duration) {
	t.Helper()
	for i := range times {
		clock.Set(time.Duration(i) * every)
		storetest.Do(t, store, throttle.Take, charge)
	}
}

func TestATimestampTakesAtMostSixteenBytes(t *testing.T) {
	t.Parallel()
	server := rig.New(t).Redis()
	store, clock := openWithClock(t, server.URL)
	charge := newCharge(throttle.Limit{Scope: "user", By: "user"}, "1000/day")
	fill(t, store, clock, charge, 1000, time.Second)
	entries, bytes := server.Client.LLen(t.Context(), keyOf(&charge)).Val(), server.Client.MemoryUsage(t.Context(), keyOf(&charge), 0).Val()
	if entries != 1001 || bytes > 16*1000 {
		t.Errorf("1,000 timestamps are %d entries in %d bytes", entries, bytes)
	}
}

func TestACallerSeenOnceIsKeptForOnePeriod(t *testing.T) {
	t.Parallel()
	server := rig.New(t).Redis()
	store, clock := openWithClock(t, server.URL)
	charge := newCharge(throttle.Limit{}, "100/day")
	fill(t, store, clock, charge, 1, 0)
	expires := server.Client.PExpireTime(t.Context(), keyOf(&charge)).Val()
	if kept := expires - time.Duration(clock.Now())*time.Microsecond; kept != 24*time.Hour {
		t.Errorf("the count is kept for %v", kept)
	}
}

func TestALongListIsNeverScanned(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := r.Redis()
	store, clock := openWithClock(t, server.URL)
	charge := newCharge(throttle.Limit{}, "100_000/day")
	charge.Cost = 50
	fill(t, store, clock, charge, 2000, 10*time.Second)

	commands := func(at time.Duration, cost int64, wantPass bool) {
		clock.Set(at)
		storetest.Do(t, store, throttle.Peek, newCharge(throttle.Limit{}, "1/s")) // learns the clock
		r.Must(server.Client.ConfigResetStat(t.Context()).Err())
		charge.Cost = cost
		passed := storetest.Do(t, store, throttle.Take, charge)[0].Retry == 0
		count := server.Client.InfoMap(t.Context(), "stats").Item("Stats", "total_commands_processed")
		if passed != wantPass || len(count) != 2 {
			t.Errorf("a cost of %d at %v: passed %v, in %s commands; want %v, in tens", cost, at, passed, count, wantPass)
		}
	}
	commands(20_000*time.Second, 70_000, false)
	commands(24*time.Hour+19_900*time.Second, 1, true)
}

func TestABadRecordFailsOnlyItsOwnCheck(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := r.Redis()
	store, _ := openWithClock(t, server.URL)
	var clients sync.WaitGroup
	for i := range 60 {
		good := newCharge(throttle.Limit{}, "5/min")
		bad := newCharge(throttle.Limit{Scope: "damaged", Algorithm: throttle.Window + throttle.Algorithm(i%3)}, "5/hour")
		if i%2 == 0 {
			r.Must(server.Client.Set(t.Context(), keyOf(&bad), "junk", 0).Err())
		} else {
			r.Must(server.Client.RPush(t.Context(), keyOf(&bad), "junk").Err())
		}
		clients.Go(func() {
			failure := store.Do(throttle.Take, storetest.Deadline(), []throttle.Charge{good, bad})
			if !strings.Contains(fmt.Sprint(failure), "in scope damaged") {
				t.Errorf("the error names the wrong scope: %v", failure)
			}
			alone := []throttle.Charge{good}
			if err := store.Do(throttle.Take, storetest.Deadline(), alone); !errors.Is(failure, throttle.ErrBadRecord) || err != nil || alone[0].Remaining != 4 {
				t.Errorf("with the bad record: %v; without: %v, and %d left of 5", failure, err, alone[0].Remaining)
			}
		})
	}
	clients.Wait()
}

func TestTheScriptAndGoRefuseTheSameDamagedRecords(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := r.Redis()
	store, clock := openWithClock(t, server.URL)
	for _, algorithm := range []throttle.Algorithm{throttle.Allowance, throttle.Calendar} {
		for field := range 3 {
			for _, number := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), -1, 0, 0.5, 6, 1e13, 1e300} {
				charge := newCharge(throttle.Limit{Algorithm: algorithm}, "5/hour")
				numbers := []float64{float64(clock.Now()), 2, 5}
				numbers[field] = number
				record, _ := binary.Append(nil, binary.BigEndian, numbers)
				r.Must(server.Client.Set(t.Context(), keyOf(&charge), record, 0).Err())
				err := store.Do(throttle.Take, storetest.Deadline(), []throttle.Charge{charge})
				if charge.Limit.CanRead(record) != (err == nil) {
					t.Errorf("%s with %v as number %d: Go reads it: %v; the script says: %v", algorithm, number, field, charge.Limit.CanRead(record), err)
				}
			}
		}
	}
}

func TestKeysAndRecordsKeepTheirFormat(t *testing.T) {
	t.Parallel()
	server := rig.New(t).Redis()
	store, _ := openWithClock(t, server.URL)
	charge := throttle.Charge{Limit: storetest.Limit(throttle.Limit{Scope: "upload", By: "user", Shadow: true, FixedCost: 2}, "20/day"), Cost: 2}
	storetest.Do(t, store, throttle.Take, charge)
	const key = "extauthz:1:{AAAAAAAAAAAAAAAAAAAAAA}:upload:user:window86400:shadow:cost2"
	want := string(make([]byte, 12)) + "\x0e\xaf\xd5\x69\x17\xa0\x00\x00\x00\x00\x00\x02"
	if got := strings.Join(server.Client.LRange(t.Context(), key, 0, -1).Val(), ""); got != want {
		t.Errorf("%s holds %q, want %q", server.Keys(), got, want)
	}
}

func TestEachDocumentedRightIsUsed(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	server := r.Redis()
	conform(t, server.URL)
	used := server.Client.Info(t.Context(), "commandstats").Val()
	for _, rule := range r.DocumentedRights(rig.AnyServer) {
		if command, isCommand := strings.CutPrefix(rule, "+"); isCommand && !strings.Contains(used, "cmdstat_"+command+":") {
			t.Errorf("the docs ask for %s, which the store never uses", rule)
		}
	}
}
