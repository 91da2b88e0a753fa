package envoylint

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	// defaultTimeout is Envoy's for a check.
	defaultTimeout = 200 * time.Millisecond
	// floodProofTimeout is longer than a flood makes Envoy fall behind.
	floodProofTimeout = time.Minute
	// forever stands for a timeout of 0s.
	forever = time.Duration(1<<63 - 1)
	// harmlessBodyBytes is the most of a body that is not worth a warning.
	harmlessBodyBytes = 1 << 20
	// controlFrameLimit is Envoy's default for max_outbound_control_frames.
	controlFrameLimit = 1000
)

// checkFilter checks that a check reaches extauthz, and that no client can make one fail.
func (c *checker) checkFilter(f *filter) {
	failsOpen := f.at("failure_mode_allow").isTrue()
	if !failsOpen && !f.at("status_on_error").present() {
		c.warn(f.node, "while extauthz is unreachable, every request gets 403; set failure_mode_allow: true, or status_on_error if failing closed is meant")
	}
	c.checkEnforced(f)
	c.checkBody(f.at("with_request_body"))

	service := f.at("grpc_service")
	timeout := c.timeoutOf(service)
	if failsOpen && timeout < floodProofTimeout {
		c.warn(cmp.Or(service.at("timeout"), service), "a flood makes Envoy fall behind by more than this timeout of %v, and then passes unlimited; "+
			"set timeout: 600s, and give the cluster connection_keepalive and health_checks, as deploy/envoy.yaml does", timeout)
	}
	c.checkRetries(service.at("retry_policy"), timeout)

	name := service.at("envoy_grpc", "cluster_name")
	if !name.present() {
		return // Google's gRPC client needs no cluster
	}
	clusters := c.config.clusters[name.text()]
	if clusters == nil && !c.config.root.at("dynamic_resources", "cds_config").present() {
		c.fail(name, "there is no cluster %.200q, so every check fails; define it, or in a mesh make its Service visible to this proxy", name.text())
	}
	for _, cluster := range clusters {
		http2 := http2OptionsOf(cluster)
		if !http2.present() {
			c.fail(cluster, "cluster %.200q does not use HTTP/2, so every check fails; set explicit_http_config's http2_protocol_options, or on a Service appProtocol: grpc", name.text())
			continue
		}
		c.checkBreakers(cluster, service.at("retry_policy").present())
		c.checkFailover(cluster, service.at("retry_policy"))
		if timeout >= floodProofTimeout {
			c.checkPatientCluster(cluster, http2)
		}
	}
}

func (c *checker) timeoutOf(service node) time.Duration {
	timeout := service.at("timeout").duration(defaultTimeout)
	if timeout > 0 {
		return timeout
	}
	if version := c.config.minorVersion; version > 0 && version < 38 {
		c.fail(service.at("timeout"), "before Envoy 1.38, a timeout of 0s fails every check; write 600s")
	}
	return forever
}

// checkEnforced finds the settings by which the filter skips requests, or only watches.
func (c *checker) checkEnforced(f *filter) {
	if f.at("shadow_mode").isTrue() {
		c.warn(f.at("shadow_mode"), "in shadow_mode Envoy refuses nothing; remove it when the trial is over")
	}
	if enabled := f.at("filter_enabled"); enabled.present() {
		whole := map[string]float64{"TEN_THOUSAND": 1e4, "MILLION": 1e6}[enabled.at("default_value", "denominator").text()]
		if enabled.at("default_value", "numerator").number() < cmp.Or(whole, 100) {
			c.warn(enabled, "filter_enabled lets requests pass unchecked; remove it, or raise it to 100%%")
		}
	}
	if condition := f.at("filter_enabled_metadata"); condition.present() && !f.isIstioCustom() {
		c.warn(condition, "a request that does not match filter_enabled_metadata passes unchecked; remove it, unless that is meant")
	}
}

func (c *checker) checkBody(body node) {
	if body.at("max_request_bytes").number() > harmlessBodyBytes {
		c.warn(body, "extauthz reads no body, yet must hold each one in memory, and a check over 16 MiB gets 413; remove with_request_body from its filter")
	}
}

func (c *checker) checkRetries(retries node, timeout time.Duration) {
	if !retries.present() {
		return
	}
	unanswered := []string{"", "connect-failure", "refused-stream", "reset", "reset-before-request"}
	for condition := range strings.SplitSeq(retries.at("retry_on").text(), ",") {
		if !slices.Contains(unanswered, strings.TrimSpace(condition)) {
			c.warn(retries.at("retry_on"), "a retry on %.40s may count one request twice; retry only on connect-failure,refused-stream,reset", condition)
		}
	}
	backOff := retries.at("retry_back_off")
	perTry := backOff.at("max_interval").duration(10 * backOff.at("base_interval").duration(time.Second))
	if perTry < min(timeout, floodProofTimeout) {
		c.warn(cmp.Or(backOff, retries), "Envoy ends each try after the back-off's max_interval, here %v, which cuts the timeout short; set max_interval to the timeout", perTry)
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
	switch kind := cluster.at("type").text(); {
	case kind == "EDS": // the control plane takes a stopping replica out first
	case kind != "STRICT_DNS" && len(cluster.at("load_assignment").find(has("endpoint"))) < 2: // there is no other replica to try
	case !retries.at("retry_host_predicate").mentions("previous"):
		c.warn(cmp.Or(retries, cluster), "when a replica stops, checks fail on it while others are well; give grpc_service the retry_policy of deploy/envoy.yaml, with its previous_hosts")
	}
}

// checkPatientCluster checks what must go with a long timeout.
func (c *checker) checkPatientCluster(cluster, http2 node) {
	if !http2.at("connection_keepalive", "interval").present() {
		c.warn(http2, "with so long a timeout, requests hang on a frozen replica; add connection_keepalive: {interval: 1s, timeout: 4s}")
	}
	panicThreshold := cluster.at("common_lb_config", "healthy_panic_threshold")
	unwatched := !cluster.at("health_checks").present() && !cluster.at("outlier_detection").present()
	switch {
	case unwatched && cluster.at("type").text() == "EDS": // the control plane takes a frozen replica out
	case unwatched:
		c.warn(cluster, "Envoy goes on sending checks to a frozen replica, and each waits; add the health_checks of deploy/envoy.yaml")
	case !panicThreshold.present() || panicThreshold.at("value").number() > 0:
		c.warn(cluster, "when most replicas are unhealthy Envoy sends them checks anyway, and each waits; set common_lb_config's healthy_panic_threshold to {value: 0}")
	}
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
