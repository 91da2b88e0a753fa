package scope

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"strings"
)

// Pattern is the requests that one of the policy's routes is for. An empty
// Host or Method matches any.
type Pattern struct {
	Host, Method string
	Path         string
	Prefix       bool // it matches what lies under Path too
}

// Routes finds the first of the policy's routes that matches a request. It is
// a tree of path segments, so the search does not grow with their number.
type Routes struct {
	root  segment
	count int
}

// segment keeps what most have, one child and one route for any request, out of
// its maps. Among many routes, each step through a map misses the processor's cache.
type segment struct {
	firstName       string
	first, wildcard *segment
	others          map[string]*segment
	exact, prefix   matches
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

// Add appends a route. If an earlier one takes all its requests, Add returns
// that one instead.
func (r *Routes) Add(pattern Pattern, route Route) (earlier Route, hidden bool) {
	key, rest := hostMethod{normalHost(pattern.Host), strings.ToUpper(pattern.Method)}, normalPath(pattern.Path)
	if found := r.root.find(key, rest, !pattern.Prefix, nil); found != nil {
		return found.route, true
	}
	at := &r.root
	for name := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == '/' }) {
		at = at.grow(name)
	}
	r.count++
	list, added := &at.exact, &match{r.count, route}
	if pattern.Prefix {
		list = &at.prefix
	}
	if key == (hostMethod{}) {
		list.general = added
	} else {
		list.specific = with(list.specific, key, added)
	}
	return Route{}, false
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

func (r *Routes) match(req Request) Route {
	if r.count == 0 || !req.HTTP() {
		return Route{}
	}
	key := hostMethod{normalHost(req.Host()), strings.ToUpper(req.Method())}
	if found := r.root.find(key, normalPath(req.Path()), true, nil); found != nil {
		return found.route
	}
	return Route{}
}

// find returns the earliest of best and the matches for rest at or under s.
func (s *segment) find(key hostMethod, rest string, exactToo bool, best *match) *match {
	if s == nil {
		return best
	}
	best = s.prefix.earliest(key, best)
	if rest == "" {
		if exactToo {
			best = s.exact.earliest(key, best)
		}
		return best
	}
	name, rest, _ := strings.Cut(rest, "/")
	return s.wildcard.find(key, rest, exactToo, s.child(name).find(key, rest, exactToo, best))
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

func normalHost(host string) string {
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	return strings.ToLower(strings.Trim(host, "[]."))
}

// normalPath spells a path as the application will understand it, so that
// //login, /%6cogin and /login;x do not dodge a route. It has no slash at either end.
func normalPath(target string) string {
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		target = target[:end]
	}
	if strings.ContainsAny(target, "%;") {
		segments := strings.Split(target, "/")
		for i := range segments {
			name, _, _ := strings.Cut(segments[i], ";") // Java's servers drop parameters
			segments[i] = unescape(url.PathUnescape, name)
		}
		target = strings.Join(segments, "/")
	}
	if !strings.HasPrefix(target, "/") {
		target = "/" + target
	}
	return path.Clean(target)[1:]
}
