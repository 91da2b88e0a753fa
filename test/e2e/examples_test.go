package e2e

import (
	"fmt"
	"testing"

	"extauthz/test/rig"
)

func example(r *rig.Rig, name, store string) *rig.Envoy {
	r.Helper()
	path := r.Path("examples/" + name)
	lacks(r, command(r, 0, "validate", "--policy", path), "warning")
	return r.Envoy(r.Extauthz("--policy", path, "--store", store).Addr)
}

func TestTheDRFExample(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		envoy := example(r, "drf.yaml", store)
		passes(r, envoy.User("alice"), "/contact", 59, 60)
		exhaust(r, envoy.User("alice").KeepAlive(), "/upload", 20)
		refused(r, envoy.User("alice"), "/upload.json", 20)
		passes(r, envoy.User("alice"), "/", 38, 60) // the refused upload cost nothing
		passes(r, envoy.Client(), "/", 59, 60)
	})
}

func TestTheYii2Example(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		envoy := example(r, "yii2.yaml", store)
		equal(r, "Reset", header(passes(r, envoy.User("alice"), "/", 99, 100), "X-Rate-Limit-Reset"), "6")
		bob := envoy.User("bob", `{"rate_limit": "2/600s"}`)
		equal(r, "headers on /feed", header(bob.Get("/feed"), "X-Rate-Limit-Limit"), "")
		passes(r, bob, "/", 0, 2)
		statuses(r, bob, get, "/feed", tooMany)
	})
}

func TestThePublicAPIExample(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		envoy := example(r, "public-api.yaml", store)
		left := func(client rig.Client, path string) string {
			reply := client.Get(path)
			return fmt.Sprint(header(reply, "X-RateLimit-Resource"), " ", header(reply, "X-RateLimit-Remaining"))
		}
		pro := envoy.User("alice", `{"plan": "pro", "org": "acme"}`)
		equal(r, "a stranger", left(envoy.Client(), "/"), "anon 59")
		equal(r, "a search", left(pro, "/search"), "search 29")
		equal(r, "after the search", left(pro, "/"), "core 4994")
		equal(r, "the top plan", left(envoy.User("bob", `{"plan": "enterprise", "org": "big"}`), "/"), " ")
	})
}

func TestTheLoginExample(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		client := example(r, "login.yaml", store).Client()
		statuses(r, client, post, "/login", ok, ok, ok, ok, ok, tooMany)
		statuses(r, client.From("127.0.0.2"), post, "/login", ok)
		passes(r, client, "/login", 599, 600)
		unlimited(r, client, "/healthz")
	})
}
