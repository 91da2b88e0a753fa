# Prometheus alert rules. List this file under rule_files, or put its groups in a PrometheusRule.
groups:
- name: extauthz
  rules:
  - alert: ExtauthzStoreDown
    expr: min by (store) (extauthz_store_up) == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "Store {{ $labels.store }} is down, so its limits follow on_store_error. The log says why."
  - alert: ExtauthzChecksDegraded
    expr: sum(rate(extauthz_checks_total{verdict="degraded"}[5m])) / sum(rate(extauthz_checks_total[5m])) > 0.01
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: Over 1% of checks get no answer from their store in time.
  - alert: ExtauthzSlowChecks
    expr: histogram_quantile(0.99, sum by (le) (rate(extauthz_check_duration_seconds_bucket[5m]))) > 0.05
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The slowest 1% of checks take over half of the default store timeout.
  - alert: ExtauthzPolicyBroken
    expr: max(extauthz_policy_stale) == 1
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: The policy file is broken. Running replicas keep the last good one, and new ones will not start.
  - alert: ExtauthzWrongSetUp
    expr: sum by (sign) (increase(extauthz_setup_signs_total[10m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "The set-up shows the sign {{ $labels.sign }}. The log has the fix."
  # These two catch what extauthz cannot see: checks that never reach it.
  - alert: ExtauthzGetsNoChecks
    expr: sum(rate(extauthz_check_duration_seconds_count[15m])) == 0 or absent(extauthz_build_info)
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: No check arrives. Unless there is no traffic, the proxies are not calling extauthz.
  # Istio keeps this counter only if proxyStatsMatcher names it, and puts the filter's stat_prefix
  # in its name. label_replace keeps counters of different names apart.
  - alert: EnvoyFailsOpen
    expr: |
      sum(rate(label_replace(
        {__name__=~"envoy_http_.*ext_authz_.*failure_mode_allowed"}, "counter", "$1", "__name__", "(.+)"
      )[5m:30s])) > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: Envoy cannot reach extauthz, and lets requests pass unlimited.
