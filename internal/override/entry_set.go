package override

import (
	"iter"
	"slices"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// entrySet holds one entry for each caller and scope.
type entrySet map[throttle.Digest]packed

func (s entrySet) all() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for _, entries := range s {
			for _, e := range entries.unpack() {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (s entrySet) find(caller scope.Caller, scopeName string) (entry, bool) {
	for _, e := range s[scope.Digest(caller)].unpack() {
		if e.scope == scopeName {
			return e, true
		}
	}
	return entry{}, false
}

// put stores an entry, even in place of a newer one.
func (s entrySet) put(e entry) {
	digest := scope.Digest(e.caller)
	others := slices.DeleteFunc(s[digest].unpack(), func(held entry) bool { return held.scope == e.scope })
	s[digest] = pack(append(others, e))
}

// merge stores an entry, unless the set has a newer one.
func (s entrySet) merge(e entry) {
	digest := scope.Digest(e.caller)
	s[digest] = newest(s[digest], pack([]entry{e}))
}

// newest combines two lists of one caller's entries, and keeps the newest for each scope.
func newest(a, b packed) packed {
	if a == "" || a == b {
		return b
	}
	entries := a.unpack()
	for _, e := range b.unpack() {
		i := slices.IndexFunc(entries, func(held entry) bool { return held.scope == e.scope })
		if i < 0 {
			entries = append(entries, e)
		} else if e.newerThan(entries[i]) {
			entries[i] = e
		}
	}
	return pack(entries)
}

// lacks reports whether the set has neither this entry nor a newer one.
func (s entrySet) lacks(e entry) bool {
	held, found := s.find(e.caller, e.scope)
	return !found || e.newerThan(held)
}

func (s entrySet) lacksAnyOf(other entrySet) bool {
	for e := range other.all() {
		if s.lacks(e) {
			return true
		}
	}
	return false
}
