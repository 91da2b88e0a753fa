package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"extauthz/test/load"
	"extauthz/test/rig"
)

// strict never counts locally, so whatever passes was counted by the store.
const strict = "on_store_error: deny\ndefault: api\nscopes: {api: 3/hour}"

// underFault starts extauthz and Envoy with the timeouts that users get. Tests
// that call it are not parallel, so that only the fault makes a check slow.
func underFault(r *rig.Rig, policy, store string) (*rig.Envoy, *rig.Extauthz) {
	r.Helper()
	limiter := serve(r, policy, "--store", store, "--store-timeout", "100ms")
	envoy := r.EnvoyWith(rig.EnvoyConfig{Limiters: []string{limiter.Addr}, ShippedTimeouts: true})
	return envoy, limiter
}

// steadyLoad sends checks straight to a replica at a fixed rate, while during runs again and again.
func steadyLoad(t *testing.T, limiter *rig.Extauthz, lasting time.Duration, during func()) load.Result {
	t.Helper()
	var result load.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = load.Run(t.Context(), load.Plan{
			Addr: limiter.Addr, Call: load.Check(load.Browser("api")), Callers: load.Uniform(1000),
			InFlight: 1000, Rate: 500, For: lasting, Timeout: rig.Patience,
		})
		done <- err
	}()
	for {
		select {
		case err := <-done:
			if err != nil || result.Failed > 0 {
				t.Fatalf("the load ended with %v: %v", err, result)
			}
			return result
		case <-time.After(20 * time.Millisecond):
			during()
		}
	}
}

func TestAFrozenRedisFailsNoCheckAndChargesNothingLater(t *testing.T) {
	r := rig.New(t)
	redis := r.Redis()
	envoy, limiter := underFault(r, strict, redis.URL)
	alice := envoy.User("alice").KeepAlive()
	awaitStore(r, envoy, limiter)

	redis.Signal(syscall.SIGSTOP)
	refusedForNow := func() {
		reply := alice.Get("/")
		equal(r, "status and Retry-After", fmt.Sprint(reply.Status, " ", header(reply, "Retry-After")), "503 1")
	}
	refusedForNow() // this one is written to Redis's socket
	steadyLoad(t, limiter, 2500*time.Millisecond, refusedForNow)
	heapGoal := limiter.Metric("go_memstats_next_gc_bytes")
	steadyLoad(t, limiter, quickOrLong(time.Second, time.Minute), refusedForNow)
	if grown := limiter.Metric("go_memstats_next_gc_bytes") - heapGoal; grown > 64e6 || limiter.Metric("go_goroutines") > 1000 {
		t.Errorf("the heap's goal grew by %.0f bytes, and there are %.0f goroutines", grown, limiter.Metric("go_goroutines"))
	}
	limiter.AwaitLog("the store is down")
	equal(r, "store_up", limiter.Metric("extauthz_store_up"), 0)

	redis.Signal(syscall.SIGCONT)
	limiter.AwaitLog("the store is back")
	equal(r, "left after only 503s", number(r, untilDecided(r, alice), "X-Rate-Limit-Remaining"), 2)
	contains(r, limiter.Log(), "raise --store-timeout")
	equal(r, "log lines", fmt.Sprint(strings.Count(limiter.Log(), "is down"), strings.Count(limiter.Log(), "is back")), "1 1")
	noCheckFailed(r, envoy)
}

func TestEachLimitChoosesWhatAnOutageMeans(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	envoy, limiter := behind(r, redis.URL, `
identity: {user: {claim: sub}}
on_store_error: allow
default: open
scopes: {open: 1/hour, upload: {rate: 2/hour, on_store_error: local}, contact: {rate: 9/hour, on_store_error: deny}}`)
	exhaust(r, envoy.User("flooder"), "/", 1)

	redis.Kill()

	unlimited(r, envoy.User("alice"), "/")
	unlimited(r, envoy.User("alice"), "/")
	exhaust(r, envoy.User("alice"), "/upload", 2)
	statuses(r, envoy.User("alice"), get, "/contact", unavailable)
	degraded := limiter.Metric(checksTotal, "verdict=degraded")
	r.Await("a refusal that is no longer fresh", func() bool {
		refused(r, envoy.User("flooder"), "/", 1)
		return limiter.Metric(checksTotal, "verdict=degraded") > degraded
	})
}

func TestARedisOutOfMemoryFollowsOnStoreError(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	limiter := serve(r, strict, "--store", redis.URL)
	alice := r.Envoy(limiter.Addr).User("alice")
	passes(r, alice, "/", 2, 3)

	redis.Do("config", "set", "maxmemory", "1")
	statuses(r, alice, get, "/", unavailable, unavailable)
	limiter.AwaitLog("OOM")
	contains(r, limiter.Log(), "raise its maxmemory")

	redis.Do("config", "set", "maxmemory", "0")
	limiter.AwaitLog("the store is back")
	passes(r, alice, "/", 1, 3)
}

func TestACorruptKeyHurtsOnlyItsOwnCaller(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	limiter := serve(r, strict, "--store", redis.URL)
	envoy := r.Envoy(limiter.Addr)
	passes(r, envoy.User("alice"), "/", 2, 3)

	redis.Do("set", redis.Keys()[0], "junk")

	statuses(r, envoy.User("alice"), get, "/", unavailable, unavailable, unavailable)
	exhaust(r, envoy.User("bob"), "/", 3)
	equal(r, "bad records", limiter.Metric(signsTotal, "sign=bad_record"), 3)
	equal(r, "store_up", limiter.Metric("extauthz_store_up"), 1)

	contains(r, operate(r, limiter, "reset", "user=alice"), "user=alice in api")
	passes(r, envoy.User("alice"), "/", 2, 3)
}

func TestADroppedReplyChargesOnceAtMost(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*rig.Rig, *rig.Proxy) (*rig.Redis, string){
		"one server": func(r *rig.Rig, _ *rig.Proxy) (*rig.Redis, string) { return r.Redis(), "redis://" },
		"cluster": func(r *rig.Rig, proxy *rig.Proxy) (*rig.Redis, string) {
			_, port, _ := strings.Cut(proxy.Addr, ":")
			return r.Cluster(1, "--cluster-announce-port", port).Shards[0], "redis+cluster://"
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			proxy := r.Proxy()
			redis, scheme := start(r, proxy)
			proxy.Point(redis.Addr)
			limiter := serve(r, "on_store_error: deny\ndefault: api\nscopes: {api: 1000/hour}", "--store", scheme+proxy.Addr)
			alice := r.Envoy(limiter.Addr).User("alice")
			passes(r, alice, "/", 999, 1000)

			proxy.DropRepliesTo("api:user")
			statuses(r, alice, get, "/", unavailable)
			proxy.DropRepliesTo("")

			equal(r, "left after three requests", number(r, untilDecided(r, alice), "X-Rate-Limit-Remaining"), 997)
		})
	}
}

func TestOneOffCallersDoNotGrowAMemoryStoreOrFreeAnyone(t *testing.T) {
	r := parallel(t)
	bound, callers := quickOrLong(1e6, 16e6), quickOrLong(20_000, 1_000_000)
	limiter := serve(r, "default: api\nscopes: {api: 3/hour}", "--store", fmt.Sprintf("memory:?max_bytes=%.0f", bound))
	alice := r.Envoy(limiter.Addr).User("alice")
	statuses(r, alice, get, "/", ok, ok, ok)

	result, err := load.Run(t.Context(), load.Plan{
		Addr: limiter.Addr, Call: load.Check(load.Small("api")), Callers: load.InTurn(callers),
		InFlight: 64, Count: callers, For: 20 * time.Minute, Timeout: rig.Patience,
	})
	r.Must(err)

	equal(r, "newcomers allowed", result.Allowed, callers)
	refused(r, alice, "/", 3)
	equal(r, "records were evicted", limiter.Metric(signsTotal, "sign=memory_evicts") > float64(callers)/2, true)
	// The collector's goal is twice the live heap, of which 40 MiB are its ballast and a table, both untouched.
	if live := limiter.Metric("go_memstats_next_gc_bytes")/2 - 40<<20; live > bound+16e6 {
		t.Errorf("%.0f bytes are live, for a bound of %.0f", live, bound)
	}
}

func TestARollingUpdateUnderLoadFailsNoRequest(t *testing.T) {
	r := parallel(t)
	const policy = "default: api\nscopes: {api: 1_000_000/hour}"
	args := []string{"--store", r.Redis().URL, "--drain-delay", "5s"} // the default off loopback
	leaving, staying := serve(r, policy, args...), serve(r, policy, args...)
	envoy := r.Envoy(leaving.Addr, staying.Addr)
	alice, sent := envoy.User("alice"), 0
	wave := func() {
		for _, reply := range flood(r, alice, 8, 10) {
			equal(r, "status", reply.Status, ok)
			sent++
		}
	}
	wave()

	leaving.Signal(syscall.SIGTERM)
	leaving.Await("readiness to drop", func() bool { return !leaving.Ready() })
	r.Await("the replica to stop", func() bool {
		wave()
		return !leaving.Running()
	})
	wave()

	equal(r, "exit code", leaving.Wait(), 0)
	passes(r, alice, "/", 1_000_000-sent-1, 1_000_000)
	noCheckFailed(r, envoy)
}
