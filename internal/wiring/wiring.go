// Package wiring finds the mistakes by which an Envoy configuration would fail
// a policy without a word. It is a shallow walk over a bootstrap file or an
// admin config_dump, and links none of Envoy's configuration types.
package wiring

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"extauthz/internal/diagnostic"
	"extauthz/internal/scope"
	"extauthz/internal/yamlfile"
)

// MaxBytes is the size of the largest file. A large mesh's dump has tens of megabytes.
const MaxBytes = 256 << 20

// Check lists what the Envoy configuration at path gets wrong for policy.
func Check(path string, policy *scope.Policy) diagnostic.List {
	content, problems := yamlfile.Read(path, MaxBytes)
	if problems != nil {
		return problems
	}
	root, problems := yamlfile.Parse(path, content, 6_000_000)
	if root == nil {
		return problems
	}
	c := &checker{file: path, policy: policy, root: node{root}}
	c.check()
	return c.list.Sorted()
}

type checker struct {
	file   string
	policy *scope.Policy
	root   node
	list   diagnostic.List

	clusters, routeTables map[string][]node // by name
	// loopbackManagers are those that only this host can reach. Finding them walks the whole file.
	loopbackManagers func() map[node]bool
}

func (c *checker) fail(at node, format string, args ...any) {
	c.list.Add(c.file, at.Line, at.Column, diagnostic.Error, fmt.Sprintf(format, args...))
}

func (c *checker) warn(at node, format string, args ...any) {
	c.list.Add(c.file, at.Line, at.Column, diagnostic.Warning, fmt.Sprintf(format, args...))
}

// chain is an HTTP connection manager, and one ext_authz filter in it.
type chain struct {
	manager node
	// The configurations of the filters around it.
	earlier, later []node
	name           string
	filter         node
}

func (c *checker) check() {
	c.routeTables, c.clusters = byName(c.root.find(has("virtual_hosts"))), byName(c.findClusters())
	c.loopbackManagers = sync.OnceValue(c.findLoopbackManagers)
	var chains []chain
	managers := c.root.find(has("http_filters"))
	for _, manager := range managers {
		chains = append(chains, c.chainsOf(manager)...)
	}
	if len(chains) == 0 {
		c.fail(c.root, "no listener has an ext_authz filter over gRPC, so nothing is limited; add one, or if the listeners come from a control plane, give Envoy's /config_dump")
	}
	// Another ext_authz server may stand beside ours, and is none of our business.
	if slices.ContainsFunc(chains, chain.namedForUs) {
		chains = slices.DeleteFunc(chains, func(ch chain) bool { return !ch.namedForUs() })
	}
	for _, ch := range chains {
		c.checkTransport(ch)
		c.checkRetries(ch.filter.at("grpc_service"))
		if routesSpeak := c.checkRoutes(ch); routesSpeak {
			c.checkPaths(ch.manager)
		}
		c.checkIdentities(ch)
	}
	for _, manager := range managers {
		if len(chains) > 0 && !slices.ContainsFunc(chains, func(ch chain) bool { return ch.manager == manager }) {
			c.checkUnserved(manager)
		}
	}
}

func byName(nodes []node) map[string][]node {
	named := map[string][]node{}
	for _, n := range nodes {
		named[n.at("name").text()] = append(named[n.at("name").text()], n)
	}
	return named
}

func (c *checker) findClusters() []node {
	clusters := c.root.find(func(n node) bool { return n.is("Cluster") })
	for _, resources := range c.root.find(has("static_resources")) {
		clusters = append(clusters, resources.at("static_resources", "clusters").items()...)
	}
	return clusters
}

func (c *checker) findLoopbackManagers() map[node]bool {
	found := map[node]bool{}
	for _, listener := range c.root.find(has("filter_chains")) {
		if address, _ := netip.ParseAddr(listener.at("address", "socket_address", "address").text()); address.IsLoopback() {
			for _, manager := range listener.find(has("http_filters")) {
				found[manager] = true
			}
		}
	}
	return found
}

func (c *checker) chainsOf(manager node) (chains []chain) {
	filters := manager.at("http_filters").items()
	configs := make([]node, len(filters))
	for i, filter := range filters {
		configs[i] = filter.at("typed_config")
	}
	for i, config := range configs {
		if config.is("ExtAuthz") && config.at("grpc_service").present() {
			chains = append(chains, chain{manager, configs[:i], configs[i+1:], filters[i].at("name").text(), config})
		}
	}
	return chains
}

func (ch chain) cluster() node { return ch.filter.at("grpc_service", "envoy_grpc", "cluster_name") }

func (ch chain) namedForUs() bool {
	authority := ch.filter.at("grpc_service", "envoy_grpc", "authority").text()
	return strings.Contains(ch.name+ch.cluster().text()+authority, scope.RouteNamespace) || ch.filter.at("route_metadata_context_namespaces").lists(scope.RouteNamespace)
}

func (c *checker) checkTransport(ch chain) {
	if !ch.filter.at("failure_mode_allow").isTrue() && !ch.filter.at("status_on_error").present() {
		c.warn(ch.filter, "while extauthz is unreachable, every request gets 403; set failure_mode_allow: true, or status_on_error if failing closed is meant")
	}
	name := ch.cluster()
	if !name.present() {
		return // Google's gRPC client needs no cluster
	}
	clusters := c.clusters[name.text()]
	if clusters == nil && !c.root.at("dynamic_resources", "cds_config").present() {
		c.fail(name, "there is no cluster %.200q, so every check fails; define it, or in a mesh make its Service visible to this proxy", name.text())
	}
	for _, cluster := range clusters {
		if cluster.find(func(n node) bool {
			return n.at("explicit_http_config", "http2_protocol_options").present() || n.at("auto_config").present()
		}) == nil && !cluster.at("http2_protocol_options").present() {
			c.fail(cluster, "cluster %.200q does not use HTTP/2, so every check fails; set explicit_http_config's http2_protocol_options, or on a Service appProtocol: grpc", name.text())
		}
		if cluster.at("circuit_breakers").find(has("max_requests")) == nil {
			c.warn(cluster, "past 1,024 checks in flight Envoy fails the rest, so a flood gets around the limits; raise max_requests in this cluster's circuit_breakers")
		}
	}
}

func (c *checker) checkRetries(service node) {
	retries := service.at("retry_policy")
	if !retries.present() {
		return
	}
	for condition := range strings.SplitSeq(retries.at("retry_on").text(), ",") {
		if !slices.Contains([]string{"", "connect-failure", "refused-stream"}, strings.TrimSpace(condition)) {
			c.warn(retries.at("retry_on"), "a retry on %.40s may count one request twice; retry only on connect-failure,refused-stream", condition)
		}
	}
	seconds := func(n node) time.Duration {
		d, _ := time.ParseDuration(n.text())
		return d
	}
	backOff := retries.at("retry_back_off")
	if perTry := cmp.Or(seconds(backOff.at("max_interval")), 10*seconds(backOff.at("base_interval"))); perTry > 0 && perTry < seconds(service.at("timeout")) {
		c.warn(backOff, "Envoy ends each try after the back-off's max_interval, here %v, so a slow store fails the check; set max_interval above the timeout", perTry)
	}
}
