package e2e

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"extauthz/test/rig"
)

func TestThreeReplicasOnOneRedisPassExactlyTheLimit(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	var replicas []*rig.Extauthz
	var addrs []string
	for range 3 {
		replica := serve(r, "default: [user]\nscopes: {user: 100/hour}", "--store", redis.URL)
		replicas, addrs = append(replicas, replica), append(addrs, replica.Addr)
	}
	envoy := r.Envoy(addrs...)

	floodPassesExactly100(r, envoy)

	for i, replica := range replicas {
		if replica.Metric(checksTotal) == 0 {
			t.Errorf("replica %d got no check", i)
		}
		equal(r, "degraded checks", replica.Metric(checksTotal, "verdict=degraded"), 0)
	}
}

func TestOneReplicaPassesExactlyTheLimit(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		floodPassesExactly100(r, r.Envoy(serve(r, "default: [user]\nscopes: {user: 100/hour}", "--store", store).Addr))
	})
}

// floodPassesExactly100 has one user send 1,000 requests over 50 connections. A soak repeats
// that with more users.
func floodPassesExactly100(r *rig.Rig, envoy *rig.Envoy) {
	r.Helper()
	users := 1
	if rig.Soak() {
		users = 100
	}
	for user := range users {
		var remaining []int
		for _, reply := range flood(r, envoy.User(strconv.Itoa(user)), 50, 20) {
			if reply.Status == http.StatusOK {
				remaining = append(remaining, number(r, reply, "X-Rate-Limit-Remaining"))
			} else {
				equal(r, "status", reply.Status, http.StatusTooManyRequests)
			}
		}
		equal(r, "requests that passed", len(remaining), 100)
		slices.Sort(remaining)
		for want, got := range remaining {
			if got != want {
				r.Fatalf("Remaining was not 0 to 99 once each: %v", remaining)
			}
		}
	}
	equal(r, "requests that reached the app", envoy.App.Greetings(), 100*users)
	noCheckFailed(r, envoy)
}

func TestARefusedRequestIsChargedToNoLimit(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		envoy := r.Envoy(serve(r, `
default: [user, everyone]
scopes:
  user: 3/hour
  everyone: {rate: 5/hour, by: all}
`, "--store", store).Addr)
		alice, bob := envoy.User("alice"), envoy.User("bob")

		exhaust(r, alice, "/", 3)
		for range 5 {
			refused(r, alice, "/", 3)
		}
		passes(r, bob, "/", 1, 5)
		passes(r, bob, "/", 0, 5)
		refused(r, bob, "/", 5)
	})
}

func TestCountsInRedisOutliveAReplica(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	first := r.Extauthz("--rate", "3/hour", "--store", redis.URL)
	passes(r, r.Envoy(first.Addr).Client(), "/", 2, 3)

	first.Kill()
	second := r.Extauthz("--rate", "3/hour", "--store", redis.URL)

	passes(r, r.Envoy(second.Addr).Client(), "/", 1, 3)
}

func TestStorePrefixesKeepCountsApart(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()

	for _, prefix := range []string{"staging", "production"} {
		limiter := r.Extauthz("--rate", "1/hour", "--store", redis.URL, "--store-prefix", prefix)
		exhaust(r, r.Envoy(limiter.Addr).Client(), "/", 1)
	}

	contains(r, strings.Join(redis.Keys(), "\n"), "staging:", "production:")
}
