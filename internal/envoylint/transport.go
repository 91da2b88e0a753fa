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
	c.checkCluster(service, timeout)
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

// denominators are those of a FractionalPercent, other than the default of 100.
var denominators = map[string]float64{"TEN_THOUSAND": 1e4, "MILLION": 1e6}

// checkEnforced finds the settings by which the filter skips requests, or only watches.
func (c *checker) checkEnforced(f *filter) {
	if f.at("shadow_mode").isTrue() {
		c.warn(f.at("shadow_mode"), "in shadow_mode Envoy refuses nothing; remove it when the trial is over")
	}
	if enabled := f.at("filter_enabled"); enabled.present() {
		share := enabled.at("default_value")
		whole := cmp.Or(denominators[share.at("denominator").text()], 100)
		if share.at("numerator").number() < whole {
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
	base := backOff.at("base_interval").duration(time.Second)
	perTry := backOff.at("max_interval").duration(10 * base)
	if perTry < min(timeout, floodProofTimeout) {
		c.warn(cmp.Or(backOff, retries), "Envoy ends each try after the back-off's max_interval, here %v, which cuts the timeout short; set max_interval to the timeout", perTry)
	}
}
