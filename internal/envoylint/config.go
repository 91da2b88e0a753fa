package envoylint

import "strings"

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
