package rig

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Do runs a command, and fails the test on an error.
func (s *Redis) Do(words ...string) *redis.Cmd {
	s.rig.Helper()
	cmd := s.try(words)
	s.rig.Must(cmd.Err())
	return cmd
}

func (s *Redis) try(words []string) *redis.Cmd {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	return s.Client.Do(context.Background(), args...)
}

// AwaitReply waits until the reply to a command has text in it. It outlasts
// errors, since Sentinel hangs up on the clients of a server that it promotes.
func (s *Redis) AwaitReply(text string, command ...string) {
	s.rig.Helper()
	s.Await(fmt.Sprint(command, " to say ", text), func() bool { return strings.Contains(fmt.Sprint(s.try(command).Val()), text) })
}

// Port is the port of Addr.
func (s *Redis) Port() string {
	_, port, _ := net.SplitHostPort(s.Addr)
	return port
}

// syncAtOnce spares the 5 s that a primary would wait for further replicas.
var syncAtOnce = []string{"--repl-diskless-sync-delay", "0"}

// Replicated starts a primary, and a replica that has caught up with it.
func (r *Rig) Replicated() (primary, replica *Redis) {
	r.Helper()
	primary = r.Redis(syncAtOnce...)
	replica = r.Redis(append([]string{"--replicaof", "127.0.0.1", primary.Port()}, syncAtOnce...)...)
	replica.AwaitReply("master_link_status:up", "info", "replication")
	return primary, replica
}

// Sentinel is a primary and its replica, watched by three Sentinels.
type Sentinel struct {
	Primary, Replica *Redis
	Sentinels        []*Redis
	URL              string // logs in with the documented rights
}

// Sentinel starts them, and waits until they could fail over.
func (r *Rig) Sentinel() *Sentinel {
	r.Helper()
	s := new(Sentinel)
	s.Primary, s.Replica = r.Replicated()
	var addrs []string
	for range 3 {
		config := r.File("sentinel.conf", "sentinel monitor main 127.0.0.1 "+s.Primary.Port()+" 2\n"+
			"sentinel down-after-milliseconds main 2000\nsentinel failover-timeout main 4000\n")
		sentinel := r.redis("redis-server", "+monitor", []string{config, "--sentinel"})
		s.Sentinels, addrs = append(s.Sentinels, sentinel), append(addrs, sentinel.Addr)
	}
	for _, sentinel := range s.Sentinels {
		sentinel.AwaitReply("sentinels=3", "info", "sentinel")
		sentinel.AwaitReply("master-link-status:ok", "sentinel", "replicas", "main")
	}
	s.Primary.AddUser(AnyServer, EvictionReport)
	s.Replica.AddUser(AnyServer, EvictionReport)
	for _, sentinel := range s.Sentinels {
		sentinel.AddUser("The Sentinels themselves")
	}
	s.URL = "redis+sentinel://" + login + "@" + strings.Join(addrs, ",") + "?master_name=main"
	return s
}

// Cluster is a Redis Cluster.
type Cluster struct {
	Shards []*Redis // the primaries, each with an equal run of slots
	URL    string   // logs in with the documented rights

	rig *Rig
}

const clusterSlots = 16384

// Cluster starts one of so many shards, with any further arguments for each.
func (r *Rig) Cluster(shards int, args ...string) *Cluster {
	r.Helper()
	c := &Cluster{rig: r}
	var addrs []string
	for i := range shards {
		shard := c.join(args)
		shard.Do("cluster", "addslotsrange", strconv.Itoa(i*clusterSlots/shards), strconv.Itoa((i+1)*clusterSlots/shards-1))
		c.Shards, addrs = append(c.Shards, shard), append(addrs, shard.Addr)
	}
	for _, shard := range c.Shards {
		shard.AwaitReply("cluster_slots_ok:16384", "cluster", "info")
		shard.AwaitReply("cluster_state:ok", "cluster", "info")
	}
	c.URL = "redis+cluster://" + login + "@" + strings.Join(addrs, ",")
	return c
}

// ShardingProxy stands in for Redis behind a proxy that shards: it has one
// address, and refuses a script whose keys lie in different slots.
func (r *Rig) ShardingProxy() *Redis {
	r.Helper()
	return r.Cluster(1).Shards[0]
}

func (c *Cluster) join(args []string) *Redis {
	bus := strconv.Itoa(c.rig.Port())
	node := c.rig.Redis(append(append([]string{
		"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-announce-ip", "127.0.0.1", "--cluster-require-full-coverage", "no",
	}, syncAtOnce...), args...)...)
	node.AddUser(AnyServer, EvictionReport, "A Cluster's nodes")
	node.Do("cluster", "set-config-epoch", strconv.Itoa(len(c.Shards)+1))
	for _, shard := range c.Shards {
		shard.Do("cluster", "meet", "127.0.0.1", node.Port(), bus)
	}
	return node
}

// ID is a Cluster node's id.
func (s *Redis) ID() string { return fmt.Sprint(s.Do("cluster", "myid").Val()) }

// AddReplica gives a shard a replica, and waits until it could take over.
func (c *Cluster) AddReplica(primary *Redis, args ...string) *Redis {
	c.rig.Helper()
	replica := c.join(args)
	replica.AwaitReply("cluster_slots_ok:16384", "cluster", "info")
	replica.Do("cluster", "replicate", primary.ID())
	replica.AwaitReply("master_link_status:up", "info", "replication")
	for _, shard := range c.Shards {
		shard.AwaitReply("slave "+primary.ID(), "cluster", "nodes")
	}
	return replica
}

// RedisOverTLS starts a server that also takes TLS, from clients with a
// certificate of ca, and returns its URL with ?tls_ca= last.
func (r *Rig) RedisOverTLS(ca *Certificate, args ...string) string {
	r.Helper()
	own, port := ca.Issue("redis"), r.Port()
	r.Redis(append([]string{
		"--tls-port", strconv.Itoa(port), "--tls-cert-file", own.Cert, "--tls-key-file", own.Key, "--tls-ca-cert-file", ca.Cert,
	}, args...)...)
	return "rediss://" + loopback(port) + "?tls_ca=" + ca.Cert
}
