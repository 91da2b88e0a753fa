package mesh

import (
	"fmt"
	"strings"

	"extauthz/test/k8s"
	"extauthz/test/rig"
)

func attachEnvoyGateway(s *site) {
	s.installCRDs("envoy-gateway", "github.com/envoyproxy/gateway", "charts/gateway-helm/charts/crds/crds")
	s.apply(s.manifests.Text)
	s.apply(read(s.Rig, "testdata/envoy-gateway.yaml"))
	s.kubectl("patch", "securitypolicy/extauthz", "--type", "json", "--patch", fmt.Sprintf(`[
		{"op": "remove", "path": "/spec/jwt/providers/0/remoteJWKS"},
		{"op": "add", "path": "/spec/jwt/providers/0/localJWKS", "value": {"type": "Inline", "inline": %s}}]`, s.keys()))
	s.dropEndpoint = func(*k8s.Replica) {} // the harder case: only health checks and retries find out
	s.startProxy(s.bootstrapFor(s.translate()))
}

// translate has egctl make of the cluster's objects what Envoy Gateway's controller would.
func (s *site) translate() *rig.YAML {
	const kinds = "namespaces,services,gatewayclasses,gateways,httproutes,referencegrants,envoyproxies,clienttrafficpolicies,securitypolicies"
	var objects []string
	for _, object := range s.ParseYAML(s.kubectl("get", kinds, "--all-namespaces", "--output", "yaml")).Items("items") {
		objects = append(objects, object.String())
	}
	return s.ParseYAML(k8s.Run(s.Rig, "egctl", "experimental", "translate", "--from", "gateway-api", "--to", "gateway-api,xds",
		"--file", s.File("objects.yaml", strings.Join(objects, "---\n"))))
}

// bootstrapFor stands in for the controller's xDS server, with files. Only addresses change.
func (s *site) bootstrapFor(translated *rig.YAML) string {
	if translated.All("activeState") == nil {
		s.Fatalf("Envoy Gateway made no listener:\n%s", translated)
	}
	var listeners []*rig.YAML
	for _, state := range translated.All("activeState") {
		if listener := state.At("listener"); listener.Has("defaultFilterChain") { // the other is for probes
			listener.Set("address/socketAddress", "{address: 127.0.0.1, portValue: "+portOf(proxyAddr)+"}")
			listener.Set("defaultFilterChain/filters/0/typedConfig/rds/configSource",
				s.xdsFile(translated.All("dynamicRouteConfigs")[0].At("0/routeConfig")))
			listeners = append(listeners, listener)
		}
	}
	endpoints := map[string]*rig.YAML{}
	for _, assignment := range translated.All("endpointConfig") {
		s.pointAtProcesses(assignment)
		endpoints[assignment.Text("clusterName")] = assignment
	}
	clusters := translated.All("dynamicActiveClusters")[0].All("cluster")
	for _, cluster := range clusters {
		cluster.Set("edsClusterConfig/edsConfig", s.xdsFile(endpoints[cluster.Text("name")]))
	}
	return fmt.Sprintf("node: {id: test, cluster: test}\ndynamic_resources: {lds_config: %s, cds_config: %s}\nlayered_runtime:\n  %s",
		s.xdsFile(listeners...), s.xdsFile(clusters...), strings.ReplaceAll(translated.All("layeredRuntime")[0].String(), "\n", "\n  "))
}

// pointAtProcesses puts in place of a Service's address what its pods' would be.
func (s *site) pointAtProcesses(assignment *rig.YAML) {
	addrs := []string{s.app.Addr}
	port := assignment.Text("endpoints/0/lbEndpoints/0/endpoint/address/socketAddress/portValue")
	if port == s.manifests.Object("Service", "extauthz").Text("spec/ports/grpc/port") {
		addrs = []string{s.replicas[0].Ports["grpc"], s.replicas[1].Ports["grpc"]}
	}
	var list strings.Builder
	for _, addr := range addrs {
		fmt.Fprintf(&list, "- endpoint: {address: {socketAddress: {address: 127.0.0.1, portValue: %s}}}\n", portOf(addr))
	}
	assignment.Set("endpoints/0/lbEndpoints", list.String())
}

// xdsFile writes resources to a file, and returns the config source that reads it.
func (s *site) xdsFile(resources ...*rig.YAML) string {
	lines := []string{"resources:"}
	for _, resource := range resources {
		lines = append(lines, "- "+strings.ReplaceAll(resource.String(), "\n", "\n  "))
	}
	return fmt.Sprintf("{path_config_source: {path: %q}}", s.File("xds.yaml", strings.Join(lines, "\n")))
}
