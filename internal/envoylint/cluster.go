package envoylint

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// controlFrameLimit is Envoy's default for max_outbound_control_frames.
const controlFrameLimit = 1000

// checkCluster checks the cluster that a filter's grpc_service names.
func (c *checker) checkCluster(service node, timeout time.Duration) {
	name := service.at("envoy_grpc", "cluster_name")
	if !name.present() {
		// Google's gRPC client needs no cluster.
		return
	}
	clusters := c.config.clusters[name.text()]
	if clusters == nil && !c.config.root.at("dynamic_resources", "cds_config").present() {
		c.fail(name, "there is no cluster %.200q, so every check fails; check the filter's cluster_name, define the cluster, or in a mesh make its Service visible to this proxy", name.text())
	}
	retries := service.at("retry_policy")
	for _, cluster := range clusters {
		http2 := http2OptionsOf(cluster)
		if !http2.present() {
			c.fail(cluster, "cluster %.200q does not use HTTP/2, so every check fails; check that the filter's cluster_name names extauthz's cluster, "+
				"and if so set explicit_http_config's http2_protocol_options, or on a Service appProtocol: grpc", name.text())
			continue
		}
		c.checkHealthChecks(cluster)
		c.checkBreakers(cluster, retries.present())
		c.checkFailover(cluster, retries)
		if timeout >= floodProofTimeout {
			c.checkFrozenReplica(cluster, http2)
			c.checkControlFrames(cluster, http2)
		}
	}
}

// checkHealthChecks checks that Envoy asks for a replica's health in a way that it answers.
func (c *checker) checkHealthChecks(cluster node) {
	const fix = "use grpc_health_check: {}"
	// An endpoint can have its health checked elsewhere, such as on the admin port, which speaks HTTP.
	elsewhere := cluster.at("load_assignment").find(func(n node) bool {
		config := n.at("health_check_config")
		return config.at("port_value").number() > 0 || config.at("address").present()
	})
	for _, check := range cluster.at("health_checks").items() {
		overHTTP := check.at("http_health_check").present()
		if overHTTP && len(elsewhere) == 0 {
			c.fail(check, "an HTTP health check never succeeds on extauthz's gRPC port, so Envoy takes every replica for unhealthy; "+fix)
		}
		if !overHTTP && !check.at("grpc_health_check").present() {
			c.warn(check, "this health check is not gRPC's, so a replica that is stopping or frozen can pass it; "+fix)
		}
	}
}

func http2OptionsOf(cluster node) node {
	for _, options := range cluster.at("typed_extension_protocol_options").pairs() {
		if explicit := options.at("explicit_http_config", "http2_protocol_options"); explicit.present() {
			return explicit
		}
		if auto := options.at("auto_config"); auto.present() {
			return cmp.Or(auto.at("http2_protocol_options"), auto)
		}
	}
	return cluster.at("http2_protocol_options")
}

func (c *checker) checkBreakers(cluster node, retries bool) {
	const enough = 1_000_000
	limits := []string{"max_requests", "max_pending_requests"}
	if retries {
		limits = append(limits, "max_retries")
	}
	var thresholds node
	for _, item := range cluster.at("circuit_breakers", "thresholds").items() {
		if item.at("priority").text() != "HIGH" {
			thresholds = cmp.Or(thresholds, item)
		}
	}
	low := slices.DeleteFunc(limits, func(name string) bool { return thresholds.at(name).number() >= enough })
	if len(low) > 0 {
		c.warn(cmp.Or(thresholds, cluster), "Envoy fails the checks that overflow a circuit breaker, so a flood gets around the limits; set %s to 4294967295 in this cluster's circuit_breakers",
			strings.Join(low, " and "))
	}
}

// checkFailover checks that a replica can stop without failing checks.
func (c *checker) checkFailover(cluster, retries node) {
	if timeout := cluster.at("connect_timeout"); timeout.duration(5*time.Second) < time.Second {
		c.warn(timeout, "a busy Envoy takes longer than this to connect, and then fails the check; write 2s")
	}
	kind := cluster.at("type").text()
	if kind == "EDS" {
		// The control plane takes a stopping replica out first.
		return
	}
	endpoints := cluster.at("load_assignment").find(has("endpoint"))
	hasOthers := kind == "STRICT_DNS" || len(endpoints) > 1
	if hasOthers && !retries.at("retry_host_predicate").mentions("previous") {
		c.warn(cmp.Or(retries, cluster), "when a replica stops, checks fail on it while others are well; give grpc_service the retry_policy of deploy/envoy.yaml, with its previous_hosts")
	}
}

// checkFrozenReplica checks that requests do not wait out a long timeout on a replica that has frozen.
func (c *checker) checkFrozenReplica(cluster, http2 node) {
	if !http2.at("connection_keepalive", "interval").present() {
		c.warn(http2, "with so long a timeout, requests hang on a frozen replica; add connection_keepalive: {interval: 1s, timeout: 4s}")
	}
	panicThreshold := cluster.at("common_lb_config", "healthy_panic_threshold")
	unwatched := !cluster.at("health_checks").present() && !cluster.at("outlier_detection").present()
	switch {
	case unwatched && cluster.at("type").text() == "EDS":
		// The control plane takes a frozen replica out.
	case unwatched:
		c.warn(cluster, "Envoy goes on sending checks to a frozen replica, and each waits; add the health_checks of deploy/envoy.yaml")
	case !panicThreshold.present() || panicThreshold.at("value").number() > 0:
		c.warn(cluster, "when most replicas are unhealthy Envoy sends them checks anyway, and each waits; set common_lb_config's healthy_panic_threshold to {value: 0}")
	}
}

// checkControlFrames checks that a client cannot make Envoy close its connection to a replica.
func (c *checker) checkControlFrames(cluster, http2 node) {
	perConnection := 0.0
	for _, options := range cluster.find(has("max_requests_per_connection")) {
		perConnection = options.at("max_requests_per_connection").number()
	}
	shortLived := perConnection > 0 && perConnection < controlFrameLimit
	if !shortLived && http2.at("max_outbound_control_frames").number() <= controlFrameLimit {
		c.warn(http2, "a client that cancels 1,000 requests at once makes Envoy close the connection, with all its checks; "+
			"set max_outbound_frames and max_outbound_control_frames to 100000000")
	}
}
