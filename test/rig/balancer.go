package rig

import "fmt"

// BalancerIP is the address from which a Balancer connects.
const BalancerIP = "127.0.0.9"

// A BalancerKind is the filter of a load balancer, and what it adds to its cluster.
type BalancerKind struct{ filter, cluster string }

const tcpProxy = `{"@type": type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy, stat_prefix: lb, cluster: next}`

// The kinds of load balancer.
var (
	// Layer7 appends the client to x-forwarded-for.
	Layer7 = BalancerKind{filter: `{
		"@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager,
		stat_prefix: lb, use_remote_address: true,
		route_config: {virtual_hosts: [{name: all, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: next, timeout: 0s}}]}]},
		http_filters: [{name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}]}`}
	// Layer4 hides the client, as a node does under externalTrafficPolicy: Cluster.
	Layer4 = BalancerKind{filter: tcpProxy}
	// Layer4WithProxyProtocol names the client at the start of each connection.
	Layer4WithProxyProtocol = BalancerKind{filter: tcpProxy, cluster: `transport_socket: {name: proxy, typed_config: {
		"@type": type.googleapis.com/envoy.extensions.transport_sockets.proxy_protocol.v3.ProxyProtocolUpstreamTransport,
		config: {version: V2},
		transport_socket: {name: raw, typed_config: {"@type": type.googleapis.com/envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer}}}}`}
)

// Balancer starts a second Envoy as a load balancer in front of target, and returns its address.
func (r *Rig) Balancer(kind BalancerKind, target string) string {
	r.Helper()
	addr, admin := r.Addr(), r.Addr()
	config := r.ParseYAML(fmt.Sprintf(`{admin: {address: %s}, static_resources: {
		listeners: [{address: %s, filter_chains: [{filters: [{name: lb, typed_config: %s}]}]}],
		clusters: [{name: next, upstream_bind_config: {source_address: {address: %s, port_value: 0}},
			load_assignment: {cluster_name: next, endpoints: [{lb_endpoints: [{endpoint: {address: %s}}]}]}, %s}]}}`,
		socketAddress(admin), socketAddress(addr), kind.filter, BalancerIP, socketAddress(target), kind.cluster))
	process := r.Start("envoy", "--config-path", r.File("balancer.yaml", config.String()), "--concurrency", "1", "--disable-hot-restart", "--log-level", "warn")
	process.Await("the balancer to be ready", func() bool { return r.Client(admin).answersOK("/ready") })
	return addr
}
