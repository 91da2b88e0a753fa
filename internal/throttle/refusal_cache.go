package throttle

import (
	"sync"
	"time"
)

const (
	// freshFor is how long a refusal is repeated without asking the store. So
	// it is also how long a reset takes to show on other replicas.
	freshFor = time.Second

	cacheShards     = 64
	entriesPerShard = 1024
	evictionSample  = 16
)

// refusalCache remembers what the stores said of refused requests. With it, a
// flood is refused without the stores, and a refused caller stays refused while
// they are down. It is bounded. What it drops is asked of the store again.
type refusalCache struct {
	shards [cacheShards]cacheShard
}

type cacheShard struct {
	mu      sync.RWMutex
	results map[Count]*cachedResult
}

// cachedResult is a store's result for one charge of a refused request.
type cachedResult struct {
	Result
	n    int64
	cost int64
	// The store decided at some moment between these two. Each use takes the
	// one that keeps replies true.
	asked    time.Time
	answered time.Time
	// A result that is not final is repeated only while the store is down.
	final bool
}

func newRefusalCache() *refusalCache {
	cache := new(refusalCache)
	for i := range cache.shards {
		cache.shards[i].results = map[Count]*cachedResult{}
	}
	return cache
}

func (r *refusalCache) shardOf(c *Charge) *cacheShard {
	return &r.shards[c.Caller[0]%cacheShards]
}

func (r *refusalCache) find(c *Charge) *cachedResult {
	shard := r.shardOf(c)
	shard.mu.RLock()
	defer shard.mu.RUnlock()
	return shard.results[c.Count()]
}

// answer refuses a request from the cache, if every charge has a fresh result
// and one of those still refuses. It also reports whether any charge has a result at all.
func (r *refusalCache) answer(now time.Time, charges []Charge) (refused, cached bool) {
	fresh := 0
	for i := range charges {
		c := &charges[i]
		found := r.find(c)
		if found == nil {
			continue
		}
		cached = true
		if found.isFreshFor(c, now) {
			c.Result = found.at(now)
			fresh++
		}
	}
	if fresh == len(charges) && anyRefuses(charges) {
		return true, true
	}
	for i := range charges {
		charges[i].Result = Result{}
	}
	return false, cached
}

// lastRefusal returns the store's last refusal of c's count, if that still holds for c.
func (r *refusalCache) lastRefusal(now time.Time, c *Charge) (Result, bool) {
	found := r.find(c)
	if found == nil || found.n != c.Limit.N || c.Cost < found.cost || !found.refusesAt(now) {
		return Result{}, false
	}
	result := found.at(now)
	if c.Cost > c.Limit.N {
		result.Retry = Never
	}
	return result, true
}

func (r *refusalCache) remember(asked, answered time.Time, charges []Charge, final bool) {
	for i := range charges {
		c := &charges[i]
		result := &cachedResult{Result: c.Result, n: c.Limit.N, cost: c.Cost, asked: asked, answered: answered, final: final}
		shard := r.shardOf(c)
		shard.mu.Lock()
		shard.results[c.Count()] = result
		if len(shard.results) > entriesPerShard {
			shard.evictOne(answered)
		}
		shard.mu.Unlock()
	}
}

// forgetRefusals drops the results that refused these charges, which have since passed.
// The others stay, since another caller's refusal may need them, as it does a limit by all.
func (r *refusalCache) forgetRefusals(charges []Charge) {
	for i := range charges {
		found := r.find(&charges[i])
		if found != nil && found.Retry != 0 {
			r.forget(&charges[i])
		}
	}
}

func (r *refusalCache) forget(c *Charge) {
	shard := r.shardOf(c)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	delete(shard.results, c.Count())
}

// evictOne drops a result that no longer refuses. If a small sample has none, it drops any.
func (s *cacheShard) evictOne(now time.Time) {
	sampled := 0
	for count, result := range s.results {
		sampled++
		if sampled == evictionSample || !result.refusesAt(now) {
			delete(s.results, count)
			return
		}
	}
}

func (r *cachedResult) isFreshFor(c *Charge, now time.Time) bool {
	return r.final && r.n == c.Limit.N && r.cost == c.Cost && now.Sub(r.asked) < freshFor
}

func (r *cachedResult) refusesAt(now time.Time) bool {
	return r.Retry > elapsed(r.asked, now)
}

// at returns the result as it stands at now.
func (r *cachedResult) at(now time.Time) Result {
	passed := elapsed(r.answered, now)
	result := r.Result
	result.Next = max(r.Next-passed, 0)
	result.Reset = max(r.Reset-passed, 0)
	switch {
	case !r.refusesAt(now):
		result.Retry = 0
	case r.Retry != Never:
		result.Retry -= passed
	}
	return result
}

func elapsed(from, to time.Time) Micros {
	return max(Micros(to.Sub(from).Microseconds()), 0)
}
