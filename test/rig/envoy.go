package rig

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Paths into deploy/envoy.yaml, for EnvoyConfig.Edit.
const (
	EnvoyListener = "static_resources/listeners/public"
	EnvoyHTTP     = EnvoyListener + "/filter_chains/0/filters/0/typed_config"
	EnvoyHost     = EnvoyHTTP + "/route_config/virtual_hosts/0"
	EnvoyRoutes   = EnvoyHost + "/routes"
	EnvoyJWT      = EnvoyHTTP + "/http_filters/envoy.filters.http.jwt_authn/typed_config"
	EnvoyExtAuthz = EnvoyHTTP + "/http_filters/envoy.filters.http.ext_authz/typed_config"
	EnvoyClusters = "static_resources/clusters"
	// EnvoyHTTP2 is the HTTP/2 options of the cluster extauthz.
	EnvoyHTTP2 = EnvoyClusters + "/extauthz/typed_extension_protocol_options/envoy.extensions.upstreams.http.v3.HttpProtocolOptions/explicit_http_config/http2_protocol_options"
)

// EnvoyConfig says how an Envoy differs from deploy/envoy.yaml. Beyond this, only its
// addresses change, and its timeouts grow so that a busy machine fails no check.
type EnvoyConfig struct {
	Limiters []string    // the gRPC address of each replica
	App      *App        // default: a new one
	Workers  int         // default: 2
	Edit     func(*YAML) // further changes, made last
	// ShippedTimeouts leaves the timeouts alone, for a test of a fault.
	ShippedTimeouts bool
}

// Envoy is a running Envoy.
type Envoy struct {
	*Process
	Addr      string // where clients connect, as 127.0.0.1:PORT
	AdminAddr string
	App       *App
}

// Envoy starts Envoy on deploy/envoy.yaml, in front of a new App. It spreads its checks over
// the given gRPC addresses.
func (r *Rig) Envoy(limiters ...string) *Envoy {
	r.Helper()
	return r.EnvoyWith(EnvoyConfig{Limiters: limiters})
}

// EnvoyWith is Envoy with more choices.
func (r *Rig) EnvoyWith(config EnvoyConfig) *Envoy {
	r.Helper()
	program := r.Tool("envoy")
	e := &Envoy{Addr: r.Addr(), AdminAddr: r.Addr(), App: config.App}
	if e.App == nil {
		e.App = r.App()
	}
	y := r.YAML("deploy/envoy.yaml")
	e.setAddresses(y, config.Limiters)
	if !config.ShippedTimeouts {
		lengthenTimeouts(y)
	}
	if config.Edit != nil {
		config.Edit(y)
	}
	e.Process = r.Start(program,
		"--config-path", r.File("envoy.yaml", y.String()),
		"--concurrency", strconv.Itoa(cmp.Or(config.Workers, 2)),
		"--disable-hot-restart", // lets several run at once
		"--log-level", "warn",
		"--file-flush-interval-msec", "50",
	)
	e.Await("Envoy to be ready", func() bool {
		return r.Client(e.AdminAddr).answersOK("/ready") && e.Stat("listener_manager.workers_started") == 1
	})
	// Envoy is ready once it knows one replica, and would send that one all the first checks.
	e.Await("Envoy to try every replica", func() bool {
		return e.Stat("cluster.extauthz.membership_total") == len(config.Limiters) &&
			!strings.Contains(r.Client(e.AdminAddr).Get("/clusters").Body, "pending_active_hc")
	})
	return e
}

// Client returns an anonymous caller at 127.0.0.1.
func (e *Envoy) Client() Client {
	return e.rig.Client(e.Addr)
}

// User returns a caller with a valid token. See App.Token for claims.
func (e *Envoy) User(name string, claims ...string) Client {
	e.rig.Helper()
	return e.Client().WithToken(e.App.Token(name, claims...))
}

// Stat returns one of Envoy's counters or gauges, such as "http.public.ext_authz.error".
func (e *Envoy) Stat(name string) int {
	e.rig.Helper()
	for line := range strings.Lines(e.rig.Client(e.AdminAddr).Get("/stats").Body) {
		if text, found := strings.CutPrefix(line, name+": "); found {
			value, err := strconv.Atoi(strings.TrimSpace(text))
			e.rig.Must(err)
			return value
		}
	}
	e.rig.Fatalf("Envoy has no statistic named %s", name)
	return 0
}

func (e *Envoy) setAddresses(y *YAML, limiters []string) {
	y.Set("admin/address", socketAddress(e.AdminAddr))
	y.Set(EnvoyListener+"/address", socketAddress(e.Addr))
	y.Set(EnvoyJWT+"/providers/issuer/remote_jwks/http_uri/uri", "http://"+e.App.Addr+jwksPath)
	SetEndpoints(y, "app", e.App.Addr)
	SetEndpoints(y, "issuer", e.App.Addr)
	SetEndpoints(y, "extauthz", limiters...)
}

// SetEndpoints points a cluster of deploy/envoy.yaml at addresses, each "HOST:PORT".
func SetEndpoints(y *YAML, cluster string, addrs ...string) {
	endpoints := make([]string, len(addrs))
	for i, addr := range addrs {
		endpoints[i] = fmt.Sprintf("{endpoint: {address: %s}}", socketAddress(addr))
	}
	y.Set(EnvoyClusters+"/"+cluster+"/load_assignment/endpoints/0/lb_endpoints", "["+strings.Join(endpoints, ", ")+"]")
}

func socketAddress(addr string) string {
	host, port, _ := net.SplitHostPort(addr) // Envoy reports a malformed one
	return fmt.Sprintf("{socket_address: {address: %q, port_value: %s}}", host, port)
}

func lengthenTimeouts(y *YAML) {
	for _, path := range []string{
		EnvoyHTTP2 + "/connection_keepalive/timeout",
		EnvoyJWT + "/providers/issuer/remote_jwks/http_uri/timeout",
		EnvoyClusters + "/extauthz/connect_timeout",
		EnvoyClusters + "/extauthz/health_checks/0/timeout",
	} {
		y.Set(path, fmt.Sprintf("%gs", (Patience/2).Seconds()))
	}
}
