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
	// reloadEvery is how often the slot map is reloaded while it is missing or may be out of date.
	reloadEvery   = 500 * time.Millisecond
	reloadTimeout = 2 * time.Second
)

var errNoSlotMap = errors.New("the cluster has not been reached yet")

// cluster gives each primary a queue of its own, so that one frozen shard does not
// delay the others. go-redis keeps the slot map, and follows redirections.
type cluster struct {
	store  *Store
	client *goredis.ClusterClient
	name   string

	// hasSlotMap is set once a slot map has been loaded. Until then, looking up a key's primary could block.
	hasSlotMap atomic.Bool
	// lookupFailed asks watch to reload the slot map, because a key's primary was not found.
	lookupFailed atomic.Bool
	// queues maps a primary's address to its shard.
	queues sync.Map
	// reportedDown says that the monitor was told of a failure to load the first slot map.
	reportedDown bool
}

// shard is a primary's queue. Its key is one that the primary served when the
// queue was made. Looking that key up again shows whether the primary has been replaced.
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
		created := shard{Queue: c.store.newQueue(address), address: address, key: key}
		found, exists = c.queues.LoadOrStore(address, created)
		if exists {
			created.Close() // Another check made a queue for this primary first.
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

// shards iterates over the shards that have a queue.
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
	c.closeReplacedShards()
}

// closeReplacedShards closes the queue of each primary that is down and has a successor.
func (c *cluster) closeReplacedShards() {
	for s := range c.shards {
		address, err := c.primaryOf(s.key)
		replaced := err == nil && address != s.address
		if replaced && s.Down() {
			c.queues.Delete(s.address)
			s.Close()
		}
	}
}
