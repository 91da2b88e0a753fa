package scope

import (
	"cmp"
	"strings"
)

// segment keeps what most have, one child and one route for any request, out of
// its maps. Among many routes, each step through a map misses the processor's cache.
type segment struct {
	firstName       string
	first, wildcard *segment
	others          map[string]*segment
	// The routes that match this path, all that lies under it, and it with a format suffix.
	exact, prefix, suffixed matches
}

type matches struct {
	general  *match
	specific map[hostMethod]*match
}

type hostMethod struct{ host, method string }

type match struct {
	position int
	route    Route
}

func (m *match) routeOrDefault() Route {
	if m == nil {
		return Route{}
	}
	return m.route
}

func (s *segment) insert(path string, pattern Pattern, key hostMethod, added *match) {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		s = s.grow(name)
	}
	if pattern.Prefix {
		s.prefix.add(key, added)
	} else {
		s.exact.add(key, added)
	}
	if pattern.FormatSuffix {
		s.suffixed.add(key, added)
	}
}

func (s *segment) child(name string) *segment {
	if name == s.firstName {
		return s.first
	}
	return s.others[name]
}

// grow returns the child of that name, and makes it if need be.
func (s *segment) grow(name string) *segment {
	switch {
	case name == "*":
		s.wildcard = cmp.Or(s.wildcard, new(segment))
		return s.wildcard
	case s.first == nil:
		s.firstName, s.first = name, new(segment)
	case s.child(name) == nil:
		s.others = with(s.others, name, new(segment))
	}
	return s.child(name)
}

func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// search says which routes may match.
type search struct {
	key            hostMethod
	prefixesOnly   bool
	formatSuffixes bool
}

// find returns the earliest of best and the matches for rest at or under s.
func (s *segment) find(query search, rest string, best *match) *match {
	if s == nil {
		return best
	}
	best = s.prefix.earliest(query.key, best)
	if rest == "" {
		if !query.prefixesOnly {
			best = s.exact.earliest(query.key, best)
		}
		return best
	}
	name, rest, _ := strings.Cut(rest, "/")
	if rest == "" && query.formatSuffixes {
		best = s.findSuffixed(query.key, name, best)
	}
	best = s.child(name).find(query, rest, best)
	return s.wildcard.find(query, rest, best)
}

// findSuffixed matches a last segment such as upload.json. Rails and DRF cut
// it at the last dot, and Spring at the first.
func (s *segment) findSuffixed(key hostMethod, name string, best *match) *match {
	first := strings.IndexByte(name, '.')
	if first < 0 {
		return best
	}
	for _, dot := range [...]int{first, strings.LastIndexByte(name, '.')} {
		if stem := s.child(name[:dot]); stem != nil {
			best = stem.suffixed.earliest(key, best)
		}
	}
	return best
}

// add keeps an earlier route for the same host and method.
func (m *matches) add(key hostMethod, added *match) {
	if key == (hostMethod{}) {
		m.general = cmp.Or(m.general, added)
	} else {
		m.specific = with(m.specific, key, cmp.Or(m.specific[key], added))
	}
}

func (m *matches) earliest(key hostMethod, best *match) *match {
	candidates := [4]*match{m.general}
	if m.specific != nil {
		candidates[1], candidates[2], candidates[3] = m.specific[key], m.specific[hostMethod{host: key.host}], m.specific[hostMethod{method: key.method}]
	}
	for _, candidate := range candidates {
		if candidate != nil && (best == nil || candidate.position < best.position) {
			best = candidate
		}
	}
	return best
}
