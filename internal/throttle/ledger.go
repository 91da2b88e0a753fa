package throttle

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// ledger holds the local counts that stand in for one store while it is away.
// It is bounded in bytes. At the bound it forgets the least used counts, so
// nobody is refused for another caller's traffic.
type ledger struct {
	Outage
	store Store
	known *lastKnown
	// inUse lets a check skip the lock while there are no local counts.
	inUse atomic.Bool

	mu     sync.Mutex
	counts map[Count]*localCount
	bytes  int
}

// Outage says how a Limiter counts while a store is away. Its zero value is for a lone replica.
type Outage struct {
	// Replicas returns how many replicas split what a caller had left.
	Replicas func() int
	// MaxBytes bounds the local counts of each store. 0 means DefaultOutageBytes.
	MaxBytes int
	// Forgot is called with a limit's name when one of its counts is dropped for lack of room.
	Forgot func(limit string)
}

// DefaultOutageBytes holds about 250,000 light callers.
const DefaultOutageBytes = 64 << 20

func (o Outage) withDefaults() Outage {
	if o.Replicas == nil {
		o.Replicas = func() int { return 1 }
	}
	if o.Forgot == nil {
		o.Forgot = func(string) {}
	}
	o.MaxBytes = cmp.Or(o.MaxBytes, DefaultOutageBytes)
	return o
}

// do is Store.Do for a Take or a Peek. If the store may have made these charges itself, doubt says so.
func (l *ledger) do(op Op, charges []Charge, doubt *DoubtError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := Now()
	counts := make([]*localCount, len(charges))
	shares := make([]Charge, len(charges))
	records := make([]Record, len(charges))
	for i := range charges {
		c := &charges[i]
		counts[i] = l.findOrStart(c, now)
		shares[i] = Charge{Limit: counts[i].share(c.Cost), Cost: c.Cost}
		records[i] = counts[i].record
	}

	_, _ = Apply(op, shares, records, now) // both operations are known
	for i := range charges {
		c := &charges[i]
		c.Result = shares[i].Result
		if c.Stamp != 0 {
			counts[i].record = records[i]
			counts[i].handoverEnds = 0
			counts[i].owe(c.Cost, doubt, now)
			l.save(c.Count(), counts[i])
		}
	}
	for l.bytes > l.MaxBytes {
		l.evictOne(now)
	}
}

// findOrStart does not save a new count. Until it is charged, it can be worked out again.
func (l *ledger) findOrStart(c *Charge, now Micros) *localCount {
	if count := l.counts[c.Count()]; count != nil {
		count.limit = c.Limit
		return count
	}
	count := &localCount{limit: c.Limit, replicas: int64(max(l.Replicas(), 1))}
	if known, found := l.known.find(c, now); found {
		count.startFrom(known)
	}
	return count
}

// giveBack undoes a charge that do has just made.
func (l *ledger) giveBack(c *Charge, doubt *DoubtError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := l.counts[c.Count()]
	if count == nil || len(count.record) == 0 {
		return
	}
	count.record = counters[c.Limit.Algorithm].giveBack(c.Limit, count.record, c.Cost, c.Stamp)
	count.cancel(c.Cost, doubt)
	l.save(c.Count(), count)
}

// noteAnswer remembers how the store says that these counts stand.
func (l *ledger) noteAnswer(charges []Charge, asked Micros) {
	now := Now()
	for i := range charges {
		if charges[i].Limit.OnError == CountLocally {
			l.known.note(&charges[i], asked, now)
		}
	}
	l.spendShares(charges)
}

func (l *ledger) forget(c *Charge) {
	l.known.forget(c)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(c.Count())
}

// The methods below need the lock.

func (l *ledger) save(key Count, count *localCount) {
	if l.counts == nil {
		l.counts = map[Count]*localCount{}
		l.inUse.Store(true)
	}
	l.counts[key] = count
	l.bytes += count.size() - count.bytes
	count.bytes = count.size()
}

func (l *ledger) drop(key Count) {
	count := l.counts[key]
	if count == nil {
		return
	}
	l.bytes -= count.bytes
	delete(l.counts, key)
	if len(l.counts) == 0 {
		l.counts = nil // a map never shrinks
		l.inUse.Store(false)
	}
}

// evictOne drops the least used count of a small sample.
func (l *ledger) evictOne(now Micros) {
	var lightest Count
	var least float64
	sampled := 0
	for key, count := range l.counts {
		if fullness := count.fullness(now); sampled == 0 || fullness < least {
			lightest = key
			least = fullness
		}
		sampled++
		if sampled == evictionSample || least == 0 {
			break
		}
	}
	l.drop(lightest)
	if least > 0 {
		l.Forgot(lightest.Name)
	}
}
