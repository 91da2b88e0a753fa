package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"extauthz/test/load"
	"extauthz/test/rig"
)

// These tests run deploy/envoy.yaml with its own timeouts. They are not
// parallel, so that only their own load makes a check slow.

const failedOpen = "http.public.ext_authz.failure_mode_allowed"

func asShipped(r *rig.Rig, limiters ...string) *rig.Envoy {
	r.Helper()
	return r.EnvoyWith(rig.EnvoyConfig{Limiters: limiters, ShippedTimeouts: true})
}

// shippedReplica has deploy/policy.yaml, whose /upload is 20/day.
func shippedReplica(r *rig.Rig, redis *rig.Redis, args ...string) *rig.Extauthz {
	r.Helper()
	return r.Extauthz(append([]string{"--policy", r.Path("deploy/policy.yaml"), "--store", redis.URL}, args...)...)
}

// uploads has one anonymous client upload for so long, and runs meanwhile beside that.
func uploads(t *testing.T, envoy *rig.Envoy, plan load.Plan, meanwhile func()) load.Result {
	t.Helper()
	plan.Addr, plan.Call, plan.Timeout = envoy.Addr, load.Get(load.Anonymous("/upload")), 5*rig.Patience
	var result load.Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = load.Run(t.Context(), plan)
		done <- err
	}()
	meanwhile()
	if err := <-done; err != nil || result.Failed+result.Rejected > 0 {
		t.Fatalf("the load ended with %v: %v", err, result)
	}
	return result
}

func only20Passed(r *rig.Rig, envoy *rig.Envoy) {
	r.Helper()
	equal(r, "requests that failed open", envoy.Stat(failedOpen), 0)
	equal(r, "requests that reached the app", envoy.App.Greetings(), 20)
}

func TestOneClientsFloodDoesNotSwitchItsLimitOff(t *testing.T) {
	plans := quickOrLong(
		[]load.Plan{{Conns: 10, InFlight: 1000, For: 2 * time.Second}},
		[]load.Plan{{Conns: 10, InFlight: 1000, For: time.Minute}, {Conns: 100, InFlight: 1000, For: 5 * time.Second}, {Conns: 8000, InFlight: 5, For: 5 * time.Second}})
	for _, plan := range plans {
		t.Run(fmt.Sprint(plan.Conns, " connections"), func(t *testing.T) {
			r := rig.New(t)
			envoy := asShipped(r, shippedReplica(r, r.Redis(), "--max-connection-age", "500ms").Addr)

			result := uploads(t, envoy, plan, func() {})

			equal(r, "every stream was used", result.Calls() >= plan.Conns*plan.InFlight, true)
			only20Passed(r, envoy)
		})
	}
}

func TestCancellingRequestsBreaksNoConnectionToAReplica(t *testing.T) {
	r := rig.New(t)
	envoy := asShipped(r, shippedReplica(r, r.Redis()).Addr)

	uploads(t, envoy, load.Plan{Conns: 2, InFlight: 100, For: time.Second}, func() {
		r.Must(load.Cancel(t.Context(), envoy.Addr, load.Get(load.Anonymous("/upload")), 20, 1000))
	})

	equal(r, "requests that failed open", envoy.Stat(failedOpen), 0)
	equal(r, "connections that Envoy closed", envoy.Stat("cluster.extauthz.upstream_cx_destroy_local"), 0)
}

func TestLosingOneOfTwoReplicasFailsNothingOpen(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"stopped": syscall.SIGTERM, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			redis := r.Redis()
			leaving, staying := shippedReplica(r, redis), shippedReplica(r, redis)
			envoy := asShipped(r, leaving.Addr, staying.Addr)

			uploads(t, envoy, load.Plan{Conns: 4, InFlight: 25, For: 2 * time.Second}, func() {
				leaving.Await("the flood to be refused", func() bool { return leaving.Metric(checksTotal, "verdict=refused") > 100 })
				leaving.Signal(signal)
			})

			leaving.Wait()
			statuses(r, envoy.Client(), get, "/upload", tooMany, tooMany)
			only20Passed(r, envoy)
		})
	}
}

func TestAFrozenLoneReplicaIsWaitedForOnlyUntilEnvoyGivesItUp(t *testing.T) {
	r := parallel(t)
	limiter := r.Extauthz("--rate", "1/hour")
	envoy := asShipped(r, limiter.Addr)
	client := envoy.Client().KeepAlive()
	exhaust(r, client, "/", 1)

	limiter.Signal(syscall.SIGSTOP)
	unlimited(r, client, "/")

	equal(r, "healthy replicas after one wait", envoy.Stat("cluster.extauthz.membership_healthy"), 0)
	sent := envoy.Stat("cluster.extauthz.upstream_rq_total")
	for range 10 {
		unlimited(r, envoy.Client(), "/")
	}
	equal(r, "further checks that were sent, and so waited", envoy.Stat("cluster.extauthz.upstream_rq_total")-sent, 0)

	limiter.Signal(syscall.SIGCONT)
	r.Await("limiting to resume", func() bool { return client.Get("/").Status == tooMany })
}

func TestACheckThatIsTooLargeIsRefused(t *testing.T) {
	r := parallel(t)
	envoy, limiter := behind(r, "memory:", "default: api\nscopes: {api: 2/min}", func(y *rig.YAML) {
		y.Add(rig.EnvoyExtAuthz, "{with_request_body: {max_request_bytes: 30000000}}")
	})

	call(r, envoy.Client(), post, "/", strings.Repeat("x", 17<<20), http.StatusRequestEntityTooLarge)
	call(r, envoy.Client(), post, "/", strings.Repeat("x", 5<<20), ok)

	equal(r, "checks that were too large", limiter.Metric(signsTotal, "sign=check_too_large"), 1)
	contains(r, limiter.Log(), "with_request_body")
	noCheckFailed(r, envoy)
}

func TestACostAboveTheLargestIsRefused(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		envoy, _ := behind(r, store, "default: api\nscopes: {api: 1_000_000_000_000/min}",
			route("/number", "cost: 1000000000001"), route("/text", `cost: "1e30"`), route("/largest", "cost: 1000000000000"))

		statuses(r, envoy.Client(), get, "/number", tooMany)
		statuses(r, envoy.Client(), get, "/text", tooMany)
		statuses(r, envoy.Client(), get, "/largest", ok)
	})
}

func TestConnectionsAgeSoThatChecksSpreadBehindOneAddress(t *testing.T) {
	r := parallel(t)
	first, second := r.Extauthz("--rate", "1000/s", "--max-connection-age", "200ms"), r.Extauthz("--rate", "1000/s")
	service := r.Proxy()
	service.Point(first.Addr)
	envoy := r.Envoy(service.Addr)
	client := envoy.Client().KeepAlive()
	statuses(r, client, get, "/", ok)

	service.Point(second.Addr)

	r.Await("a check to reach the other replica", func() bool {
		client.Get("/")
		return second.Metric(checksTotal) > 0
	})
	noCheckFailed(r, envoy)
}
