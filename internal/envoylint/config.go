package envoylint

import (
	"slices"
	"strings"

	"extauthz/internal/scope"
)

// config is the parts of Envoy's configuration that bear on extauthz.
type config struct {
	root     node
	managers []*manager
	clusters map[string][]node // by name; a dump may list one twice
	// minorVersion is the 36 of Envoy 1.36. Only a dump has it; otherwise it is 0.
	minorVersion int
}

// manager is an HTTP connection manager.
type manager struct {
	node
	listener node // absent if the file has only the manager
	filters  []*filter
	routes   []route
	// hasRoutes is false if a control plane supplies routes that the file lacks.
	hasRoutes bool
}

// filter is one of a manager's HTTP filters.
type filter struct {
	node            // its configuration
	name, kind      string
	position        int
	disabledAtFirst bool // only routes that name it have it
	ours            bool // it calls extauthz
}

// route is one way through a manager. A route with weighted clusters is one for each.
type route struct {
	node
	table, host node
	// levels are the places that can configure a filter, the least specific first.
	levels []node
	// hiddenBy is an earlier route that takes all its requests.
	hiddenBy node
}

func readConfig(root node) config {
	c := config{root: root, clusters: byName(findClusters(root))}
	for _, version := range root.find(has("user_agent_build_version")) {
		c.minorVersion = int(version.at("user_agent_build_version", "version", "minor_number").number())
	}
	listeners := map[node]node{}
	for _, listener := range root.find(isListener) {
		for _, manager := range listener.find(has("http_filters")) {
			listeners[manager] = listener
		}
	}
	tables := byName(root.find(has("virtual_hosts")))
	for _, found := range root.find(has("http_filters")) {
		m := &manager{node: found, listener: listeners[found], filters: readFilters(found)}
		m.readRoutes(tables)
		c.managers = append(c.managers, m)
	}
	c.markOurFilters()
	return c
}

func isListener(n node) bool {
	return n.at("filter_chains").present() || n.at("default_filter_chain").present()
}

func findClusters(root node) []node {
	clusters := root.find(func(n node) bool { return strings.HasSuffix(n.at("@type").text(), ".Cluster") })
	for _, bootstrap := range root.find(has("static_resources")) {
		clusters = append(clusters, bootstrap.at("static_resources", "clusters").items()...)
	}
	return clusters
}

func byName(nodes []node) map[string][]node {
	named := map[string][]node{}
	for _, n := range nodes {
		name := n.at("name").text()
		named[name] = append(named[name], n)
	}
	return named
}

func readFilters(manager node) []*filter {
	var filters []*filter
	for position, item := range manager.at("http_filters").items() {
		fields, kind := item.at("typed_config").unwrap()
		if kind == "ExtensionWithMatcher" && fields.at("extension_config").mentions(".extauthz") {
			fields, kind = fields.at("extension_config", "typed_config").unwrap()
		}
		filters = append(filters, &filter{
			node: fields, name: item.at("name").text(), kind: kind, position: position, disabledAtFirst: item.at("disabled").isTrue(),
		})
	}
	return filters
}

func (m *manager) readRoutes(named map[string][]node) {
	tables := m.at("route_config").items()
	for _, reference := range m.find(has("route_config_name")) { // under rds or scoped_routes
		tables = append(tables, named[reference.at("route_config_name").text()]...)
	}
	m.hasRoutes = len(tables) > 0
	for _, table := range tables {
		for _, host := range table.at("virtual_hosts").items() {
			m.readHost(table, host)
		}
	}
}

func (m *manager) readHost(table, host node) {
	earlier := newEarlierRoutes()
	for _, item := range host.at("routes").items() {
		m.addRoute(route{node: item, table: table, host: host, hiddenBy: earlier.hider(item)})
		earlier.add(item)
	}
	for _, item := range host.at("matcher").find(has("match")) {
		m.addRoute(route{node: item, table: table, host: host})
	}
}

func (m *manager) addRoute(r route) {
	clusters := r.at("route", "weighted_clusters", "clusters").items()
	if len(clusters) == 0 {
		clusters = []node{{}}
	}
	for _, cluster := range clusters {
		r.levels = []node{r.table, r.host, r.node, cluster}
		m.routes = append(m.routes, r)
	}
}

// markOurFilters tells extauthz from a team's own ext_authz server. Ours are
// those named for it, or else those that a route gives a scope, or else all.
func (c config) markOurFilters() {
	for _, isOurs := range []func(*manager, *filter) bool{namedForUs, givenAScope, func(*manager, *filter) bool { return true }} {
		found := false
		for _, m := range c.managers {
			for _, f := range m.filters {
				f.ours = f.kind == "ExtAuthz" && f.at("grpc_service").present() && isOurs(m, f)
				found = found || f.ours
			}
		}
		if found {
			return
		}
	}
}

func namedForUs(_ *manager, f *filter) bool {
	service := f.at("grpc_service", "envoy_grpc")
	names := f.name + " " + service.at("cluster_name").text() + " " + service.at("authority").text()
	return strings.Contains(names, scope.RouteNamespace) || f.at("route_metadata_context_namespaces").lists(scope.RouteNamespace)
}

func givenAScope(m *manager, f *filter) bool {
	return slices.ContainsFunc(m.routes, func(r route) bool { return r.settingsOf(f).extensions["scope"].value.present() })
}

func (m *manager) ourFilters() []*filter {
	return slices.DeleteFunc(slices.Clone(m.filters), func(f *filter) bool { return !f.ours })
}

func (m *manager) before(f *filter) []*filter { return m.filters[:f.position] }

func (m *manager) after(f *filter) []*filter { return m.filters[f.position+1:] }

func firstOfKind(filters []*filter, kind string) *filter {
	for _, f := range filters {
		if f.kind == kind {
			return f
		}
	}
	return nil
}

// isIstioCustom reports whether the filter is that of Istio's CUSTOM action.
func (f *filter) isIstioCustom() bool {
	return f.at("filter_enabled_metadata").mentions("istio_ext_authz")
}
