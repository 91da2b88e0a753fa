package rig

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Redis is a running redis-server that persists nothing unless its arguments say so.
type Redis struct {
	*Process
	Addr   string        // 127.0.0.1:PORT
	URL    string        // for --store
	Client *redis.Client // has no password, and never retries

	program, readyLine string
	args               []string
}

// Redis starts an empty redis-server, with any further arguments.
func (r *Rig) Redis(args ...string) *Redis {
	r.Helper()
	return r.redis("redis-server", acceptsConnections, append([]string{"--save", ""}, args...))
}

// Valkey is Redis, with valkey-server.
func (r *Rig) Valkey() *Redis {
	r.Helper()
	return r.redis(r.OptionalTool("valkey-server"), acceptsConnections, []string{"--save", ""})
}

// OldRedis is Redis, with version 7.2.4, whose Lua writes round numbers with an exponent.
func (r *Rig) OldRedis() *Redis {
	r.Helper()
	return r.redis(r.OptionalTool("redis-server@7.2.4"), acceptsConnections, []string{"--save", ""})
}

const acceptsConnections = "Ready to accept connections"

func (r *Rig) redis(program, readyLine string, args []string) *Redis {
	r.Helper()
	port := r.Port()
	s := &Redis{Addr: loopback(port), URL: "redis://" + loopback(port), program: program, readyLine: readyLine}
	s.args = slices.Concat(args, []string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", r.TempDir()})
	s.Client = redis.NewClient(&redis.Options{Addr: s.Addr, MaxRetries: -1, ReadTimeout: Patience})
	r.Cleanup(func() { _ = s.Client.Close() })
	s.start(r)
	return s
}

// Restart kills the server if it still runs, and starts it again on the same address.
func (s *Redis) Restart() {
	s.rig.Helper()
	s.Kill()
	s.start(s.rig)
}

func (s *Redis) start(r *Rig) {
	r.Helper()
	s.Process = r.Start(s.program, s.args...)
	// The log, unlike PING, also works for a server that wants a password or TLS.
	s.AwaitLog(s.readyLine)
}

// Keys returns the name of every key but the replicas' heartbeat.
func (s *Redis) Keys() []string {
	s.rig.Helper()
	keys, err := s.Client.Keys(context.Background(), "*").Result()
	s.rig.Must(err)
	return slices.DeleteFunc(keys, func(key string) bool { return strings.HasSuffix(key, ":replicas") })
}
