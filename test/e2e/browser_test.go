package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"extauthz/test/rig"
)

func preflightFrom(client rig.Client, origin string) rig.Client {
	return client.With("Origin", origin).With("Access-Control-Request-Method", "GET").With("Access-Control-Request-Headers", "authorization")
}

func TestPreflightsDoNotLockASignedInBrowserOut(t *testing.T) {
	r := parallel(t)
	limiter := r.Extauthz("--policy", r.Path("deploy/policy.yaml"))
	envoy := r.Envoy(limiter.Addr)

	// Envoy answers the first origin's preflights, and the application the second's.
	for origin, counted := range map[string]float64{"https://app.example.com": 0, "https://other.test": 101} {
		before := limiter.Metric(checksTotal, "scope=preflight")
		preflight, alice := preflightFrom(envoy.Client().KeepAlive(), origin), envoy.User("alice").With("Origin", origin).KeepAlive()
		for range 101 {
			statuses(r, preflight, http.MethodOptions, "/", ok)
			statuses(r, alice, get, "/", ok)
		}
		equal(r, "preflights counted from "+origin, limiter.Metric(checksTotal, "scope=preflight")-before, counted)
	}
	passes(r, envoy.Client(), "/", 99, 100)
}

func TestOnlyTruePreflightsAreCountedApartAndThoseAreLimitedToo(t *testing.T) {
	r := parallel(t)
	envoy := r.Envoy(serve(r, anonAndUser+"  preflight: 3/hour").Addr)
	preflight := preflightFrom(envoy.Client(), "https://other.test")

	call(r, preflight, http.MethodOptions, "/", "a body", ok)
	statuses(r, preflight.With("Cookie", "a=b"), http.MethodOptions, "/", ok, tooMany)
	statuses(r, preflight, http.MethodOptions, "/", ok, ok, ok, tooMany)
}

func TestAScriptOnAnotherOriginCanReadA429(t *testing.T) {
	r := parallel(t)
	page := "http://" + r.App().Addr
	envoy, _ := behind(r, "memory:", "identity: {user: {claim: sub}}\nscopes: {upload: 1/hour}", func(y *rig.YAML) {
		y.Set(rig.EnvoyHost+"/typed_per_filter_config/envoy.filters.http.cors/allow_origin_string_match/0/exact", page)
	})
	b := newBrowser(r)
	b.do(chromedp.Navigate(page))
	upload := func() string {
		b.evaluate(fmt.Sprintf(`window.got = '', fetch('http://%s/upload', {headers: {Authorization: 'Bearer %s'}}).then(async reply => {
			const waits = reply.headers.get('Retry-After') > 0;
			window.got = [reply.status, reply.headers.get('X-Rate-Limit-Remaining'), waits, (await reply.text()).slice(0, 9)].join(' ');
		}, error => { window.got = error.message })`, envoy.Addr, envoy.App.Token("alice")))
		r.Await("the script to get an answer", func() bool { return b.evaluate("window.got") != "" })
		return b.evaluate("window.got")
	}

	equal(r, "the first upload", upload(), "200 0 false hello, al")
	equal(r, "the second", upload(), `429 0 true {"detail"`)
}

func TestAGRPCWebCallerSeesResourceExhausted(t *testing.T) {
	r := parallel(t)
	const filter = `- {name: grpc_web, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.grpc_web.v3.GrpcWeb}}`
	translated, _ := behind(r, "memory:", "default: api\nscopes: {api: 1/hour}", func(y *rig.YAML) { y.Add(rig.EnvoyHTTP+"/http_filters", filter) })
	untranslated, _ := behind(r, "memory:", "default: api\nscopes: {api: 1/hour}")

	for _, envoy := range []*rig.Envoy{translated, untranslated} {
		passes(r, envoy.Client(), "/", 0, 1)
		for _, contentType := range []string{"application/grpc-web", "application/grpc-web+proto", "application/grpc-web-text"} {
			reply := call(r, envoy.Client().With("Content-Type", contentType), post, "/a.B/C", "", ok)
			equal(r, "the status for "+contentType, header(reply, "Grpc-Status"), "8")
			contains(r, header(reply, "Grpc-Message"), "Too many requests")
			equal(r, "it says how long to wait", number(r, reply, "Retry-After") > 0, true)
		}
		equal(r, "requests that reached the app", envoy.App.Greetings(), 1)
	}
}
