package main

import (
	"net"
	"os"

	"extauthz/test/load"
	"extauthz/test/rig"
)

// A server is a contestant.
type server struct {
	name string
	// binaryEnv names the variable that holds a peer's path.
	binaryEnv string
	// start returns once the server is ready, with the turn's process, addr, call and checks set.
	start func(*turn)
}

func (s *server) present() bool { return s.binaryEnv == "" || os.Getenv(s.binaryEnv) != "" }

var (
	onRedis = &server{name: "extauthz", start: func(t *turn) { startExtauthz(t, "--store", t.startRedis().URL) }}
	// With no port to show them, it gathers neither metrics nor top callers.
	unobserved = &server{name: "with neither", start: func(t *turn) {
		launchExtauthz(t, "--store", t.startRedis().URL, "--metrics-listen", "off", "--admin-listen", "off")
	}}
)

func (t *turn) startRedis() *rig.Redis {
	t.redis, t.checks = t.Redis(), append(t.checks, t.checkRecords)
	return t.redis
}

// startExtauthz leaves every setting at its default, which the rig's Extauthz does not.
func startExtauthz(t *turn, args ...string) {
	metrics := t.Addr()
	t.adminAddr = t.Addr()
	launchExtauthz(t, append(args, "--metrics-listen", metrics, "--admin-listen", t.adminAddr)...)
	t.checks = append(t.checks, func() { t.checkMetrics(metrics) })
}

func launchExtauthz(t *turn, args ...string) {
	t.addr, t.call, t.policyPath = t.Addr(), load.Check(t.work.request), t.File("policy.yaml", t.work.policyFile())
	t.process = t.Start(t.Binary(), append([]string{"serve", "--policy", t.policyPath, "--listen", t.addr}, args...)...)
	t.process.AwaitLog(`"serving"`)
	t.checks = append(t.checks, t.checkHeaderNames)
}

func (t *turn) awaitListening(addrs ...string) {
	for _, addr := range addrs {
		t.process.Await("a listener on "+addr, func() bool {
			conn, err := net.Dial("tcp", addr)
			return err == nil && conn.Close() == nil
		})
	}
}

// throughEnvoy puts the shipped Envoy configuration and an app in front of a limiter. It
// checks no tokens and writes no access log: their cost would only hide the limiter's.
func throughEnvoy(limiter *server, edits ...func(*rig.YAML)) *server {
	return &server{name: limiter.name, start: func(t *turn) {
		limiter.start(t)
		envoy := t.EnvoyWith(rig.EnvoyConfig{Limiters: []string{t.addr}, Edit: func(y *rig.YAML) {
			y.Set(rig.EnvoyJWT+"/rules", "[]")
			// Each of these two would remove the load's x-user-id.
			y.Set(rig.EnvoyJWT+"/providers/issuer/claim_to_headers", "[]")
			y.Set(rig.EnvoyHTTP+"/early_header_mutation_extensions", "[]")
			y.Set(rig.EnvoyHTTP+"/access_log", "[]")
			y.Set(rig.EnvoyRoutes, "[{match: {prefix: /}, route: {cluster: app}, "+
				"metadata: {filter_metadata: {extauthz: {scope: "+scopeName+"}}}}]")
			// Otherwise one worker may get both connections, by chance.
			y.Add(rig.EnvoyListener, "{connection_balance_config: {exact_balance: {}}}")
			for _, edit := range edits {
				edit(y)
			}
		}})
		t.addr, t.call = envoy.Addr, load.Get(t.work.request)
	}}
}

// unfiltered is the same Envoy, but asks no limiter.
var unfiltered = throughEnvoy(&server{name: "with no limiter", start: constantServer.start}, func(y *rig.YAML) {
	y.Add(rig.EnvoyHTTP+"/http_filters/envoy.filters.http.ext_authz", "{disabled: true}")
})
