package e2e

import (
	"testing"

	"extauthz/test/rig"
)

func TestTheShippedPolicy(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		envoy := r.Envoy(r.Extauthz("--policy", r.Path("deploy/policy.yaml"), "--store", store).Addr)
		alice, stranger := envoy.User("alice").KeepAlive(), envoy.Client().KeepAlive()

		exhaust(r, alice, "/upload", 20)
		passes(r, alice, "/contact", 999, 1000)
		passes(r, alice, "/", 999, 1000)
		passes(r, alice, "/elsewhere", 998, 1000)
		passes(r, envoy.User("bob"), "/upload", 19, 20)

		exhaust(r, stranger, "/", 100)
		refused(r, stranger, "/contact", 100) // anon applies on every route
		passes(r, alice, "/", 997, 1000)      // but not to a user at the same address
	})
}

func TestEveryWayToNameAScopeSharesItsCount(t *testing.T) {
	r := parallel(t)
	alice := r.EnvoyWith(rig.EnvoyConfig{
		Limiters: []string{serve(r, "scopes: {upload: 3/hour, contact: 10/hour}").Addr},
		Edit: func(y *rig.YAML) {
			y.Add(rig.EnvoyRoutes, `
- match: {path: /extension}
  route: {cluster: app}
  typed_per_filter_config:
    envoy.filters.http.ext_authz:
      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
      check_settings: {context_extensions: {scope: upload}}
- match: {path: /list}
  route: {cluster: app}
  metadata: {filter_metadata: {extauthz: {scope: [contact, upload]}}}
`)
		},
	}).User("alice")

	passes(r, alice, "/upload", 2, 3)
	passes(r, alice, "/extension", 1, 3)
	passes(r, alice, "/list", 0, 3)
	refused(r, alice, "/extension", 3)
	refused(r, alice, "/list", 3)
	passes(r, alice, "/contact", 8, 10) // of the two on /list, only the one that passed was charged
}

func TestALimitByAddressIgnoresTheUser(t *testing.T) {
	r := parallel(t)
	envoy := r.Envoy(serve(r, "default: [door]\nscopes: {door: {rate: 2/hour, by: address}}").Addr)

	passes(r, envoy.User("alice"), "/", 1, 2)
	passes(r, envoy.Client(), "/", 0, 2)
	refused(r, envoy.User("bob"), "/", 2)
	passes(r, envoy.User("bob").From("127.0.0.2"), "/", 1, 2)
}

func TestRetryAfterCoversEveryLimitOfAScope(t *testing.T) {
	onEachStore(t, func(r *rig.Rig, store string) {
		alice := r.Envoy(serve(r, "scopes: {upload: [1/hour, 1/day]}", "--store", store).Addr).User("alice")

		passes(r, alice, "/upload", 0, 1)

		if seconds := number(r, refused(r, alice, "/upload", 1), "Retry-After"); seconds <= 3600 {
			r.Fatalf("Retry-After is %d, which waits out only the hour", seconds)
		}
	})
}
