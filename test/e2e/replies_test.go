package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"extauthz/test/rig"
)

func TestTheOneTooManyGetsA429ThatExplainsItself(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		envoy := r.Envoy(serve(r, "scopes: {upload: 2/hour}", "--store", store).Addr)
		alice := envoy.User("alice")
		start := time.Now()

		first := passes(r, alice, "/upload", 1, 2)
		equal(r, "the first Reset", header(first, "X-Rate-Limit-Reset"), "3600")
		equal(r, "Retry-After on a 200", header(first, "Retry-After"), "")
		passes(r, alice, "/upload", 0, 2)
		refusal := refused(r, alice, "/upload", 2)

		least := 3600 - int(time.Since(start).Seconds()) - 1
		for _, name := range []string{"Retry-After", "X-Rate-Limit-Reset"} {
			if seconds := number(r, refusal, name); seconds < least || seconds > 3600 {
				r.Fatalf("%s is %d, want %d to 3600", name, seconds, least)
			}
		}
		var body struct {
			Detail     string `json:"detail"`
			Scope      string `json:"scope"`
			RetryAfter int    `json:"retry_after"`
		}
		r.Must(json.Unmarshal([]byte(refusal.Body), &body))
		equal(r, "Content-Type", header(refusal, "Content-Type"), "application/json")
		equal(r, "the body has a detail", body.Detail != "", true)
		equal(r, "the body's scope", body.Scope, "upload")
		equal(r, "the body's retry_after", body.RetryAfter, number(r, refusal, "Retry-After"))
		equal(r, "requests that reached the app", envoy.App.Greetings(), 2)
	})
}

func TestWaitingRetryAfterIsEnough(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		client := r.Envoy(r.Extauthz("--rate", "2/2s", "--store", store).Addr).Client()
		var reply rig.Reply
		r.Await("a refusal", func() bool {
			reply = client.Get("/")
			return reply.Status == http.StatusTooManyRequests
		})

		time.Sleep(time.Duration(number(r, reply, "Retry-After")) * time.Second)

		equal(r, "status after the wait", client.Get("/").Status, http.StatusOK)
	})
}

func TestOurHeadersReplaceTheAppsOwn(t *testing.T) {
	r := parallel(t)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Rate-Limit-Limit", "999")
		w.Header().Set("X-Rate-Limit-Remaining", "999")
	}))
	t.Cleanup(app.Close)
	envoy := r.EnvoyWith(rig.EnvoyConfig{
		Limiters: []string{r.Extauthz("--rate", "2/hour").Addr},
		Edit:     func(y *rig.YAML) { rig.SetEndpoints(y, "app", app.Listener.Addr().String()) },
	})

	passes(r, envoy.Client(), "/", 1, 2)
}

func TestAGRPCCallerSeesResourceExhausted(t *testing.T) {
	r := parallel(t)
	envoy := r.EnvoyWith(rig.EnvoyConfig{
		Limiters: []string{r.Extauthz("--rate", "1/hour").Addr},
		Edit: func(y *rig.YAML) {
			y.Add(rig.EnvoyClusters+"/app", `
typed_extension_protocol_options:
  envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
    "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
    explicit_http_config: {http2_protocol_options: {}}
`)
		},
	})
	app := grpc_health_v1.NewHealthClient(r.GRPC(envoy.Addr))

	for _, want := range []codes.Code{codes.OK, codes.ResourceExhausted} {
		_, err := app.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		equal(r, "gRPC status", status.Code(err), want)
		equal(r, "the message says why", strings.Contains(status.Convert(err).Message(), "Too many requests"), err != nil)
	}
}

func TestTheAccessLogAndMetricsNameScopeAndVerdict(t *testing.T) {
	r := parallel(t)
	limiter := serve(r, "scopes: {upload: 1/hour}")
	envoy := r.Envoy(limiter.Addr)

	exhaust(r, envoy.User("alice"), "/upload", 1)

	type entry struct {
		Status         int
		Scope, Verdict string
	}
	for _, want := range []entry{{200, "upload", "allowed"}, {429, "upload", "refused"}} {
		envoy.Await("an access log line that says "+want.Verdict, func() bool {
			for line := range strings.Lines(envoy.Log()) {
				var got entry
				if json.Unmarshal([]byte(line), &got) == nil && got == want {
					return true
				}
			}
			return false
		})
		equal(r, want.Verdict+" checks", limiter.Metric(checksTotal, "scope=upload", "verdict="+want.Verdict), 1)
	}
}
