package server

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"extauthz/internal/authz"
	"extauthz/internal/certs"
	"extauthz/internal/override"
)

// port is one address, and the server behind it. To add a protocol, add a port to server.ports.
type port struct {
	flag    string // for errors
	address string
	// serve returns when the port is closed, or fails.
	serve func(net.Listener) error
	// drain, if there is one, stops taking calls and waits for those in flight.
	drain func()
	// close ends everything at once, a drain included.
	close func()
}

// ports returns the ports that are switched on. The probes come last, so a
// replica is ready only once the others listen.
func (s *server) ports() ([]port, error) {
	checks, err := s.checksPort()
	if err != nil {
		return nil, err
	}
	ports := []port{checks}
	if s.AdminListen != Off {
		ports = append(ports, s.httpPort("--admin-listen", s.AdminListen, s.adminHandler()))
	}
	if s.MetricsListen != Off {
		ports = append(ports, s.httpPort("--metrics-listen", s.MetricsListen, s.probesHandler()))
	}
	return ports, nil
}

func (s *server) checksPort() (port, error) {
	var options []grpc.ServerOption
	if s.TLS != (certs.Files{}) {
		config, err := s.TLS.ServerConfig(s.Log)
		if err != nil {
			return port{}, fmt.Errorf("--tls-cert, --tls-key and --tls-client-ca: %w", err)
		}
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	checks := authz.NewServer(authz.AnswerBy(s.engine), s.MaxConnectionAge, options...)
	s.health.SetServingStatus(authz.ServiceName, healthv1.HealthCheckResponse_SERVING)
	healthv1.RegisterHealthServer(checks, s.health)
	reflection.Register(checks)
	return port{flag: "--listen", address: s.Listen, serve: checks.Serve, drain: checks.GracefulStop, close: checks.Stop}, nil
}

// httpPort has no drain, so that probes and metrics are served to the end.
func (s *server) httpPort(flag, address string, handler http.Handler) port {
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          zap.NewStdLog(s.Log),
	}
	serve := func(listener net.Listener) error {
		err := web.Serve(listener)
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return err
	}
	return port{flag: flag, address: address, serve: serve, close: func() { _ = web.Close() }}
}

// probesHandler serves the metrics port. Readiness ignores the stores. Without
// them a replica still answers, and every replica would lose them at once.
//
// A new replica does wait to read the overrides, so that a rollout keeps the
// replicas that have them. The wait is bounded, so that it can still start in an outage.
func (s *server) probesHandler() http.Handler {
	waitUntil := time.Now().Add(s.OverridesWait)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.metrics.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s.draining.Load() {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		if s.overridesUnread() && time.Now().Before(waitUntil) {
			http.Error(w, override.ErrNotLoaded.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
