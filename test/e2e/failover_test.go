package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"extauthz/test/rig"
)

// survives checks that a count made before a failover is there after it, with no restart.
func survives(r *rig.Rig, store string, primary, replica *rig.Redis, failOver func()) {
	r.Helper()
	// Long enough for a busy machine, and short enough to give up on a frozen primary.
	limiter := serve(r, strict, "--store", store, "--store-timeout", "2s")
	envoy := r.Envoy(limiter.Addr)
	var user rig.Client
	r.Await("a user whose count is on the primary", func() bool {
		user = envoy.User(rand.Text())
		passes(r, user, "/", 2, 3)
		return len(primary.Keys()) > 0
	})
	r.Await("the count to reach the replica", func() bool { return len(replica.Keys()) > 0 })

	failOver()

	equal(r, "left after the failover", number(r, untilDecided(r, user), "X-Rate-Limit-Remaining"), 1)
	equal(r, "entries on the new primary", replica.Do("llen", replica.Keys()[0]).Val(), any(int64(3)))
	limiter.Await("the store to count as up", func() bool { return limiter.Metric("extauthz_store_up") == 1 })
	noCheckFailed(r, envoy)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]os.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			s := r.Sentinel()
			survives(r, s.URL, s.Primary, s.Replica, func() {
				s.Primary.Signal(signal)
				s.Replica.AwaitReply("role:master", "info", "replication")
			})
		})
	}
}

// A host that goes silent takes a Sentinel along with the primary.
func TestSentinelFailoverWhenTheSentinelInUseFreezesToo(t *testing.T) {
	r := parallel(t)
	s := r.Sentinel()
	survives(r, s.URL, s.Primary, s.Replica, func() {
		var inUse int
		r.Await("a Sentinel to be in use", func() bool {
			inUse = slices.IndexFunc(s.Sentinels, func(sentinel *rig.Redis) bool {
				return strings.Contains(fmt.Sprint(sentinel.Do("client", "list", "type", "pubsub").Val()), "addr=")
			})
			return inUse >= 0
		})
		s.Sentinels[inUse].Signal(syscall.SIGSTOP)
		s.Primary.Signal(syscall.SIGSTOP)
		s.Replica.AwaitReply("role:master", "info", "replication")
	})
}

func TestADemotedPrimaryThatKeepsItsSocketsOpenIsLeft(t *testing.T) {
	r := parallel(t)
	primary, replica := r.Replicated()
	address := r.Proxy()
	address.Point(primary.Addr)
	survives(r, "redis://"+address.Addr, primary, replica, func() {
		replica.Do("replicaof", "no", "one")
		primary.Do("replicaof", "127.0.0.1", replica.Port())
		address.Point(replica.Addr)
	})
}

func TestClusterFailoverFromAFrozenPrimary(t *testing.T) {
	r := parallel(t)
	quickly := []string{"--cluster-node-timeout", "2000", "--cluster-replica-validity-factor", "0"}
	cluster := r.Cluster(3, quickly...)
	replica := cluster.AddReplica(cluster.Shards[0], quickly...)
	survives(r, cluster.URL, cluster.Shards[0], replica, func() {
		cluster.Shards[0].Signal(syscall.SIGSTOP)
		replica.AwaitReply("role:master", "info", "replication")
	})
}

func TestAFrozenShardLeavesTheOthersExact(t *testing.T) {
	r := rig.New(t)
	cluster := r.Cluster(3)
	envoy, limiter := underFault(r, strict, cluster.URL)
	frozen := cluster.Shards[1]
	var stranded, spared []rig.Client
	r.Await("users on every shard", func() bool {
		user, before := envoy.User(rand.Text()), len(frozen.Keys())
		if status := user.Get("/").Status; status == ok && len(frozen.Keys()) > before {
			stranded = append(stranded, user)
		} else if status == ok {
			spared = append(spared, user)
		}
		return len(stranded) > 0 && len(spared) > 8 && len(cluster.Shards[0].Keys())*len(cluster.Shards[2].Keys()) > 0
	})

	frozen.Signal(syscall.SIGSTOP)
	exact := 0
	result := steadyLoad(t, limiter, quickOrLong(2500*time.Millisecond, time.Minute), func() {
		statuses(r, stranded[0], get, "/", unavailable)
		if len(spared) > 0 {
			got := []int{spared[0].Get("/").Status, spared[0].Get("/").Status, spared[0].Get("/").Status}
			// A machine that stalls for the whole timeout gives a 503 too, which proves nothing either way.
			if spared = spared[1:]; !slices.Contains(got, unavailable) {
				equal(r, "a user on another shard", fmt.Sprint(got), "[200 200 429]")
				exact++
			}
		}
	})
	if share := float64(result.Rejected) / float64(result.Calls()); share < 0.2 || share > 0.6 || exact < 3 {
		t.Errorf("%d users on other shards were served; a third of the load should have got 503: %v", exact, result)
	}

	frozen.Signal(syscall.SIGCONT)
	equal(r, "left for a user who only got 503", number(r, untilDecided(r, stranded[0]), "X-Rate-Limit-Remaining"), 1)
	noCheckFailed(r, envoy)
}

func TestASlotMovesDuringTrafficAndCountsStayExact(t *testing.T) {
	r := parallel(t)
	cluster := r.Cluster(3)
	limiter := serve(r, "on_store_error: deny\ndefault: api\nscopes: {api: [100/hour, 500/day], contact: [100/hour, 500/day]}", "--store", cluster.URL)
	user := r.Envoy(limiter.Addr).User("a{b}c{}")
	passes(r, user, "/", 99, 100)
	from, to := cluster.Shards[0], cluster.Shards[1]
	for i := 1; len(from.Keys()) == 0; i++ {
		from, to = cluster.Shards[i], cluster.Shards[0]
	}
	keys := from.Keys()
	slot, _ := from.Do("cluster", "keyslot", keys[0]).Int()
	setSlot := func(node *rig.Redis, state, id string) func() {
		return func() { node.Do("cluster", "setslot", strconv.Itoa(slot), state, id) }
	}
	move := func(key string) func() {
		return func() { from.Do("migrate", "127.0.0.1", to.Port(), key, "0", "60000") }
	}

	for i, step := range []func(){
		setSlot(to, "importing", from.ID()), setSlot(from, "migrating", to.ID()),
		move(keys[0]), move(keys[1]), setSlot(to, "node", to.ID()), setSlot(from, "node", to.ID()),
	} {
		step()
		for _, reply := range flood(r, user, 5, 2) {
			equal(r, "status during the move", reply.Status, ok)
		}
		passes(r, user, "/", 99-11*(i+1), 100)
		if i > 0 { // keys that are first made while the slot moves
			passes(r, user, "/contact", 100-i, 100)
		}
	}
	equal(r, "degraded checks", limiter.Metric(checksTotal, "verdict=degraded"), 0)
}

func TestOnAClusterAFlooderDoesNotHoldRoomThatOthersNeed(t *testing.T) {
	r := parallel(t)
	cluster := r.Cluster(3)
	const policy = "default: api\nscopes: {api: [{rate: 100/hour, by: all}, 1/hour]}"
	envoy := r.Envoy(serve(r, policy, "--store", cluster.URL).Addr, serve(r, policy, "--store", cluster.URL).Addr)

	flooded := make(chan []rig.Reply)
	flooder := envoy.User("flooder")
	go func() { flooded <- flood(r, flooder, 20, 250) }()
	var replies []rig.Reply
	for i := range 99 {
		replies = append(replies, envoy.User("user"+strconv.Itoa(i)).Get("/"))
	}

	passed := 0
	for _, reply := range append(replies, <-flooded...) {
		if reply.Status == ok {
			passed++
		}
	}
	equal(r, "requests that passed", passed, 100)
	refused(r, envoy.User("late"), "/", 100)
	for _, shard := range cluster.Shards {
		equal(r, "a shard has its share of the callers", len(shard.Keys()) > 10, true)
	}
}
