package scope

import (
	"net"
	"path"
	"slices"
	"strings"
)

// Pattern is the requests that one of the policy's routes is for. An empty
// Host or Method matches any.
type Pattern struct {
	Host, Method string
	Path         string
	Prefix       bool // it matches what lies under Path too
	FormatSuffix bool // it matches Path with a suffix too, such as .json
}

// Routes finds the first of the policy's routes that matches a request. It is
// a tree of path segments, so the search does not grow with their number.
type Routes struct {
	root segment
	// lowered holds again, in lower case, the routes whose path has a capital letter.
	lowered *segment
	all     []*Route
}

// Add appends a route. If an earlier one takes all its requests, Add returns
// that one instead.
func (r *Routes) Add(pattern Pattern, route *Route) (earlier *Route, hidden bool) {
	key := keyFor(pattern.Host, pattern.Method)
	cleaned := path.Clean("/" + dropParameters(decodePath(pattern.Path)))
	found := r.root.find(search{key: key, prefixesOnly: pattern.Prefix}, cleaned[1:], nil)
	if found != nil {
		return found.route, true
	}
	r.all = append(r.all, route)
	added := &match{position: len(r.all), route: route}
	r.root.insert(cleaned, pattern, key, added)
	if lower := strings.ToLower(cleaned); lower != cleaned {
		if r.lowered == nil {
			r.lowered = new(segment)
		}
		r.lowered.insert(lower, pattern, key, added)
	}
	return nil, false
}

// All returns every route, in order.
func (r *Routes) All() []*Route { return r.all }

// appendRoutes appends to routes what each reading of the request's path
// matches. A reading that matches nothing adds silentRoute, which stands for
// the default scopes.
//
// If routes already has the proxy's route, that stands for the literal
// reading. But a proxy may have ignored a path's parameters, so then it does not.
func (r *Routes) appendRoutes(routes []*Route, req Request, requestPath string) ([]*Route, bool) {
	proxyRouted := len(routes) > 0 && !strings.Contains(requestPath, ";")
	if len(r.all) == 0 {
		if proxyRouted {
			return routes, true
		}
		return append(routes, silentRoute), true
	}
	readings, ok := appendReadings(make([]string, 0, 2), requestPath)
	if !ok {
		return routes, false
	}
	query := search{key: keyFor(req.Host(), req.Method())}
	seen := make([]*match, 0, 2)
	if proxyRouted {
		seen = append(seen, r.root.find(query, strings.TrimPrefix(readings[0], "/"), nil))
	}
	query.formatSuffixes = true
	for _, reading := range readings {
		for _, found := range r.matchInEitherCase(query, strings.TrimPrefix(reading, "/")) {
			if !slices.Contains(seen, found) {
				seen = append(seen, found)
				routes = append(routes, found.routeOrDefault())
			}
		}
	}
	return routes, true
}

// matchInEitherCase returns the match for a server that heeds letter case, and
// the match for one that does not, such as Express or ASP.NET.
func (r *Routes) matchInEitherCase(query search, rest string) [2]*match {
	exact := r.root.find(query, rest, nil)
	lower := strings.ToLower(rest)
	anyCase := exact
	if lower != rest {
		anyCase = r.root.find(query, lower, nil)
	}
	return [2]*match{exact, r.lowered.find(query, lower, anyCase)}
}

func keyFor(host, method string) hostMethod {
	return hostMethod{host: normalHost(host), method: strings.ToUpper(method)}
}

func normalHost(host string) string {
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
	}
	return strings.ToLower(strings.Trim(host, "[]."))
}
