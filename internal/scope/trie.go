package scope

import (
	"cmp"
	"strings"
)

// segment is a node of the tree of routes. It stands for one segment of a path.
type segment struct {
	children map[string]*segment
	wildcard *segment // the child for *

	exact    matches // the routes for just this path
	prefix   matches // those for it and all that lies under it
	suffixed matches // those for it with a format suffix
}

// matches holds the first route for each host and method.
type matches map[hostMethod]*match

// hostMethod has an empty field for any host, or any method.
type hostMethod struct{ host, method string }

type match struct {
	position int // in the policy's list of routes
	route    *Route
}

func (m *match) routeOrDefault() *Route {
	if m == nil {
		return silentRoute
	}
	return m.route
}

func (s *segment) insert(path string, pattern Pattern, key hostMethod, added *match) {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		s = s.childOrNew(name)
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

func (s *segment) childOrNew(name string) *segment {
	if name == "*" {
		s.wildcard = cmp.Or(s.wildcard, new(segment))
		return s.wildcard
	}
	if s.children == nil {
		s.children = map[string]*segment{}
	}
	s.children[name] = cmp.Or(s.children[name], new(segment))
	return s.children[name]
}

// search says which routes may match.
type search struct {
	key            hostMethod
	prefixesOnly   bool
	formatSuffixes bool
}

// find returns the earliest of best and the matches for rest, which is the
// part of the path below s.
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
	best = s.children[name].find(query, rest, best)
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
		if stem := s.children[name[:dot]]; stem != nil {
			best = stem.suffixed.earliest(key, best)
		}
	}
	return best
}

// add keeps an earlier route for the same host and method.
func (m *matches) add(key hostMethod, added *match) {
	if *m == nil {
		*m = matches{}
	}
	(*m)[key] = cmp.Or((*m)[key], added)
}

// earliest returns the earliest of best and the routes that take this host and method.
func (m *matches) earliest(key hostMethod, best *match) *match {
	if *m == nil {
		return best
	}
	for _, fitting := range [...]hostMethod{key, {host: key.host}, {method: key.method}, {}} {
		candidate := (*m)[fitting]
		if candidate != nil && (best == nil || candidate.position < best.position) {
			best = candidate
		}
	}
	return best
}
