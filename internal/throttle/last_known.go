package throttle

import (
	"hash/maphash"
	"sync"
)

const (
	lastKnownSets = 32_768
	lastKnownWays = 8
)

// lastKnown remembers how each count stood when its store last answered. An
// outage starts from there.
//
// Every check writes to it, so it is a set-associative cache of 8 MiB, which
// never allocates. A full set drops the count that is least used.
type lastKnown struct {
	seed maphash.Seed
	sets []knownSet
}

type knownSet struct {
	mu   sync.Mutex
	ways [lastKnownWays]knownCount
}

// knownCount takes 32 bytes. Its numbers are exact up to 16 million, and nearly so above.
type knownCount struct {
	hash uint64
	at   Micros // when the store answered
	used float32
	// fullness is used as a part of N.
	fullness float32
	// These are Result.Next and Result.Reset.
	next, reset float32
}

func newLastKnown() *lastKnown {
	return &lastKnown{seed: maphash.MakeSeed(), sets: make([]knownSet, lastKnownSets)}
}

func (k *knownCount) emptyAt(now Micros) bool { return k.at+Micros(k.reset) <= now }

func (l *lastKnown) setOf(c *Charge) (set *knownSet, hash uint64) {
	hash = maphash.Comparable(l.seed, c.Count())
	return &l.sets[hash%lastKnownSets], hash
}

// note remembers c's Result. The store was asked at asked, and had answered by now.
func (l *lastKnown) note(c *Charge, asked, now Micros) {
	set, hash := l.setOf(c)
	known := knownCount{
		hash:     hash,
		at:       now,
		used:     float32(c.Used),
		fullness: float32(c.Used) / float32(max(c.Limit.N, 1)),
		next:     float32(c.Next),
		reset:    float32(c.Reset),
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	way := set.wayFor(hash, now)
	// The answers to checks that overlap may arrive in any order. The higher one is the later.
	overtaken := way.hash == hash && way.at > asked && way.used > known.used
	if !overtaken {
		*way = known
	}
}

// wayFor returns the way that has hash, or else the one that is least worth keeping.
func (s *knownSet) wayFor(hash uint64, now Micros) *knownCount {
	for i := range s.ways {
		if s.ways[i].hash == hash {
			return &s.ways[i]
		}
	}
	least := &s.ways[0]
	for i := range s.ways {
		way := &s.ways[i]
		if way.emptyAt(now) {
			return way
		}
		if way.fullness < least.fullness {
			least = way
		}
	}
	return least
}

// find returns what is known of c's count. It reports false if nothing of that still counts.
func (l *lastKnown) find(c *Charge, now Micros) (knownCount, bool) {
	set, hash := l.setOf(c)
	set.mu.Lock()
	defer set.mu.Unlock()
	way := set.wayFor(hash, now)
	return *way, way.hash == hash && !way.emptyAt(now)
}

func (l *lastKnown) forget(c *Charge) {
	set, hash := l.setOf(c)
	set.mu.Lock()
	defer set.mu.Unlock()
	if way := set.wayFor(hash, 0); way.hash == hash {
		*way = knownCount{}
	}
}
