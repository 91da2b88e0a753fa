package redis

import (
	"context"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// The replicas are a sorted set. Each one's score is the millisecond at which it counts as gone.
var heartbeat = goredis.NewScript(evenIfFull + `
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function spell(moment) return string.format('%.0f', moment) end
redis.call('ZADD', KEYS[1], spell(now + ARGV[2]), ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', spell(now))
redis.call('PEXPIREAT', KEYS[1], spell(now + 60000))
return redis.call('ZCARD', KEYS[1])`)

// Heartbeat makes the store a fleet.Roll.
func (s *Store) Heartbeat(ctx context.Context, name, replica string, lasts time.Duration) (live int, err error) {
	return heartbeat.Run(ctx, s.client, []string{s.key(name)}, replica, lasts.Milliseconds()).Int()
}
