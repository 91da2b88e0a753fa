package mesh

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"extauthz/test/k8s"
)

// An istioProxy is how a proxy introduces itself, and the file of what its owner has applied.
type istioProxy struct {
	kind, namespace, labels, fixture string
}

var (
	istioGateway = istioProxy{"router", "istio-system", "{istio: ingressgateway}", "testdata/istio-gateway.yaml"}
	istioSidecar = istioProxy{"sidecar", "default", "{app: web}", "testdata/istio-sidecar.yaml"}
)

func attachIstioGateway(s *site) {
	s.applyToIstio(istioGateway)
	s.trustApp(istioGateway)
	// The harder case: a gateway that gets only the clusters that something refers to.
	s.startIstio(istioGateway, "", "PILOT_FILTER_GATEWAY_CLUSTER_CONFIG=true")
}

func attachIstioSidecar(s *site) {
	s.applyToIstio(istioSidecar)
	s.trustApp(istioSidecar)
	s.startIstio(istioSidecar, "")
}

func attachIstioCustom(s *site) {
	s.applyToIstio(istioGateway)
	s.startIstio(istioGateway, read(s.Rig, s.Path("deploy/k8s/istio-custom/provider.yaml")))
}

func (s *site) applyToIstio(proxy istioProxy) {
	s.installCRDs("istio", "istio.io/api", "kubernetes/customresourcedefinitions.gen.yaml")
	s.kubectl("create", "namespace", "istio-system")
	s.apply(s.manifests.Text)
	s.apply(read(s.Rig, proxy.fixture, "$APP_PORT", portOf(s.app.Addr)))
	labels := s.manifests.Object("Deployment", "extauthz").At("spec/template/metadata/labels")
	for _, replica := range s.replicas {
		s.apply(read(s.Rig, "testdata/istio-replica.yaml", "$PORT", portOf(replica.Ports["grpc"]), "$LABELS", labels.String()))
	}
	s.dropEndpoint = func(replica *k8s.Replica) {
		s.kubectl("delete", "--namespace", "extauthz", "workloadentry/replica-"+portOf(replica.Ports["grpc"]))
	}
}

// trustApp swaps the issuer's keys. It comes before istiod, which would try to fetch them.
func (s *site) trustApp(proxy istioProxy) {
	s.kubectl("patch", "--namespace", proxy.namespace, "requestauthentication/extauthz", "--type", "json", "--patch", fmt.Sprintf(`[
		{"op": "remove", "path": "/spec/jwtRules/0/jwksUri"},
		{"op": "add", "path": "/spec/jwtRules/0/jwks", "value": %s}]`, s.keys()))
}

func (s *site) startIstio(proxy istioProxy, meshConfig string, env ...string) {
	// Stock Envoy lacks Istio's own filters, and has no agent to bring it certificates.
	env = append(env, "PILOT_ENABLE_METADATA_EXCHANGE=false", "PILOT_ENABLE_ALPN_FILTER=false")
	meshConfig += "\nenableAutoMtls: false\n"
	xds, status, program := s.Addr(), s.Addr(), s.Tool("pilot-discovery")
	// istiod writes certificates under its working directory.
	istiod := s.StartEnv(env, "env", "--chdir", s.TempDir(), program, "discovery",
		"--kubeconfig", s.kubeconfig, "--meshConfig", s.File("mesh.yaml", meshConfig), "--namespace", "istio-system",
		"--grpcAddr", xds, "--httpAddr", status, "--ctrlz_port", "0", "--monitoringAddr=", "--secureGRPCAddr=", "--httpsAddr=")
	istiod.Await("istiod to be ready", func() bool { return answers(s.Client(status), "/ready") })
	s.startProxy(read(s.Rig, "testdata/istio-bootstrap.yaml",
		"$KIND", proxy.kind, "$NAMESPACE", proxy.namespace, "$LABELS", proxy.labels, "$XDS_PORT", portOf(xds)) + s.istioProxyConfig())
}

// istioProxyConfig is what Istio's agent makes of the proxy settings in docs/istio.md.
// The tags are those of Istio's own bootstrap, since they decide the names of metrics.
func (s *site) istioProxyConfig() string {
	config := s.ParseYAML(s.DocumentedYAML("docs/istio.md", "defaultConfig:")).At("defaultConfig")
	template := read(s.Rig, filepath.Join(s.moduleDir("istio", "istio.io/istio"), "tools/packaging/common/envoy_bootstrap.json"))
	tags := regexp.MustCompile(`\{\s*"tag_name": "\w+",\s*"regex": ".*"\s*\}`).FindAllString(template, -1)
	return fmt.Sprintf(`
layered_runtime: {layers: [{name: istio, static_layer: %s}]}
stats_config:
  use_all_default_tags: false
  stats_tags: [%s]
  stats_matcher: {inclusion_list: {patterns: [{prefix: server}, {prefix: listener_manager}, {safe_regex: {regex: %q}}]}}
`, config.At("runtimeValues"), strings.ReplaceAll(strings.Join(tags, ","), "\n", ""), config.Text("proxyStatsMatcher/inclusionRegexps/0"))
}
