package redis

import (
	"context"
	"errors"

	goredis "github.com/redis/go-redis/v9"
)

// These methods make the store an override.Storage.

// An operator must be able to block a caller who has filled Redis.
var replace = goredis.NewScript(evenIfFull + `if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1`)

// Load returns the bytes of that name, or nil.
func (s *Store) Load(ctx context.Context, name string) ([]byte, error) {
	value, err := s.client.Get(ctx, s.key(name)).Bytes()
	if errors.Is(err, goredis.Nil) {
		return nil, nil
	}
	return value, err
}

// Replace writes value only if the name has old.
func (s *Store) Replace(ctx context.Context, name string, old, value []byte) (bool, error) {
	return replace.Run(ctx, s.client, []string{s.key(name)}, old, value).Bool()
}

// Drop removes the bytes of that name.
func (s *Store) Drop(ctx context.Context, name string) error {
	return s.client.Del(ctx, s.key(name)).Err()
}

func (s *Store) key(name string) string { return s.options.Prefix + ":" + name }
