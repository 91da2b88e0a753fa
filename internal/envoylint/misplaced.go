package envoylint

import (
	"slices"
	"strings"

	"extauthz/internal/scope"
)

// checkMisplaced looks at a route table, a virtual host, a route or a weighted
// cluster, for keys that are meant for extauthz but lie where Envoy never sends them.
func (c *checker) checkMisplaced(m *manager, level node, isRoute bool) {
	for name, entry := range level.at("typed_per_filter_config").pairs() {
		c.checkFilterName(m, name, entry)
	}
	if said := level.at("metadata").key(scope.RouteNamespace); said.present() {
		c.fail(said, "this lacks a level; write metadata: {filter_metadata: {%s: ...}}", scope.RouteNamespace)
	}
	if said := level.at("metadata", "typed_filter_metadata").key(scope.RouteNamespace); said.present() {
		c.fail(said, "extauthz reads no typed metadata; write metadata: {filter_metadata: {%s: ...}}", scope.RouteNamespace)
	}
	if said := metadataOf(level, scope.RouteNamespace); said.present() && !isRoute {
		c.fail(said, "Envoy does not send a virtual host's or a route table's metadata; put it on each route, or use context_extensions")
	}
	for namespace, said := range level.at("metadata", "filter_metadata").pairs() {
		if namespace.Value != scope.RouteNamespace {
			c.checkForeign(namespace, said, metadataOf(level, scope.RouteNamespace).present())
		}
	}
}

// checkFilterName checks the key of an entry of typed_per_filter_config, which
// Envoy matches to a filter's name, and ignores without a word if none has it.
func (c *checker) checkFilterName(m *manager, name, entry node) {
	perRoute, _ := unwrapPerRoute(entry)
	said := extensionsOf(perRoute)
	at := slices.IndexFunc(m.filters, func(f *filter) bool { return f.name == name.Value })
	ours := m.ourFilters()
	switch {
	case !said.says() || at >= 0 && m.filters[at].ours:
	case len(ours) == 0 && c.namesOurScope(said["scope"].value):
		c.fail(name, "this scope never applies, since the route's listener does not call extauthz; add the ext_authz filter there")
	case len(ours) == 0:
	case at < 0:
		c.fail(name, "no filter is named %.80q, so these context_extensions never apply; write the filter's name, %s", name.Value, ours[0].name)
	case c.namesOurScope(said["scope"].value):
		c.warn(name, "this names a scope of the policy, but %.80q is another server's filter; to limit the route by it, write %s", name.Value, ours[0].name)
	}
}

func (c *checker) namesOurScope(list node) bool {
	return slices.ContainsFunc(scopeNames(list.joined()), func(name string) bool { return c.policy.Scopes[name] != nil })
}

var dropSeparators = strings.NewReplacer("_", "", "-", "")

// checkForeign looks for what was meant for us in the metadata of another namespace.
func (c *checker) checkForeign(namespace, said node, hasOurs bool) {
	// People write ext_authz, or the filter's own name.
	bare := strings.ToLower(dropSeparators.Replace(namespace.Value))
	lookalike := strings.Contains(bare, scope.RouteNamespace)
	switch {
	case lookalike && readStatements(said, "").says():
		c.fail(namespace, "extauthz reads no metadata under %q; write %s", namespace.Value, scope.RouteNamespace)
	case !hasOurs && c.namesOurScope(said.key("scope")):
		c.warn(namespace, "this names a scope of the policy, but extauthz reads no metadata under %q; to limit the route by it, write %s", namespace.Value, scope.RouteNamespace)
	}
}
