package e2e

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"extauthz/test/rig"
)

const blockAlice = `{"caller": "user=alice", "rate": "0/s"}`

func TestOffLoopbackTheAdminPortNeedsAToken(t *testing.T) {
	r := parallel(t)
	contains(r, failsToStart(r, "--rate", "1/s", "--admin-listen", ":0"), "EXTAUTHZ_ADMIN_TOKEN")
	contains(r, failsToStart(r, "--rate", "1/s", "--admin-token", "short"), "at least 16")

	token := rand.Text()
	limiter := serve(r, strict, "--admin-token", token, "--log-level", "error")
	port := r.Client(limiter.AdminAddr).With("Host", "limiter.internal")
	call(r, port, get, "/v1/status", "", http.StatusUnauthorized)
	call(r, port, get, "/debug/pprof/heap", "", http.StatusUnauthorized)
	call(r, port.WithToken(rand.Text()), post, "/v1/overrides", blockAlice, http.StatusUnauthorized)
	call(r, port.WithToken(token), post, "/v1/overrides", blockAlice, ok)

	contains(r, command(r, 1, "top", "--admin", limiter.AdminAddr), "EXTAUTHZ_ADMIN_TOKEN")
	equal(r, "top with the token", r.StartEnv([]string{"EXTAUTHZ_ADMIN_TOKEN=" + token}, r.Binary(), "top", "--admin", limiter.AdminAddr).Wait(), 0)
	contains(r, limiter.Log(), "override set")
	lacks(r, limiter.Log(), token)
}

func TestAnotherWebsiteCanNeitherReadNorChangeAnything(t *testing.T) {
	r := parallel(t)
	limiter := serve(r, strict)
	port := r.Client(limiter.AdminAddr)
	for _, stranger := range []rig.Client{
		port.With("Origin", "https://other.test"), port.With("Origin", "null"), port.With("Origin", "http://127.0.0.1:1"),
		port.With("Sec-Fetch-Site", "cross-site"), port.With("Host", "rebound.test").With("Origin", "http://rebound.test"),
	} {
		call(r, stranger, get, "/v1/top", "", http.StatusForbidden)
		call(r, stranger, post, "/v1/overrides", blockAlice, http.StatusForbidden)
	}
	equal(r, "overrides", limiter.Metric("extauthz_overrides"), 0)
	contains(r, header(port.Get("/"), "Content-Security-Policy"), "frame-ancestors 'none'")

	call(r, port, post, "/v1/reset", `{"caller": ["user=a"], "scop": "api"}`, http.StatusBadRequest)
	// Without Expect, the refusal races with the sending of the body.
	call(r, port.With("Expect", "100-continue"), post, "/v1/usage", `{"caller": ["`+strings.Repeat("a", 1<<20)+`"]}`, http.StatusRequestEntityTooLarge)
}

func TestEveryAnswerFitsTheOpenAPIDocument(t *testing.T) {
	r := parallel(t)
	envoy, limiter := behind(r, "memory:", operated)
	exhaust(r, envoy.User("alice"), "/upload", 2)
	port := r.Client(limiter.AdminAddr)
	document, err := openapi3.NewLoader().LoadFromData([]byte(port.Get("/openapi.json").Body))
	r.Must(err)

	for _, c := range []struct {
		method, path, body string
		status             int
	}{
		{get, "/v1/status", "", ok},
		{get, "/v1/top", "", ok},
		{post, "/v1/overrides", blockAlice, ok},
		{post, "/v1/overrides/import", "user,rate,x\nbob,1/s", ok},
		{post, "/v1/overrides/import", "user,rate\nbob,1", http.StatusUnprocessableEntity},
		{get, "/v1/overrides", "", ok},
		{post, "/v1/usage", `{"caller": ["user=alice"]}`, ok},
		{post, "/v1/reset", `{"caller": ["user=alice"]}`, ok},
		{post, "/v1/overrides/remove", `{"caller": "user=alice"}`, ok},
		{post, "/v1/overrides/remove", `{"caller": "user=alice"}`, http.StatusNotFound},
	} {
		reply := call(r, port, c.method, c.path, c.body, c.status)
		responses := document.Paths.Find(c.path).GetOperation(c.method).Responses
		var answer any
		r.Must(json.Unmarshal([]byte(reply.Body), &answer))
		r.Must(cmp.Or(responses.Status(c.status), responses.Default()).Value.Content.Get("application/json").Schema.Value.VisitJSON(answer))
	}
}
