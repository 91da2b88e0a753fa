package top

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

const (
	sketchSize   = 100
	maxNameBytes = 256
)

// sketch finds the frequent callers by the algorithm of Misra and Gries. A
// count is never too high, and is too low by at most a hundredth of all that
// was added. With no more callers than it has room for, it is exact.
type sketch struct {
	// keys[i] identifies the caller of tallies[i]. The keys have a slice of
	// their own so that searching them reads little memory.
	keys    []uint64
	tallies []tally
}

type tally struct {
	caller scope.Caller
	count  int64
}

// Caller is a caller's name, and a lower bound on how many requests they made.
type Caller struct {
	Name  string `json:"caller"`
	Count int64  `json:"count"`
}

// add counts one request. It calls name only if it starts a new tally.
func (s *sketch) add(digest throttle.Digest, name func() scope.Caller) {
	key := binary.LittleEndian.Uint64(digest[:])
	if at := slices.Index(s.keys, key); at >= 0 {
		s.tallies[at].count++
		return
	}
	if len(s.keys) < sketchSize {
		caller := name()
		if len(caller.Value) > maxNameBytes {
			caller.Value = strings.ToValidUTF8(caller.Value[:maxNameBytes], "") + "…"
		}
		s.keys = append(s.keys, key)
		s.tallies = append(s.tallies, tally{caller: caller, count: 1})
		return
	}
	// The sketch is full, so this request cancels out one request of every caller in it.
	s.decrementAll()
}

// decrementAll takes one from every tally, and drops those that reach zero. Each
// decrement undoes an earlier add, so the amortised cost of an add is constant.
func (s *sketch) decrementAll() {
	kept := 0
	for i := range s.tallies {
		s.tallies[i].count--
		if s.tallies[i].count > 0 {
			s.keys[kept] = s.keys[i]
			s.tallies[kept] = s.tallies[i]
			kept++
		}
	}
	s.keys = s.keys[:kept]
	s.tallies = s.tallies[:kept]
}

// recentCallers counts callers in two generations, so that old requests are forgotten.
type recentCallers struct {
	current  sketch
	previous sketch
}

// rotate starts a new generation, and forgets the oldest.
func (r *recentCallers) rotate() {
	r.previous = r.current
	r.current = sketch{}
}

// heaviest returns the n callers with the most requests in both generations together.
func (r *recentCallers) heaviest(n int) []Caller {
	counts := map[string]int64{}
	for _, t := range slices.Concat(r.current.tallies, r.previous.tallies) {
		counts[t.caller.String()] += t.count
	}
	callers := make([]Caller, 0, len(counts))
	for name, count := range counts {
		callers = append(callers, Caller{Name: name, Count: count})
	}
	slices.SortFunc(callers, func(a, b Caller) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	return callers[:min(n, len(callers))]
}
