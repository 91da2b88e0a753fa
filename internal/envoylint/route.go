package envoylint

import (
	"net/http"

	"extauthz/internal/scope"
)

// route is one way through a manager. A route with weighted clusters is one for each.
type route struct {
	node
	table, host node
	// levels are the places that can configure a filter, the least specific first.
	levels []node
	// hiddenBy is an earlier route that takes all its requests.
	hiddenBy node
	// overtakenBy is an earlier route that takes its usual requests, and may leave it rare spellings.
	overtakenBy node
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
		m.addRoute(route{
			node:        item,
			table:       table,
			host:        host,
			hiddenBy:    earlier.hider(item),
			overtakenBy: earlier.overtaker(item),
		})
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

var usualMethods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// requestsFor describes a request for a path with each of the route's hosts and each usual method.
func (r route) requestsFor(path string) []*scope.Described {
	var requests []*scope.Described
	for _, host := range r.host.at("domains").texts() {
		for _, method := range usualMethods {
			requests = append(requests, &scope.Described{Verb: method, Authority: host, Resource: path})
		}
	}
	return requests
}
