package rig

import (
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Extauthz is a running "extauthz serve".
type Extauthz struct {
	*Process
	Addr        string // the gRPC port, as 127.0.0.1:PORT
	MetricsAddr string // serves /metrics, /healthz and /readyz
	AdminAddr   string
}

// Extauthz starts "extauthz serve" on free ports, with any further arguments.
//
// The store timeout is long, so that a busy machine degrades no check. A test of a fault
// passes its own --store-timeout, which wins.
func (r *Rig) Extauthz(args ...string) *Extauthz {
	r.Helper()
	return r.ExtauthzEnv(nil, args...)
}

// ExtauthzEnv is Extauthz with more environment variables, each as "KEY=value".
func (r *Rig) ExtauthzEnv(env []string, args ...string) *Extauthz {
	r.Helper()
	longTimeout := []string{"--store-timeout", (Patience / 4).String()}
	e := r.startExtauthz(env, r.Binary(), append(longTimeout, args...))
	// The probes listen last. /readyz would also wait for a store that a test has taken down.
	e.Await("extauthz to listen", func() bool { return r.Client(e.MetricsAddr).answersOK("/healthz") })
	return e
}

// ExtauthzAsShipped starts "extauthz serve" with its default timeouts, and without the race
// detector, which would make it much slower than what users run.
func (r *Rig) ExtauthzAsShipped(args ...string) *Extauthz {
	r.Helper()
	e := r.startExtauthz(nil, r.FastBinary(), args)
	e.Await("extauthz to be ready", e.Ready)
	return e
}

func (r *Rig) startExtauthz(env []string, binary string, args []string) *Extauthz {
	r.Helper()
	e := &Extauthz{Addr: r.Addr(), MetricsAddr: r.Addr(), AdminAddr: r.Addr()}
	e.Process = r.StartEnv(env, binary, append([]string{
		"serve", "--listen", e.Addr, "--metrics-listen", e.MetricsAddr, "--admin-listen", e.AdminAddr,
		"--max-connection-age", "24h", // package load does not reconnect
	}, args...)...)
	if hasRaceDetector() {
		r.Cleanup(e.failOnRace)
	}
	return e
}

func (e *Extauthz) failOnRace() {
	if _, report, found := strings.Cut(e.Log(), "WARNING: DATA RACE"); found {
		e.rig.Fatalf("extauthz has a data race:%s", report)
	}
}

// Ready reports whether /readyz answers 200.
func (e *Extauthz) Ready() bool {
	return e.rig.Client(e.MetricsAddr).answersOK("/readyz")
}

// Metric is the Rig's Metric on this server's /metrics.
func (e *Extauthz) Metric(name string, labels ...string) float64 {
	e.rig.Helper()
	return e.rig.Metric(e.rig.Client(e.MetricsAddr).Get("/metrics").Body, name, labels...)
}

// GRPC returns a plain-text gRPC connection to addr, which closes when the Rig ends.
func (r *Rig) GRPC(addr string) *grpc.ClientConn {
	r.Helper()
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	r.Must(err)
	r.Cleanup(func() { _ = conn.Close() })
	return conn
}
