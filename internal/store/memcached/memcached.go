// Package memcached is the record back end on Memcached, by compare-and-swap.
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
	// writers is how many writes are in flight at once; the client cannot pipeline them.
	writers      = 16
	maxKeyLength = 250
	// Memcached reads a longer expiry as a date.
	maxRelativeExpiry = 30 * 24 * 3600
)

// Parse reads url, and returns the way to open its servers.
func Parse(url *storeurl.URL) (kv.Connect, error) {
	if url.Host == "" || url.User != nil || len(url.Path) > 1 {
		return nil, errors.New("memcached takes servers and nothing else; write memcached://HOST:11211, with commas between several")
	}
	return func(options batch.Options) (nodes []kv.Node, _ error) {
		for _, address := range url.Addresses("11211") {
			client := memcache.NewFromSelector(server(address))
			client.Timeout, client.MaxIdleConns = options.NetworkTimeout(), writers
			nodes = append(nodes, kv.Node{Name: address, Backend: &backend{client: client, address: address, symptoms: options.Symptoms}})
		}
		return nodes, nil
	}, url.NoneLeft()
}

// server is one address, as a selector. The library's own would look the name
// up once, and so never find a server that has moved or starts late.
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

func (b *backend) Atomicity() throttle.Atomicity { return throttle.OneCount }
func (b *backend) Close() error                  { return b.client.Close() }

// Swap goes by this machine's time, as Memcached tells only whole seconds.
func (b *backend) Swap(ctx context.Context, cells []*kv.Cell, change func(throttle.Micros)) error {
	keys := make([]string, len(cells))
	for i, cell := range cells {
		if keys[i] = cell.Key; len(cell.Key) > maxKeyLength {
			sum := sha256.Sum256([]byte(cell.Key))
			keys[i] = cell.Key[:200] + base64.RawURLEncoding.EncodeToString(sum[:])
		}
	}
	items, err := b.client.GetMulti(keys)
	if err != nil {
		return errors.Join(err, b.client.Close()) // the idle connections are likely dead too
	}
	for i, cell := range cells {
		if item := items[keys[i]]; item != nil {
			cell.Value = item.Value
		}
	}
	now := throttle.Now()
	change(now)

	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(writers)
	for i, cell := range cells {
		if cell.Changed {
			writes.Go(func() error { return b.write(ctx, keys[i], items[keys[i]], cell, now) })
		}
	}
	return writes.Wait()
}

func (b *backend) write(ctx context.Context, key string, item *memcache.Item, cell *kv.Cell, now throttle.Micros) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	write := b.client.CompareAndSwap
	if item == nil {
		write, item = b.client.Add, &memcache.Item{Key: key}
	}
	// Memcached's clock ticks in seconds, so an item may go one early.
	expiry := (cell.Expires - now).Seconds() + 2
	if expiry > maxRelativeExpiry {
		expiry += time.Now().Unix()
	}
	item.Value, item.Expiration = cell.Value, int32(min(expiry, math.MaxInt32))
	err := write(item)
	if errors.Is(err, memcache.ErrCASConflict) || errors.Is(err, memcache.ErrNotStored) || errors.Is(err, memcache.ErrCacheMiss) {
		cell.Lost = true
		return nil
	}
	return err
}
