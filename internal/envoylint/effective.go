package envoylint

import (
	"maps"
	"slices"
	"strings"

	"extauthz/internal/scope"
)

// statement is one of a route's keys where the file has it, such as scope: upload.
type statement struct {
	key, value node
}

// statements are those of one place, by their name without any prefix.
type statements map[string]statement

// says reports whether extauthz would take its route from these.
func (s statements) says() bool {
	return slices.ContainsFunc(scope.RouteKeys, func(name string) bool { return s[name].value.present() })
}

func readStatements(mapping node, prefix string) statements {
	found := statements{}
	for key, value := range mapping.pairs() {
		if name, ours := strings.CutPrefix(key.Value, prefix); ours {
			found[name] = statement{key, value}
		}
	}
	return found
}

// settings are those of one ext_authz filter on one route.
type settings struct {
	disabled   bool
	extensions statements // context_extensions
	body       node       // with_request_body
}

// settingsOf merges the route's levels as Envoy does. The most specific level
// says whether the filter runs, and wins each key of context_extensions.
func (r route) settingsOf(f *filter) settings {
	merged := settings{extensions: statements{}}
	leftOut := f.disabledAtFirst
	for _, level := range r.levels {
		entry := level.at("typed_per_filter_config").key(f.name)
		if !entry.present() {
			continue
		}
		var perRoute node
		perRoute, leftOut = unwrapPerRoute(entry)
		if perRoute.at("disabled").present() || perRoute.at("check_settings").present() {
			merged.disabled = perRoute.at("disabled").isTrue()
			merged.body = perRoute.at("check_settings", "with_request_body")
		}
		maps.Copy(merged.extensions, extensionsOf(perRoute))
	}
	merged.disabled = merged.disabled || leftOut
	return merged
}

// unwrapPerRoute opens an entry of typed_per_filter_config. A FilterConfig
// around it can leave the filter out of the chain.
func unwrapPerRoute(entry node) (perRoute node, leftOut bool) {
	fields, kind := entry.unwrap()
	if kind != "FilterConfig" {
		return fields, false
	}
	perRoute, _ = fields.at("config").unwrap()
	return perRoute, fields.at("disabled").isTrue()
}

// extensionsOf leaves out the keys that are for other servers.
func extensionsOf(perRoute node) statements {
	found := readStatements(perRoute.at("check_settings", "context_extensions"), "")
	for name := range found {
		if !slices.Contains(scope.RouteKeys, name) {
			delete(found, name)
		}
	}
	return found
}

func metadataOf(n node, namespace string) node {
	return n.at("metadata", "filter_metadata").key(namespace)
}

// place is somewhere that a route can have its keys.
type place struct {
	name      string
	namespace string // of metadata that the filter must be told to send
	said      statements
}

// placesOf lists them in the order in which extauthz looks.
func (r route) placesOf(extensions statements) []place {
	places := []place{
		{"the route's metadata", scope.RouteNamespace, readStatements(metadataOf(r.node, scope.RouteNamespace), "")},
		{"context_extensions", "", extensions},
	}
	for _, resource := range metadataOf(r.node, scope.GatewayNamespace).at("resources").items() {
		places = append(places, place{"the annotations", scope.GatewayNamespace, readStatements(resource.at("annotations"), scope.GatewayPrefix)})
	}
	return places
}

func (p place) sentBy(f *filter) bool {
	return p.namespace == "" || f.at("route_metadata_context_namespaces").lists(p.namespace)
}

// earlierRoutes holds the routes of a virtual host that go by the path alone.
type earlierRoutes struct {
	prefixes, paths map[string]node
}

func newEarlierRoutes() earlierRoutes {
	return earlierRoutes{prefixes: map[string]node{}, paths: map[string]node{}}
}

func (e earlierRoutes) add(route node) {
	match := route.at("match")
	for key := range match.pairs() {
		if !slices.Contains(pathFields, strings.ToLower(strings.ReplaceAll(key.Value, "_", ""))) {
			return // it has a further condition
		}
	}
	regex := match.at("safe_regex", "regex").text()
	switch separated := match.at("path_separated_prefix"); {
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
}

var pathFields = []string{"prefix", "path", "pathseparatedprefix", "saferegex", "casesensitive"}

// hider returns an earlier route that takes every request of this one, if there is one.
func (e earlierRoutes) hider(route node) node {
	match := route.at("match")
	switch separated := match.at("path_separated_prefix"); {
	case match.at("connect_matcher").present():
		return node{}
	case strings.EqualFold(match.at("case_sensitive").text(), "false"):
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

func (e earlierRoutes) takesPath(path string) node {
	if route := e.paths[path]; route.present() {
		return route
	}
	return e.takesAllUnder(path)
}

func (e earlierRoutes) takesAllUnder(prefix string) node {
	for end := range len(prefix) + 1 {
		if route := e.prefixes[prefix[:end]]; route.present() {
			return route
		}
	}
	return node{}
}
