package authz

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"extauthz/internal/engine"
	"extauthz/internal/policyfile"
	"extauthz/internal/store/memory"
	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

func newEngine(tb testing.TB, policyText string) *engine.Engine {
	tb.Helper()
	p, problems := policyfile.Parse("policy.yaml", []byte(policyText))
	if p == nil {
		tb.Fatal(problems)
	}
	symptoms := symptom.NewReporter(zap.NewNop())
	store := memory.New(memory.DefaultMaxBytes, throttle.Now, symptoms)
	limiter := throttle.NewLimiter(throttle.Config{Stores: map[string]throttle.Store{throttle.DefaultStore: store}, Timeout: time.Second})
	return engine.New(p, engine.Config{Limiter: limiter, Symptoms: symptoms})
}

// expectReply reads the answer with the stock decoder, and compares it as lines of text.
func expectReply(t *testing.T, e *engine.Engine, request []byte, want string) {
	t.Helper()
	var reply authv3.CheckResponse
	if err := proto.Unmarshal(AnswerBy(e)(t.Context(), request, nil), &reply); err != nil {
		t.Fatal(err)
	}
	denied, metadata := reply.GetDeniedResponse(), reply.GetDynamicMetadata().AsMap()
	got := fmt.Sprintf("code %d, status %d, %s in %s\n", reply.GetStatus().GetCode(), denied.GetStatus().GetCode(), metadata["verdict"], metadata["scope"])
	var lines strings.Builder
	for _, option := range append(reply.GetOkResponse().GetResponseHeadersToAdd(), denied.GetHeaders()...) {
		if option.GetAppendAction() != corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD {
			t.Errorf("%v would double the upstream's header", option)
		}
		fmt.Fprintf(&lines, "%s: %s\n", option.GetHeader().GetKey(), option.GetHeader().GetValue())
	}
	if got, want = strings.TrimSpace(got+lines.String()+denied.GetBody()), strings.ReplaceAll(want, "\t", ""); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestRepliesInEveryStyle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock starts at 946684800, on 1 January 2000
		e := newEngine(t, `{default: api, headers: [x-rate-limit, github, ietf], scopes: {api: [2/10s, 9/month, {rate: 5/s, shadow: true}]}}`)
		request := wireOf(t, peer+","+joined)
		expectReply(t, e, request, `code 0, status 0, allowed in api
			x-rate-limit-limit: 2
			x-rate-limit-remaining: 1
			x-rate-limit-reset: 10
			x-ratelimit-limit: 2
			x-ratelimit-remaining: 1
			x-ratelimit-used: 1
			x-ratelimit-reset: 946684810
			x-ratelimit-resource: api
			ratelimit-policy: "api-1";q=2;w=10, "api-2";q=9
			ratelimit: "api-1";r=1;t=10, "api-2";r=8;t=2678400`)
		time.Sleep(3500 * time.Millisecond)
		quiet := wireOf(t, peer+`,"contextExtensions": {"headers": "none"}, "request": {"http": {"headers": {"content-type": "application/grpc+proto"}}}`)
		expectReply(t, e, quiet, `code 0, status 0, allowed in api`)
		expectReply(t, e, quiet, `code 8, status 200, refused in api
			retry-after: 7
			grpc-status: 8
			grpc-message: {"detail":"Too many requests. Try again in 7 s.","scope":"api","retry_after":7}`)
	})
}

func TestACostAboveNPromisesNoRetry(t *testing.T) {
	expectReply(t, newEngine(t, `{default: api, scopes: {api: 100/min}}`), wireOf(t, joined+`,"contextExtensions": {"cost": "101"}`),
		`code 8, status 429, refused in api
		content-type: application/json
		x-rate-limit-limit: 100
		x-rate-limit-remaining: 100
		x-rate-limit-reset: 1
		{"detail":"This request is more than the rate limit allows, so waiting will not help.","scope":"api","retry_after":null}`)
}

func TestABlockedRequestIsToldSo(t *testing.T) {
	expectReply(t, newEngine(t, `{default: api, scopes: {api: 0/min}}`), wireOf(t, joined),
		`code 8, status 429, refused in api
		content-type: application/json
		x-rate-limit-limit: 0
		x-rate-limit-remaining: 0
		x-rate-limit-reset: 1
		{"detail":"This request is blocked.","scope":"api","retry_after":null}`)
}

func TestAPanicInTheTranslationCostsOnlyItsOwnCheck(t *testing.T) {
	e := newEngine(t, `{default: api, headers: none, scopes: {api: 100/min}}`)
	e.Observers = []engine.Observer{observerFunc(func(d *engine.Decision) {
		if d.Passed() {
			d.Status, d.Deciding = http.StatusTooManyRequests, nil // no reply can be built from this
		}
	})}
	expectReply(t, e, wireOf(t, joined), `code 13, status 500, refused in none
		content-type: application/json
		{"detail":"The rate limiter failed on this request.","scope":"none","retry_after":null}`)
	e.Observers = nil
	expectReply(t, e, wireOf(t, joined), `code 0, status 0, allowed in api`)
}

type observerFunc func(*engine.Decision)

func (f observerFunc) Decided(_ context.Context, d *engine.Decision) { f(d) }

// browserCheck is a check with the usual kilobyte of headers.
func browserCheck(b *testing.B) []byte {
	var headers strings.Builder
	for i := range 15 {
		fmt.Fprintf(&headers, `"x-header-%d": %q, `, i, strings.Repeat("v", 60))
	}
	return wireOf(b, peer+","+extensions+`, "request": {"http": {"method": "GET", "path": "/p", "headers": {`+headers.String()+`"x-user-id": "alice"}}}`)
}

// BenchmarkCheck is all of a check but gRPC, on the memory store.
func BenchmarkCheck(b *testing.B) {
	answer := AnswerBy(newEngine(b, `{identity: {user: {header: x-user-id}}, scopes: {c: 1_000_000_000/s}}`))
	request, buffer := browserCheck(b), make([]byte, 0, 1024)
	b.ReportAllocs()
	for b.Loop() {
		answer(b.Context(), request, buffer)
	}
}

// BenchmarkStockDecoder only decodes the same check.
func BenchmarkStockDecoder(b *testing.B) {
	request := browserCheck(b)
	b.ReportAllocs()
	for b.Loop() {
		if err := proto.Unmarshal(request, new(authv3.CheckRequest)); err != nil {
			b.Fatal(err)
		}
	}
}
