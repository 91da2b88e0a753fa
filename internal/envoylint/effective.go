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

func (s statements) firstKey() node {
	var first node
	for _, said := range s {
		first = firstInFile(first, said.key)
	}
	return first
}

// values returns what each key says, without its position in the file.
func (s statements) values() map[string]string {
	values := map[string]string{}
	for name, said := range s {
		values[name] = said.value.joined()
	}
	return values
}

func readStatements(mapping node, prefix string) statements {
	found := statements{}
	for key, value := range mapping.pairs() {
		name, ours := strings.CutPrefix(key.Value, prefix)
		if ours {
			found[name] = statement{key, value}
		}
	}
	return found
}

// settings are those of one filter on one route.
type settings struct {
	disabled   bool
	perRoute   node       // the most specific level's configuration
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
		perRoute, disabledHere := unwrapPerRoute(entry)
		leftOut = disabledHere
		// Only ext_authz merges its levels, so only there does an empty one change nothing.
		if f.kind != extAuthz || perRoute.at("disabled").present() || perRoute.at("check_settings").present() {
			merged.disabled = perRoute.at("disabled").isTrue()
			merged.body = perRoute.at("check_settings", "with_request_body")
		}
		merged.perRoute = perRoute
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
		said := readStatements(resource.at("annotations"), scope.GatewayPrefix)
		places = append(places, place{"the annotations", scope.GatewayNamespace, said})
	}
	return places
}

func (p place) sentBy(f *filter) bool {
	return p.namespace == "" || f.at("route_metadata_context_namespaces").lists(p.namespace)
}

// saidTo returns the statements that extauthz takes the route from, when f calls it.
func (r route) saidTo(f *filter) statements {
	for _, p := range r.placesOf(r.settingsOf(f).extensions) {
		if p.said.says() && p.sentBy(f) {
			return p.said
		}
	}
	return nil
}
