package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"extauthz/test/load"
	"extauthz/test/rig"
)

func TestEveryMetricThatWeNameExists(t *testing.T) {
	r := parallel(t)
	envoy, limiter := behind(r, r.Redis().URL, operated)
	envoy.Client().Get("/")
	exposed := r.Client(limiter.MetricsAddr).Get("/metrics").Body + r.Client(envoy.AdminAddr).Get("/stats/prometheus").Body

	for _, name := range []string{"deploy/monitoring/alerts.yaml", "deploy/monitoring/dashboard.json", "docs/monitoring.md"} {
		content, err := os.ReadFile(r.Path(name))
		r.Must(err)
		metrics := regexp.MustCompile(`\b(extauthz|envoy|process)_[a-z_]+(\.\*[a-z_]+)*`).FindAllString(string(content), -1)
		equal(r, name+" names some metrics", len(metrics) > 5, true)
		for _, metric := range metrics {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + metric + `[{ ]`).MatchString(exposed) {
				t.Errorf("%s names %s, which is not exposed", name, metric)
			}
		}
	}
}

func TestSeriesDoNotGrowWithCallersOverridesOrUnknownScopes(t *testing.T) {
	r := parallel(t)
	f := newFleet(r, r.Redis().URL)
	callers, limiter := quickOrLong(5000, 1_000_000), f.replicas[0]
	series := func() int { return strings.Count(r.Client(limiter.MetricsAddr).Get("/metrics").Body, "\nextauthz_") }
	passes(r, f.envoys[0].User("alice"), "/", 4, 5)
	before := series()

	var file strings.Builder
	file.WriteString("user,rate\n")
	for i := range callers {
		fmt.Fprintf(&file, "u%08d,9/day\n", i)
	}
	operate(r, limiter, "override", "--file", r.File("rates.csv", file.String()), "--scope", "api")
	f.awaitOverrides(callers)
	result, err := load.Run(t.Context(), load.Plan{
		Addr: limiter.Addr, Call: load.Check(load.Small(load.Group)), Callers: load.InTurn(callers),
		InFlight: 64, Count: callers, For: 20 * time.Minute, Timeout: rig.Patience,
	})
	r.Must(err)

	equal(r, "checks with an unknown scope", int(limiter.Metric(signsTotal, "sign=unknown_scope")), result.Calls())
	equal(r, "series", series(), before)
}

func TestTracesFollowTheStandardVariables(t *testing.T) {
	r := parallel(t)
	exported := make(chan string, 100)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		exported <- request.URL.Path + " " + string(body)
	}))
	t.Cleanup(collector.Close)
	endpoint := "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL
	run := func(env ...string) (log string) {
		limiter := r.ExtauthzEnv(env, "--policy", r.File("policy.yaml", operated))
		exhaust(r, r.EnvoyWith(rig.EnvoyConfig{Limiters: []string{limiter.Addr}, Edit: func(y *rig.YAML) {
			y.Add(rig.EnvoyExtAuthz+"/grpc_service", "{initial_metadata: [{key: traceparent, value: 00-"+strings.Repeat("54", 16)+"-"+strings.Repeat("50", 8)+"-01}]}")
		}}).User("alice"), "/upload", 2)
		equal(r, "exit code", limiter.Stop(), 0)
		return limiter.Log()
	}

	run(endpoint, "OTEL_SDK_DISABLED=true")
	equal(r, "exports while disabled", len(exported), 0)

	contains(r, run(endpoint, "OTEL_TRACES_EXPORTER=console"), "OTEL_TRACES_EXPORTER is ignored")
	equal(r, "exports by another exporter", len(exported), 0)

	said := run(endpoint, "OTEL_SERVICE_NAME=edge-limiter", "OTEL_TRACES_EXPORTER=zipkin, otlp", "OTEL_RESOURCE_ATTRIBUTES=broken")
	contains(r, said, "zipkin", "OTEL_RESOURCE_ATTRIBUTES")
	var spans strings.Builder
	for len(exported) > 0 {
		spans.WriteString(<-exported)
	}
	// The ids above are these letters, as bytes.
	contains(r, spans.String(), "/v1/traces", "edge-limiter", "extauthz.Check", "upload", "refused", strings.Repeat("T", 16), strings.Repeat("P", 8))
	lacks(r, spans.String(), "alice")
}
