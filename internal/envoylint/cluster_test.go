package envoylint_test

import "testing"

func TestTheClusterMustBeOursAndCheckedOverGRPC(t *testing.T) {
	const cluster = "static_resources/clusters/extauthz"
	health := func(check string) edit { return set(cluster+"/health_checks", "[{"+check+"}]") }
	overHTTP := health("http_health_check: {path: /readyz}")
	otherPort := add(cluster+"/load_assignment/endpoints/0/lb_endpoints/0/endpoint", "{health_check_config: {port_value: 9192}}")
	otherCluster := set(filters+"/"+ours+"/typed_config/grpc_service/envoy_grpc/cluster_name", "app")
	for name, c := range map[string]finding{
		"HTTP":                 {"error: an HTTP health check never succeeds", []edit{overHTTP}},
		"HTTP on another port": {"", []edit{overHTTP, otherPort}},
		"TCP":                  {"warning: this health check is not gRPC's", []edit{health("tcp_health_check: {}")}},
		"another cluster":      {"check that the filter's cluster_name", []edit{otherCluster}},
	} {
		expectOne(t, name, check(t, edited(t, c.edits...)), c.want)
	}
}
