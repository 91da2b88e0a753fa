package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"extauthz/internal/store/batch"
	"extauthz/internal/store/memcached"
	"extauthz/internal/store/memory"
	"extauthz/internal/store/postgres"
	"extauthz/internal/store/redis"
	"extauthz/internal/store/sqlite"
	"extauthz/internal/store/storeurl"
	"extauthz/internal/throttle"
)

// Schemes lists the ways that a store's URL can start.
var Schemes = []string{
	"memory:", "redis://", "rediss://", "redis+sentinel://", "redis+cluster://",
	"memcached://", "postgres://", "sqlite:", "none:",
}

// opener opens the store that a valid URL describes.
type opener interface {
	Open(batch.Options) (throttle.Store, error)
}

// Check validates a store's URL without connecting to the store.
func Check(text string) error {
	_, _, err := parse(text)
	return err
}

// parse hands a URL to the store that its scheme names. A new kind of store is added here and in Schemes.
func parse(text string) (*storeurl.URL, opener, error) {
	url, err := storeurl.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	var store opener
	switch url.Scheme {
	case "memory":
		store, err = parseMemory(url)
	case "none":
		store = none{}
		err = url.NoneLeft()
	case "redis", "rediss", "redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster":
		store, err = redis.Parse(url)
	case "memcached":
		store, err = memcached.Parse(url)
	case "postgres", "postgresql":
		store, err = postgres.Parse(url)
	case "sqlite":
		store, err = sqlite.Parse(url)
	default:
		err = fmt.Errorf("its scheme is unknown; start it with one of %s", strings.Join(Schemes, " "))
	}
	return url, store, err
}

// none opens the store that counts nothing.
type none struct{}

func (none) Open(batch.Options) (throttle.Store, error) { return throttle.Discard{}, nil }

// memoryBytes opens a memory store that holds at most this many bytes.
type memoryBytes int

func (bound memoryBytes) Open(options batch.Options) (throttle.Store, error) {
	return memory.New(int(bound), throttle.Now, options.Symptoms), nil
}

func parseMemory(url *storeurl.URL) (memoryBytes, error) {
	size := cmp.Or(url.Take("max_bytes"), fmt.Sprint(memory.DefaultMaxBytes))
	bound, err := humanize.ParseBytes(size)
	if err != nil || bound < humanize.MByte || bound > math.MaxInt {
		return 0, fmt.Errorf("max_bytes cannot be %q; write a size of at least 1MB, such as 64MB", size)
	}
	if url.Host != "" || url.Path != "" {
		return 0, errors.New("memory has no address; write memory: or memory:?max_bytes=64MB")
	}
	return memoryBytes(bound), url.NoneLeft()
}
