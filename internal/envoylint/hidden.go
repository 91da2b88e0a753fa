package envoylint

import (
	"cmp"
	"maps"
	"regexp"
)

// earlierRoutes holds the routes of a virtual host that go by the path alone.
// Plain paths and prefixes are in maps, since a host may have thousands.
type earlierRoutes struct {
	prefixes, paths map[string]node
	patterns        []patternRoute
}

// patternRoute is a route that has a regex, or that ignores case.
type patternRoute struct {
	node
	pattern *regexp.Regexp
}

func newEarlierRoutes() *earlierRoutes {
	return &earlierRoutes{prefixes: map[string]node{}, paths: map[string]node{}}
}

func (e *earlierRoutes) add(route node) {
	match := route.at("match")
	if !goesByPathAlone(match) {
		return
	}
	regex := match.at("safe_regex", "regex").text()
	separated := match.at("path_separated_prefix")
	switch {
	case separated.present():
		e.paths[separated.text()] = route
		e.prefixes[separated.text()+"/"] = route
	case match.at("path").present():
		e.paths[match.at("path").text()] = route
	case match.at("prefix").present():
		e.prefixes[match.at("prefix").text()] = route
	case regex == ".*" || regex == "/.*":
		e.prefixes["/"] = route
	}
	if regex == "" && !ignoresCase(match) {
		return
	}
	if pattern := pathPattern(match); pattern != nil {
		e.patterns = append(e.patterns, patternRoute{route, pattern})
	}
}

// hider returns an earlier route that takes every request of this one, if there is one.
func (e *earlierRoutes) hider(route node) node {
	match := route.at("match")
	separated := match.at("path_separated_prefix")
	switch {
	case match.at("connect_matcher").present():
		return node{}
	case ignoresCase(match):
		return e.takesAllUnder("/")
	case separated.present() && !e.takesPath(separated.text()).present():
		return node{}
	case separated.present():
		return e.takesAllUnder(separated.text() + "/")
	case match.at("path").present():
		return e.takesPath(match.at("path").text())
	case match.at("prefix").text() != "":
		return e.takesAllUnder(match.at("prefix").text())
	}
	return e.takesAllUnder("/")
}

// overtaker returns the earlier route that takes the first of this one's usual
// paths, provided that earlier routes take the others too.
func (e *earlierRoutes) overtaker(route node) node {
	var first node
	for _, path := range usualPaths(route.at("match")) {
		taker := e.takesPath(path)
		if !taker.present() {
			return node{}
		}
		first = cmp.Or(first, taker)
	}
	return first
}

// takesPath returns the first of the routes that match a path.
func (e *earlierRoutes) takesPath(path string) node {
	taker := firstInFile(e.paths[path], e.takesAllUnder(path))
	for _, route := range e.patterns {
		if route.pattern.MatchString(path) {
			return firstInFile(taker, route.node)
		}
	}
	return taker
}

func (e *earlierRoutes) takesAllUnder(prefix string) node {
	var taker node
	for end := range len(prefix) + 1 {
		taker = firstInFile(taker, e.prefixes[prefix[:end]])
	}
	return taker
}

func firstInFile(a, b node) node {
	if a.present() && b.present() && b.Line < a.Line {
		return b
	}
	return cmp.Or(a, b)
}

// losesRequests reports whether the route's usual requests go to an earlier
// route that says something else. One that says the same does no harm: the
// later route is then there for the other spellings.
func (r route) losesRequests(f *filter) bool {
	if !r.overtakenBy.present() {
		return false
	}
	earlier := route{node: r.overtakenBy, levels: []node{r.table, r.host, r.overtakenBy}}
	return !maps.Equal(r.saidTo(f).values(), earlier.saidTo(f).values())
}
