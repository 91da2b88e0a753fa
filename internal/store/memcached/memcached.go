// Package memcached keeps counts in Memcached. It is a back end for package kv,
// and uses compare-and-swap so that no replica overwrites another's write.
package memcached

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"math"
	"net"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"golang.org/x/sync/errgroup"

	"extauthz/internal/store/batch"
	"extauthz/internal/store/kv"
	"extauthz/internal/store/storeurl"
	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

const (
	// maxConcurrentWrites bounds the writes in flight. Each needs a connection
	// of its own, because the client cannot pipeline them.
	maxConcurrentWrites = 16

	// maxKeyLength is Memcached's limit. A longer key keeps its first
	// keptKeyLength bytes, followed by a hash of the whole key.
	maxKeyLength  = 250
	keptKeyLength = 200

	// maxRelativeExpiry is in seconds. Memcached reads a larger expiry as a Unix time.
	maxRelativeExpiry = 30 * 24 * 3600
	// expiryMargin is in seconds. Memcached's clock ticks once a second, so
	// without a margin an item could expire early.
	expiryMargin = 2
)

// Parse checks url, and returns a function that opens its servers.
func Parse(url *storeurl.URL) (kv.Connect, error) {
	if url.Host == "" || url.User != nil || len(url.Path) > 1 {
		return nil, errors.New("memcached takes servers and nothing else; write memcached://HOST:11211, with commas between several")
	}
	connect := func(options batch.Options) ([]kv.Node, error) {
		var nodes []kv.Node
		for _, address := range url.Addresses("11211") {
			nodes = append(nodes, kv.Node{Name: address, Backend: newBackend(address, options)})
		}
		return nodes, nil
	}
	return connect, url.NoneLeft()
}

// server is a memcache.ServerSelector for one address. The library's own selector
// resolves the name only once, so it would never find a server that moves or starts late.
type server string

func (s server) Network() string                     { return "tcp" }
func (s server) String() string                      { return string(s) }
func (s server) PickServer(string) (net.Addr, error) { return s, nil }
func (s server) Each(do func(net.Addr) error) error  { return do(s) }

type backend struct {
	client    *memcache.Client
	address   string
	symptoms  *symptom.Reporter
	evictions uint64 // as of the last Upkeep
}

func newBackend(address string, options batch.Options) *backend {
	client := memcache.NewFromSelector(server(address))
	client.Timeout = options.NetworkTimeout()
	client.MaxIdleConns = maxConcurrentWrites
	return &backend{client: client, address: address, symptoms: options.Symptoms}
}

func (b *backend) Atomicity() throttle.Atomicity { return throttle.OneCount }
func (b *backend) Close() error                  { return b.client.Close() }

// Swap uses this machine's clock, because Memcached reports its time only in whole seconds.
func (b *backend) Swap(ctx context.Context, cells []*kv.Cell, change func(throttle.Micros)) error {
	keys := make([]string, len(cells))
	for i, cell := range cells {
		keys[i] = shortenKey(cell.Key)
	}
	items, err := b.client.GetMulti(keys)
	if err != nil {
		// The idle connections are probably dead too. Close drops them, and the client stays usable.
		closeErr := b.client.Close()
		return errors.Join(err, closeErr)
	}
	for i, cell := range cells {
		if item := items[keys[i]]; item != nil {
			cell.Value = item.Value
		}
	}
	now := throttle.Now()
	change(now)

	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(maxConcurrentWrites)
	for i, cell := range cells {
		if cell.Changed {
			writes.Go(func() error { return b.write(ctx, keys[i], items[keys[i]], cell, now) })
		}
	}
	return writes.Wait()
}

// write stores the cell, or marks it as lost if its key has changed since item
// was read. The item is nil if the key did not exist then.
func (b *backend) write(ctx context.Context, key string, item *memcache.Item, cell *kv.Cell, now throttle.Micros) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	store := b.client.CompareAndSwap
	if item == nil {
		store = b.client.Add
		item = &memcache.Item{Key: key}
	}
	item.Value = cell.Value
	item.Expiration = expiration(cell.Expires - now)
	err := store(item)
	if isConflict(err) {
		cell.Lost = true
		return nil
	}
	return err
}

// isConflict reports whether a write failed because its key was changed, created or removed after the read.
func isConflict(err error) bool {
	return errors.Is(err, memcache.ErrCASConflict) ||
		errors.Is(err, memcache.ErrNotStored) ||
		errors.Is(err, memcache.ErrCacheMiss)
}

// shortenKey returns a key that is short enough for Memcached.
func shortenKey(key string) string {
	if len(key) <= maxKeyLength {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return key[:keptKeyLength] + base64.RawURLEncoding.EncodeToString(sum[:])
}

// expiration converts a time to live to Memcached's form.
func expiration(ttl throttle.Micros) int32 {
	seconds := ttl.Seconds() + expiryMargin
	if seconds > maxRelativeExpiry {
		seconds += time.Now().Unix()
	}
	return int32(min(seconds, math.MaxInt32))
}
