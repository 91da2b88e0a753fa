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

// maxPatternsInRoute bounds hosts times methods.
const maxPatternsInRoute = 1024

var usualMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY"}

func (c compiler) route(spec *routeSpec) {
	before := len(c.list)
	route, path := c.routeKeys(spec), c.routePath(spec)
	formatSuffix := c.flag(spec.FormatSuffix, "format_suffix")
	hosts, methods := splitCommas(spec.Host), splitCommas(spec.Method)
	for _, host := range hosts {
		if strings.ContainsAny(host.Value, "*/ ") {
			c.fail(host.position, "%.80q is not a host; write a name such as api.example.com, or a list of them, or leave host out for any", host.Value)
		}
	}
	for _, method := range methods {
		if !httpguts.ValidHeaderFieldName(method.Value) || strings.ContainsAny(method.Value, "*|") {
			c.fail(method.position, "%.80q is not a method; write one such as POST, or a list of them, or leave method out for any", method.Value)
		} else if !slices.Contains(usualMethods, strings.ToUpper(method.Value)) {
			c.warn(method.position, "%.80q is an unusual method; %s", method.Value, c.list.Suggest(method.Value, slices.Values(usualMethods), "check that it is meant"))
		}
	}
	if len(hosts)*len(methods) > maxPatternsInRoute {
		c.fail(spec.position, "this route has more than %d pairs of host and method; split it", maxPatternsInRoute)
	}
	if c.list[before:].Failed() || spec.Line == 0 {
		return
	}
	orAny := func(list []text) []text { return append(list, text{})[:max(len(list), 1)] }
	for _, host := range orAny(hosts) {
		for _, method := range orAny(methods) {
			pattern := scope.Pattern{Host: host.Value, Method: method.Value, Path: path, Prefix: !spec.Path.written(), FormatSuffix: formatSuffix}
			if earlier, hidden := c.policy.Routes.Add(pattern, route); hidden && earlier != route {
				c.warn(spec.position, "requests for this route match %s first; move this one above it", earlier.Origin)
			}
			if strings.EqualFold(method.Value, http.MethodGet) { // applications run the same code for HEAD
				pattern.Method = http.MethodHead
				c.policy.Routes.Add(pattern, route)
			}
		}
	}
}

func (c compiler) routePath(spec *routeSpec) string {
	if spec.Path.written() && spec.Prefix.written() {
		c.fail(spec.Prefix.position, "this route has both path and prefix; keep one")
	}
	path := cmp.Or(spec.Path, spec.Prefix)
	partialWildcard := func(segment string) bool {
		return segment != "*" && strings.ContainsAny(segment, "*{}<>") || strings.HasPrefix(segment, ":")
	}
	switch {
	case path.Value == "":
	case !strings.HasPrefix(path.Value, "/"):
		c.fail(path.position, "%.80q is not a path; start it with /", path.Value)
	case strings.ContainsAny(path.Value, "?#"):
		c.fail(path.position, "routes match with the query dropped; remove it from %.80q", path.Value)
	case strings.HasSuffix(path.Value, ".*") || strings.HasSuffix(path.Value, "(.:format)"):
		c.fail(path.position, "%.80q has a pattern that routes lack; remove the suffix, and add format_suffix: true", path.Value)
	case slices.ContainsFunc(strings.Split(path.Value, "/"), partialWildcard):
		c.fail(path.position, "%.80q has a pattern that routes lack; write * for one whole segment, and prefix for all that lies under a path", path.Value)
	}
	return path.Value
}

func (c compiler) routeKeys(spec *routeSpec) *scope.Route {
	route := &scope.Route{
		Cost:       c.cost(spec.Cost),
		HasCost:    spec.Cost.Value != "",
		Headers:    c.styles(spec.Headers, 0),
		HasHeaders: spec.Headers != nil,
		Origin:     fmt.Sprintf("the route at line %d, column %d", spec.Line, spec.Column),
	}
	names := c.scopeNames(spec.Scope)
	for _, name := range names {
		route.Scopes = append(route.Scopes, name.Value)
		switch {
		case name.Value == scope.NoScopes && len(names) > 1:
			c.fail(name.position, "none switches every limit off, so it stands alone; remove it, or the other scopes")
		case name.Value != scope.NoScopes && name.Value != scope.DefaultScopes:
			c.warnIfNeverFits(spec.Cost, route.Cost, c.findScope(name, c.policy.RouteScopes))
		}
	}
	if !route.Says() && spec.Line > 0 {
		c.fail(spec.position, "this route says nothing; give it a scope, a cost or headers")
	}
	return route
}

func (c compiler) warnIfNeverFits(at text, cost int64, named *scope.Scope) {
	if named == nil {
		return
	}
	for _, rule := range named.Rules {
		if l := rule.Limit; l != nil && l.FixedCost == 0 && l.N > 0 && cost > l.N {
			c.warn(at.position, "a cost of %d never fits in %s of scope %s; lower the cost, or give that limit cost: 1", cost, l.Rate, named.Name)
		}
	}
}
