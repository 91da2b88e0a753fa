package e2e

// The harness: starting stores, extauthz and Envoy.

import (
	"fmt"
	"testing"

	"extauthz/test/rig"
)

// stores starts each kind of store, and gives its URL.
var stores = map[string]func(*rig.Rig) string{
	"memory":    func(*rig.Rig) string { return "memory:" },
	"redis":     func(r *rig.Rig) string { return r.Redis().URL },
	"memcached": func(r *rig.Rig) string { return r.Memcached().URL + "," + r.Memcached().Addr },
	"postgres":  func(r *rig.Rig) string { return r.Postgres().URL },
	"sqlite":    (*rig.Rig).SQLite,
}

var (
	recordStores = []string{"memcached", "postgres", "sqlite"}
	sharedStores = append([]string{"redis"}, recordStores...)
)

// parallel marks a test as parallel, and returns its rig.
func parallel(t *testing.T) *rig.Rig {
	t.Parallel()
	return rig.New(t)
}

// quickOrLong picks a size by whether this is a soak.
func quickOrLong[T any](quick, long T) T {
	if rig.Soak() {
		return long
	}
	return quick
}

// onEachStore runs a test on the two stores that have algorithms of their own, or in a soak on all.
func onEachStore(t *testing.T, test func(r *rig.Rig, store string)) {
	onStores(t, quickOrLong([]string{"memory", "redis"}, append([]string{"memory"}, sharedStores...)), test)
}

func onStores(t *testing.T, names []string, test func(r *rig.Rig, store string)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			r := parallel(t)
			test(r, stores[name](r))
		})
	}
}

// serve starts extauthz on a policy that knows users as the shipped one does.
func serve(r *rig.Rig, policy string, args ...string) *rig.Extauthz {
	r.Helper()
	file := r.File("policy.yaml", "identity: {user: {header: x-user-id}}\n"+policy)
	return r.Extauthz(append([]string{"--policy", file}, args...)...)
}

// behind starts extauthz on a whole policy and a store, behind an Envoy with any edits.
func behind(r *rig.Rig, store, policy string, edits ...func(*rig.YAML)) (*rig.Envoy, *rig.Extauthz) {
	r.Helper()
	limiter := r.Extauthz("--policy", r.File("policy.yaml", policy), "--store", store)
	return r.EnvoyWith(rig.EnvoyConfig{Limiters: []string{limiter.Addr}, Edit: func(y *rig.YAML) {
		for _, edit := range edits {
			edit(y)
		}
	}}), limiter
}

// route adds a route that says keys, such as "scope: a, cost: 2".
func route(path, keys string) func(*rig.YAML) {
	return func(y *rig.YAML) {
		y.Add(rig.EnvoyRoutes, fmt.Sprintf("- {match: {path: %s}, route: {cluster: app}, metadata: {filter_metadata: {extauthz: {%s}}}}", path, keys))
	}
}
