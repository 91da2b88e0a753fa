package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"extauthz/internal/admin"
	"extauthz/test/rig"
)

const notRead = "has not read the overrides"

func replicaOn(r *rig.Rig, redis *rig.Redis, args ...string) *rig.Extauthz {
	r.Helper()
	return serve(r, strict, append([]string{"--store", redis.URL}, args...)...)
}

func awaitOverrides(want int, replicas ...*rig.Extauthz) {
	for _, replica := range replicas {
		replica.Await(fmt.Sprint(want, " overrides"), func() bool { return replica.Metric("extauthz_overrides") == float64(want) })
	}
}

func TestOverridesComeBackWhenANewReplicaWritesFirstToAnEmptyRedis(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	rows := quickOrLong(5000, 200_000)
	var file strings.Builder
	file.WriteString("user,rate\n")
	for i := range rows {
		fmt.Fprintf(&file, "u%d,%d/day\n", i, i+1)
	}
	first, second := replicaOn(r, redis), replicaOn(r, redis)
	operate(r, first, "override", "--file", r.File("rates.csv", file.String()))
	awaitOverrides(rows, first, second)

	// The replicas that hold the overrides are frozen, so that the new one is sure to write first.
	redis.Kill()
	first.Signal(syscall.SIGSTOP)
	second.Signal(syscall.SIGSTOP)
	newcomer := replicaOn(r, redis, "--overrides-wait", "1h")
	redis.Restart()
	newcomer.Await("the new replica to read the empty store", newcomer.Ready)
	operate(r, newcomer, "override", "user=mallory", "--rate", "0/s")
	awaitOverrides(1, newcomer)
	first.Signal(syscall.SIGCONT)
	second.Signal(syscall.SIGCONT)

	awaitOverrides(rows+1, first, second, newcomer, replicaOn(r, redis))
	contains(r, first.Log()+second.Log(), fmt.Sprintf(`writes them back","changes":%d`, rows))
	envoy := r.Envoy(newcomer.Addr)
	refused(r, envoy.User("mallory"), "/", 0)
	awaitStore(r, envoy, newcomer)
	passes(r, envoy.User("u4000"), "/", 4000, 4001)
}

func TestLaterChangesToOverridesHoldWhenRedisReturnsFromASnapshot(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	holder := replicaOn(r, redis)
	operate(r, holder, "override", "user=pardoned", "--rate", "0/s")
	operate(r, holder, "override", "user=alice", "--rate", "9/day")
	r.Must(redis.Client.Save(t.Context()).Err())
	operate(r, holder, "override", "user=pardoned", "--remove")
	operate(r, holder, "override", "user=mallory", "--rate", "0/s")

	// The holder is frozen, so that a new replica is sure to read the old state.
	holder.Signal(syscall.SIGSTOP)
	redis.Restart()
	newcomer := replicaOn(r, redis)
	contains(r, operate(r, newcomer, "override", "--list"), "user=pardoned")
	holder.Signal(syscall.SIGCONT)

	r.Await("the new block to come back", func() bool {
		return strings.Contains(operate(r, newcomer, "override", "--list"), "user=mallory")
	})
	envoy := r.Envoy(newcomer.Addr)
	refused(r, envoy.User("mallory"), "/", 0)
	passes(r, envoy.User("pardoned"), "/", 2, 3)
	for _, replica := range []*rig.Extauthz{holder, newcomer, replicaOn(r, redis)} {
		listed := operateJSON[admin.List](r, replica, "override", "--list").Overrides
		equal(r, "the overrides", fmt.Sprint(listed), "[{user=alice 9/day   } {user=mallory 0/s   }]")
	}
	contains(r, holder.Log(), `writes them back","changes":2`)
}

func TestAReplicaThatHasNotReadTheOverridesSaysSoAndIsUnreadyForAWhile(t *testing.T) {
	r := parallel(t)
	redis := r.Redis()
	holder := replicaOn(r, redis, "--overrides-wait", "1h")
	operate(r, holder, "override", "user=mallory", "--rate", "0/s")
	r.Must(redis.Client.Save(t.Context()).Err())
	redis.Kill()

	waiting := replicaOn(r, redis, "--overrides-wait", "1h")
	readiness := r.Client(waiting.MetricsAddr).Get("/readyz")
	equal(r, "the status of /readyz", readiness.Status, http.StatusServiceUnavailable)
	contains(r, readiness.Body, notRead)
	equal(r, "gRPC health", serving(t, r.GRPC(waiting.Addr)), true)
	contains(r, command(r, 1, "override", "--list", "--admin", waiting.AdminAddr), notRead)
	equal(r, "the status of the API's list", r.Client(waiting.AdminAddr).Get("/v1/overrides").Status, http.StatusServiceUnavailable)

	equal(r, "a replica that has read them is ready", holder.Ready(), true)
	contains(r, operate(r, holder, "override", "--list"), "user=mallory")

	brief := replicaOn(r, redis, "--overrides-wait", "200ms")
	brief.Await("the wait to end", brief.Ready)
	contains(r, command(r, 1, "override", "--list", "--admin", brief.AdminAddr), notRead)

	redis.Restart()
	waiting.Await("the overrides to be read", waiting.Ready)
	refused(r, r.Envoy(waiting.Addr).User("mallory"), "/", 0)
}
