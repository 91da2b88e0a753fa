package e2e

// What replicas pass while their store is away, and what the store learns afterwards.
// These tests have the default timeouts. They are not parallel, so that only the fault makes a check slow.

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"extauthz/internal/engine"
	"extauthz/test/load"
	"extauthz/test/rig"
)

// replicaSet is replicas on one store, which get their checks in turn.
type replicaSet struct {
	*rig.Rig
	replicas []*rig.Extauthz
	sent     int
}

func startAsShipped(r *rig.Rig, count int, rate, store string, args ...string) *replicaSet {
	r.Helper()
	policy := r.File("policy.yaml", "identity: {user: {header: x-user-id}}\ndefault: api\nscopes: {api: "+rate+"}")
	set := &replicaSet{Rig: r}
	for range count {
		set.replicas = append(set.replicas, r.ExtauthzAsShipped(append([]string{"--policy", policy, "--store", store}, args...)...))
	}
	set.awaitMetric("extauthz_store_up", 1)
	set.awaitMetric("extauthz_replicas", count)
	return set
}

func (s *replicaSet) awaitMetric(name string, want int) {
	s.Helper()
	for _, replica := range s.replicas {
		replica.Await(fmt.Sprint(name, " to be ", want), func() bool { return replica.Metric(name) == float64(want) })
	}
}

func checkOf(user string) load.Call {
	request := load.Small("api")
	request.Headers["x-user-id"] = user
	return load.Check(request)
}

// send spreads checks evenly over the replicas, and returns how many passed.
func (s *replicaSet) send(user string, checks int) (passed int) {
	s.Helper()
	for range checks {
		replica := s.replicas[s.sent%len(s.replicas)]
		s.sent++
		plan := load.Plan{Addr: replica.Addr, Call: checkOf(user), Count: 1, For: rig.Patience, Timeout: rig.Patience}
		result, err := load.Run(context.Background(), plan)
		s.Must(err)
		equal(s.Rig, "checks with a verdict", result.Allowed+result.Refused, 1)
		passed += result.Allowed
	}
	return passed
}

func (s *replicaSet) used(user string) int {
	s.Helper()
	return int(operateJSON[engine.Usage](s.Rig, s.replicas[0], "usage", "user="+user).Counts[0].Used)
}

// awaitWriteBack waits until no replica has anything left to write back, and checks that usage has it all, once.
func (s *replicaSet) awaitWriteBack(user string, want int) {
	s.Helper()
	s.awaitMetric("extauthz_store_up", 1)
	s.awaitMetric("extauthz_unwritten_counts", 0)
	equal(s.Rig, "passed after the outage", s.send(user, len(s.replicas)), 0)
	equal(s.Rig, "used by "+user, s.used(user), want)
}

func between(r *rig.Rig, what string, got, least, most int) int {
	r.Helper()
	if got < least || got > most {
		r.Fatalf("%s: got %d, want %d to %d", what, got, least, most)
	}
	return got
}

// outages starts a store, and gives its URL and the ways to take it away and bring it back.
var outages = map[string]func(r *rig.Rig) (url string, begin, end func()){
	"redis frozen": func(r *rig.Rig) (string, func(), func()) {
		server := r.Redis()
		return server.URL, func() { server.Signal(syscall.SIGSTOP) }, func() { server.Signal(syscall.SIGCONT) }
	},
	"memcached frozen": func(r *rig.Rig) (string, func(), func()) {
		server := r.Memcached()
		return server.URL, func() { server.Signal(syscall.SIGSTOP) }, func() { server.Signal(syscall.SIGCONT) }
	},
	"postgres down": func(r *rig.Rig) (string, func(), func()) {
		server := r.Postgres()
		return server.URL, server.Down, server.Restart
	},
	"postgres refusing to write": func(r *rig.Rig) (string, func(), func()) {
		url := r.Postgres().URL
		run := statement(r, url)
		const alter = "ALTER TABLE extauthz_records "
		return url, run(alter + "ADD CONSTRAINT refuse CHECK (false) NOT VALID"), run(alter + "DROP CONSTRAINT refuse")
	},
	"sqlite locked": func(r *rig.Rig) (string, func(), func()) {
		url := r.SQLite()
		run := statement(r, url)
		return url, run("BEGIN IMMEDIATE"), run("ROLLBACK")
	},
}

func TestReplicasSplitWhatWasLeftAndWriteItBack(t *testing.T) {
	for name, start := range outages {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			url, begin, end := start(r)
			set := startAsShipped(r, 4, "60/month", url, "--outage-share", "split")
			equal(r, "passed before the outage", set.send("spent", 60), 60)

			begin()
			more := between(r, "passed of a caller who had spent it", set.send("spent", 40), 0, 4)
			fresh := between(r, "passed of a new caller", set.send("new", 100), 55, 64)
			end()
			equal(r, "passed while the replicas find the store back", set.send("new", 200), 0)

			set.awaitWriteBack("spent", 60+more)
			set.awaitWriteBack("new", fresh)
			between(r, "times that the store went down", strings.Count(set.replicas[0].Log(), "the store is down"), 0, 2)
		})
	}
}

func TestAReplicaBesideItsProxyPassesAllThatWasLeft(t *testing.T) {
	r := rig.New(t)
	redis := r.Redis()
	set := startAsShipped(r, 2, "60/month", redis.URL)
	envoy := r.EnvoyWith(rig.EnvoyConfig{Limiters: []string{set.replicas[0].Addr}, ShippedTimeouts: true})
	alice := envoy.User("alice").KeepAlive()
	for left := 59; left >= 40; left-- {
		passes(r, alice, "/", left, 60)
	}

	redis.Signal(syscall.SIGSTOP)
	for left := 39; left >= 0; left-- {
		passes(r, alice, "/", left, 60)
	}
	refused(r, alice, "/", 60)
	redis.Signal(syscall.SIGCONT)

	set.awaitWriteBack("alice", 60)
	noCheckFailed(r, envoy)
}

func TestAStoreThatFailsAgainDuringTheWriteBackGetsEverythingOnce(t *testing.T) {
	r := rig.New(t)
	redis, proxy := r.Redis(), r.Proxy()
	proxy.Point(redis.Addr)
	set := startAsShipped(r, 4, "60/month", "redis://"+proxy.Addr, "--outage-share", "split")
	redis.Signal(syscall.SIGSTOP)
	passed := set.send("alice", 30)
	set.awaitMetric("extauthz_store_up", 0)

	writeBackSent, thaw := proxy.FreezeAt("api:user")
	defer thaw()
	redis.Signal(syscall.SIGCONT)
	<-writeBackSent
	set.awaitMetric("extauthz_store_up", 0)
	passed += set.send("alice", 70)
	thaw()

	set.awaitWriteBack("alice", between(r, "passed in both outages", passed, 55, 64))
}

func TestAWriteBackWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	r := rig.New(t)
	redis, proxy := r.Redis(), r.Proxy()
	proxy.Point(redis.Addr)
	set := startAsShipped(r, 1, "60/month", "redis://"+proxy.Addr)
	redis.Signal(syscall.SIGSTOP)
	set.awaitMetric("extauthz_store_up", 0)
	equal(r, "passed", set.send("alice", 70), 60)

	proxy.DropRepliesTo("api:user")
	redis.Signal(syscall.SIGCONT)
	r.Await("the write-back", func() bool { return len(redis.Keys()) > 0 })
	proxy.DropRepliesTo("")

	set.awaitWriteBack("alice", 60)
}

func TestAReplicaThatStopsInAnOutageSaysWhatIsLost(t *testing.T) {
	r := rig.New(t)
	redis := r.Redis()
	set := startAsShipped(r, 1, "60/month", redis.URL)
	redis.Kill()
	set.awaitMetric("extauthz_store_up", 0)
	set.send("alice", 3)
	set.awaitMetric("extauthz_unwritten_counts", 1)

	set.replicas[0].Signal(syscall.SIGTERM)
	equal(r, "exit code", set.replicas[0].Wait(), 0)
	contains(r, set.replicas[0].Log(), "it will not learn what these counts passed")
}

func TestAReplicaThatStopsOrDiesLeavesTheFleet(t *testing.T) {
	r := rig.New(t)
	set := startAsShipped(r, 3, "60/month", r.Redis().URL)
	set.replicas[2].Signal(syscall.SIGTERM)
	set.replicas[1].Kill()
	set.replicas = set.replicas[:1]
	set.awaitMetric("extauthz_replicas", 1)
}

func TestAHealthyRedisDegradesNoCheck(t *testing.T) {
	for name, c := range map[string]struct {
		distance        time.Duration
		conns, inFlight int
		n               int
	}{
		"60 ms away":       {distance: 60 * time.Millisecond, conns: 4, inFlight: 100, n: 2000},
		"12,000 in flight": {conns: 12, inFlight: 1000, n: 20_000},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			address := r.Redis().Addr
			if c.distance > 0 {
				proxy := r.Proxy()
				proxy.Point(address)
				proxy.SetDistance(c.distance)
				address = proxy.Addr
			}
			limiter := startAsShipped(r, 1, fmt.Sprint(c.n, "/day"), "redis://"+address).replicas[0]

			result, err := load.Run(t.Context(), load.Plan{
				Addr: limiter.Addr, Call: checkOf("alice"), Conns: c.conns, InFlight: c.inFlight,
				Count: 3 * c.n, For: rig.Patience, Timeout: rig.Patience,
			})
			r.Must(err)

			equal(r, "passed and refused", fmt.Sprint(result.Allowed, result.Refused), fmt.Sprint(c.n, 2*c.n))
			equal(r, "degraded", limiter.Metric(checksTotal, "verdict=degraded"), 0)
		})
	}
}

func TestAFullRedisLetsAnOperatorLookBlockAndReset(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	limiter := serve(r, "default: api\nscopes: {api: 3/hour}", "--store", redis.URL)
	envoy := r.Envoy(limiter.Addr)
	passes(r, envoy.User("alice"), "/", 2, 3)
	redis.Do("config", "set", "maxmemory", "1")
	limiter.AwaitLog("the store is down")

	equal(r, "used", operateJSON[engine.Usage](r, limiter, "usage", "user=alice").Counts[0].Used, 1)
	contains(r, operate(r, limiter, "reset", "user=alice"), "user=alice in api")
	equal(r, "counts after the reset", len(redis.Keys()), 0)
	operate(r, limiter, "override", "user=mallory", "--rate", "0/s")
	statuses(r, envoy.User("mallory"), get, "/", 429)
	contains(r, operate(r, limiter, "override", "--list"), "user=mallory")
	operate(r, limiter, "override", "user=mallory", "--remove")
	equal(r, "store_up", limiter.Metric("extauthz_store_up"), 0)
}

func TestUsageShowsACountAboveItsLimit(t *testing.T) {
	r := parallel(t)
	limiter := serve(r, "default: api\nscopes: {api: 5/hour}", "--store", r.Redis().URL)
	exhaust(r, r.Envoy(limiter.Addr).User("alice"), "/", 5)
	operate(r, limiter, "override", "user=alice", "--rate", "2/hour", "--scope", "api")
	count := operateJSON[engine.Usage](r, limiter, "usage", "user=alice").Counts[0]
	equal(r, "used and left", fmt.Sprint(count.Used, count.Remaining), "5 0")
}
