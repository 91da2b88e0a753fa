package redis

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"extauthz/internal/store/batch"
	"extauthz/internal/throttle"
)

const (
	reloadEvery   = 500 * time.Millisecond // while something is wrong
	reloadTimeout = 2 * time.Second
)

var errNoSlotMap = errors.New("the cluster has not been reached yet")

// cluster gives each primary a queue of its own, so that one frozen shard holds
// up no other. go-redis keeps the slot map, and follows redirections.
type cluster struct {
	store  *Store
	client *goredis.ClusterClient
	name   string

	hasSlotMap   atomic.Bool // so looking a node up cannot block
	lookupFailed atomic.Bool // since the slot map was last loaded
	queues       sync.Map    // from a primary's address to its shard
	reportedDown bool        // the first slot map could not be loaded
}

// shard is a primary's queue, and one key that led to it.
type shard struct {
	*batch.Queue
	address string
	key     string
}

func (c *cluster) queueFor(caller throttle.Digest) (*batch.Queue, error) {
	if !c.hasSlotMap.Load() {
		return nil, errNoSlotMap
	}
	key := caller.String()
	address, err := c.primaryOf(key)
	if err != nil {
		c.lookupFailed.Store(true)
		return nil, err
	}
	found, exists := c.queues.Load(address)
	if !exists {
		created := shard{c.store.newQueue(address), address, key}
		found, exists = c.queues.LoadOrStore(address, created)
		if exists {
			created.Close() // another check made one first
		}
	}
	s, _ := found.(shard)
	return s.Queue, nil
}

func (c *cluster) primaryOf(key string) (address string, err error) {
	primary, err := c.client.MasterForKey(context.Background(), key)
	if err != nil {
		return "", err
	}
	return primary.Options().Addr, nil
}

func (c *cluster) shards(yield func(shard) bool) {
	c.queues.Range(func(_, value any) bool {
		s, _ := value.(shard)
		return yield(s)
	})
}

// watch reloads the slot map while any node is down. A primary that has gone
// silent sends no redirection, so nothing else would find its successor.
func (c *cluster) watch(ctx context.Context) {
	ticker := time.NewTicker(reloadEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			for s := range c.shards {
				s.Close()
			}
			return
		case <-ticker.C:
		}
		lookupFailed := c.lookupFailed.Swap(false)
		if lookupFailed || !c.hasSlotMap.Load() || c.anyShardDown() {
			c.reloadSlots(ctx)
		}
	}
}

func (c *cluster) anyShardDown() bool {
	for s := range c.shards {
		if s.Down() {
			return true
		}
	}
	return false
}

// reloadSlots loads the slot map, and closes the queues of primaries that have been replaced.
func (c *cluster) reloadSlots(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, reloadTimeout)
	defer cancel()
	// Unlike ReloadState, this call waits for the new map.
	err := c.client.ForEachMaster(ctx, func(context.Context, *goredis.Client) error { return nil })
	failed := err != nil
	if !c.hasSlotMap.Load() && failed != c.reportedDown {
		// There are no queues yet to report the cluster's health.
		c.reportedDown = failed
		c.store.monitor.NodeChanged(c.name, err)
	}
	if failed {
		return
	}
	c.hasSlotMap.Store(true)
	for s := range c.shards {
		address, err := c.primaryOf(s.key)
		if s.Down() && err == nil && address != s.address {
			c.queues.Delete(s.address)
			s.Close()
		}
	}
}
