package wiring

import (
	"slices"
	"strings"

	"extauthz/internal/scope"
	"extauthz/internal/sign"
)

func (c *checker) hostsOf(manager node) (hosts []node) {
	tables := manager.at("route_config").items()
	if name := manager.at("rds", "route_config_name"); name.present() {
		tables = c.routeTables[name.text()]
	}
	for _, table := range tables {
		hosts = append(hosts, table.at("virtual_hosts").items()...)
	}
	return hosts
}

func metadataOf(n node, namespace string) node { return n.at("metadata", "filter_metadata", namespace) }

// checkRoutes also reports whether any route says something of its own.
func (c *checker) checkRoutes(ch chain) (routesSpeak bool) {
	for _, host := range c.hostsOf(ch.manager) {
		if said := metadataOf(host, scope.RouteNamespace); said.present() {
			c.fail(said, "Envoy does not send a virtual host's metadata; put it on each route, or use context_extensions")
		}
		c.checkExtensions(ch, host)
		for _, route := range host.at("routes").items() {
			routesSpeak = c.checkRoute(ch, route) || routesSpeak
		}
	}
	return routesSpeak
}

func (c *checker) checkRoute(ch chain, route node) (speaks bool) {
	const namespace = scope.RouteNamespace
	keys := c.checkExtensions(ch, route) + c.checkMetadata(ch, namespace, metadataOf(route, namespace), "")
	for _, resource := range metadataOf(route, scope.GatewayNamespace).at("resources").items() {
		keys += c.checkMetadata(ch, scope.GatewayNamespace, resource.at("annotations"), scope.GatewayPrefix)
	}
	if misplaced := route.at("metadata", namespace); misplaced.present() {
		c.fail(misplaced, "this lacks a level; write metadata: {filter_metadata: {%s: ...}}", namespace)
	}
	for key, said := range route.at("metadata", "filter_metadata").pairs() {
		if key.Value != namespace {
			c.checkForeign(key, said, keys > 0)
		}
	}
	return keys > 0
}

var dropSeparators = strings.NewReplacer("_", "", "-", "")

// checkForeign looks for what was meant for us in the metadata of another namespace.
func (c *checker) checkForeign(namespace, said node, routeSpeaks bool) {
	// Such as ext_authz, or the filter's own name.
	lookalike := strings.Contains(strings.ToLower(dropSeparators.Replace(namespace.Value)), scope.RouteNamespace)
	ours := func(name string) bool { return c.policy.Scopes[strings.TrimSpace(name)] != nil }
	switch {
	case lookalike && slices.ContainsFunc(scope.RouteKeys, func(name string) bool { return said.at(name).present() }):
		c.fail(namespace, "extauthz reads no metadata under %q; write %s", namespace.Value, scope.RouteNamespace)
	case !routeSpeaks && slices.ContainsFunc(strings.Split(said.at("scope").joined(), ","), ours):
		c.warn(namespace, "this names a scope of the policy, but extauthz reads no metadata under %q; to limit the route by it, write %s", namespace.Value, scope.RouteNamespace)
	}
}

// checkPaths checks that no other spelling of a path picks another route, and so another scope.
// The policy's own routes need no such help, since they normalise the path themselves.
func (c *checker) checkPaths(manager node) {
	const advice = "a request for %s may reach the application's /a/b under another route's scope; set %s"
	if !manager.at("normalize_path").isTrue() {
		c.warn(manager, advice, "/x/../a/b", "normalize_path: true")
	}
	if !manager.at("merge_slashes").isTrue() {
		c.warn(manager, advice, "/a//b", "merge_slashes: true")
	}
	if !slices.Contains([]string{"REJECT_REQUEST", "UNESCAPE_AND_REDIRECT", "UNESCAPE_AND_FORWARD"}, manager.at("path_with_escaped_slashes_action").text()) {
		c.warn(manager, advice, "/a%2Fb", "path_with_escaped_slashes_action: UNESCAPE_AND_REDIRECT")
	}
}

// checkUnserved looks at a listener that has no filter of ours.
func (c *checker) checkUnserved(manager node) {
	for _, host := range c.hostsOf(manager) {
		for _, route := range host.at("routes").items() {
			if said := metadataOf(route, scope.RouteNamespace); said.present() {
				c.fail(said, "this route's listener does not call extauthz, so the route is not limited; add the ext_authz filter there")
			}
		}
	}
}

// checkExtensions returns how many of our keys it found.
func (c *checker) checkExtensions(ch chain, hostOrRoute node) (keys int) {
	for _, settings := range hostOrRoute.at("typed_per_filter_config", ch.name).find(has("context_extensions")) {
		for key, value := range settings.at("context_extensions").pairs() {
			if !slices.Contains(scope.RouteKeys, key.Value) {
				continue
			}
			if keys++; value.text() != "[redacted]" { // as a dump has them
				c.checkKey(key.Value, value)
			}
		}
	}
	return keys
}

// checkMetadata checks those keys of said that start with prefix, and returns how many there are.
func (c *checker) checkMetadata(ch chain, namespace string, said node, prefix string) (keys int) {
	for key, value := range said.pairs() {
		name, ours := strings.CutPrefix(key.Value, prefix)
		if !ours {
			continue
		}
		if keys++; !ch.filter.at("route_metadata_context_namespaces").lists(namespace) {
			c.fail(ch.filter, "routes have %s metadata, which this filter never sends; add route_metadata_context_namespaces: [%[1]s]", namespace)
		}
		if slices.Contains(scope.RouteKeys, name) {
			c.checkKey(name, value)
		} else {
			c.fail(key, "%.80q is not a key of a route; %s", key.Value, c.list.Suggest(name, slices.Values(scope.RouteKeys), "use one of its keys"))
		}
	}
	return keys
}

// checkKey has the policy read one key of a route, as it would in a check.
func (c *checker) checkKey(name string, value node) {
	var route scope.Route
	text := value.joined()
	if route.Set(name, text); text == "" {
		c.fail(value, "%s has no value; give it one, or remove it", name)
	}
	var s scope.Selection
	c.policy.Resolve(&scope.Described{Says: route}, nil, &s)
	for _, found := range s.Signs {
		if found.Kind == sign.MalformedRoute {
			c.fail(value, "%s: %s", found.Detail, found.Kind.Advice())
		}
	}
	for named := range strings.SplitSeq(route.Scope, ",") {
		if named = strings.TrimSpace(named); c.policy.Scopes[named] == nil && !slices.Contains([]string{"", scope.DefaultScopes, scope.NoScopes}, named) {
			c.fail(value, "the policy has no scope %.80q; %s", named, c.list.Suggest(named, c.policy.RouteScopes, "define it, or use one that is there"))
		}
	}
}
