package policyfile

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"extauthz/internal/scope"
)

// maxPatternsInRoute bounds a route's number of hosts times its number of methods.
const maxPatternsInRoute = 1024

var usualMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY"}

// addRoute adds one pattern to the policy for each pair of the route's hosts and methods.
func (c compiler) addRoute(spec *routeSpec) {
	problemsBefore := len(c.list)
	route := c.buildRoute(spec)
	pattern := scope.Pattern{
		Path:         c.parseRoutePath(spec),
		Prefix:       !spec.Path.written(),
		FormatSuffix: c.parseBool(spec.FormatSuffix, "format_suffix"),
	}
	hosts := c.parseHosts(spec.Host)
	methods := c.parseMethods(spec.Method)
	if len(hosts)*len(methods) > maxPatternsInRoute {
		c.fail(spec.position, "this route has more than %d pairs of host and method; split it", maxPatternsInRoute)
	}
	if c.list[problemsBefore:].Failed() || !spec.readCleanly() {
		return
	}

	for _, host := range orMatchAny(hosts) {
		for _, method := range orMatchAny(methods) {
			pattern.Host = host
			pattern.Method = method
			c.addPattern(spec.position, pattern, route)
		}
	}
}

// orMatchAny replaces an empty list with one empty string, which in a pattern matches anything.
func orMatchAny(values []string) []string {
	if len(values) == 0 {
		return []string{""}
	}
	return values
}

func (c compiler) addPattern(at position, pattern scope.Pattern, route *scope.Route) {
	earlier, hidden := c.policy.Routes.Add(pattern, route)
	if hidden && earlier != route {
		c.warn(at, "requests for this route match %s first; move this one above it", earlier.Origin)
	}
	// Applications run the same code for HEAD as for GET, so HEAD gets the same limits.
	if strings.EqualFold(pattern.Method, http.MethodGet) {
		pattern.Method = http.MethodHead
		c.policy.Routes.Add(pattern, route)
	}
}

func (c compiler) parseHosts(list []text) []string {
	var hosts []string
	for _, host := range splitCommas(list) {
		if strings.ContainsAny(host.Value, "*/ ") {
			c.fail(host.position, "%.80q is not a host; write a name such as api.example.com, or a list of them, or leave host out for any",
				host.Value)
		}
		hosts = append(hosts, host.Value)
	}
	return hosts
}

func (c compiler) parseMethods(list []text) []string {
	var methods []string
	for _, method := range splitCommas(list) {
		// A method has the same syntax as a header's name. That allows * and |, but here they are attempts at a pattern.
		if !httpguts.ValidHeaderFieldName(method.Value) || strings.ContainsAny(method.Value, "*|") {
			c.fail(method.position, "%.80q is not a method; write one such as POST, or a list of them, or leave method out for any",
				method.Value)
		} else if !slices.Contains(usualMethods, strings.ToUpper(method.Value)) {
			fix := c.list.Suggest(method.Value, slices.Values(usualMethods), "check its spelling")
			c.warn(method.position, "%.80q is an unusual method; %s", method.Value, fix)
		}
		methods = append(methods, method.Value)
	}
	return methods
}

// parseRoutePath returns the route's path or prefix, or "" if it has neither.
func (c compiler) parseRoutePath(spec *routeSpec) string {
	if spec.Path.written() && spec.Prefix.written() {
		c.fail(spec.Prefix.position, "this route has both path and prefix; keep one")
	}
	written := cmp.Or(spec.Path, spec.Prefix)
	path := written.Value
	if path == "" {
		return ""
	}
	switch {
	case !strings.HasPrefix(path, "/"):
		c.fail(written.position, "%.80q is not a path; start it with /", path)
	case strings.ContainsAny(path, "?#"):
		c.fail(written.position, "routes do not match on a query or a fragment; remove it from %.80q", path)
	case strings.HasSuffix(path, ".*") || strings.HasSuffix(path, "(.:format)"):
		c.fail(written.position, "%.80q has a pattern that routes do not support; remove the suffix, and add format_suffix: true", path)
	case slices.ContainsFunc(strings.Split(path, "/"), isUnsupportedPattern):
		c.fail(written.position, "%.80q has a pattern that routes do not support; "+
			"write * for one whole segment, and prefix for all that lies under a path", path)
	}
	return path
}

// isUnsupportedPattern reports whether a path segment uses another router's
// syntax, such as a*, {id}, <id> or :id.
func isUnsupportedPattern(segment string) bool {
	if segment == "*" {
		return false
	}
	return strings.ContainsAny(segment, "*{}<>") || strings.HasPrefix(segment, ":")
}

// buildRoute compiles what a route sets for the requests that match it: scopes, cost and headers.
func (c compiler) buildRoute(spec *routeSpec) *scope.Route {
	route := &scope.Route{
		Cost:       c.parseCost(spec.Cost),
		HasCost:    spec.Cost.Value != "",
		Headers:    c.parseHeaderStyles(spec.Headers, 0),
		HasHeaders: spec.Headers != nil,
		Origin:     fmt.Sprintf("the route at line %d, column %d", spec.Line, spec.Column),
	}
	names := c.parseScopeNames(spec.Scope)
	for _, name := range names {
		route.Scopes = append(route.Scopes, name.Value)
		switch name.Value {
		case scope.DefaultScopes:
			// This keyword is valid beside any other scope.
		case scope.NoScopes:
			if len(names) > 1 {
				c.fail(name.position, "none switches every limit off, so it stands alone; remove it, or the other scopes")
			}
		default:
			if found := c.findScope(name, c.policy.RouteScopes); found != nil {
				c.warnIfCostNeverFits(spec.Cost.position, route.Cost, found)
			}
		}
	}
	if !route.Says() && spec.readCleanly() {
		c.fail(spec.position, "this route sets nothing; give it a scope, a cost or headers")
	}
	return route
}

// warnIfCostNeverFits warns of each limit in the scope that would refuse every request of this cost.
func (c compiler) warnIfCostNeverFits(at position, cost int64, s *scope.Scope) {
	for _, rule := range s.Rules {
		limit := rule.Limit
		if !countsRequests(limit) {
			continue
		}
		usesRouteCost := limit.FixedCost == 0
		if usesRouteCost && cost > limit.N {
			c.warn(at, "a cost of %d never fits in %s of scope %s; lower the cost, or give that limit cost: 1", cost, limit.Rate, s.Name)
		}
	}
}
