package server

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"extauthz/internal/authz"
	"extauthz/internal/certs"
)

// stopWithin bounds the wait for checks in flight, after the drain.
const stopWithin = 5 * time.Second

func (s *server) serveChecks(answer authz.Answer) (*grpc.Server, error) {
	var options []grpc.ServerOption
	if s.TLS != (certs.Files{}) {
		config, err := s.TLS.ServerConfig(s.Log)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert, --tls-key and --tls-client-ca: %w", err)
		}
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	listener, err := listen("--listen", s.Listen)
	if err != nil {
		return nil, err
	}
	checks := authz.NewServer(answer, s.MaxConnectionAge, options...)
	s.health.SetServingStatus(authz.ServiceName, healthv1.HealthCheckResponse_SERVING)
	healthv1.RegisterHealthServer(checks, s.health)
	reflection.Register(checks)
	go func() { s.failed <- checks.Serve(listener) }()
	return checks, nil
}

func (s *server) serveHTTP(flag, address string, handler http.Handler) (*http.Server, error) {
	web := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: zap.NewStdLog(s.Log)}
	if address == Off {
		return web, nil
	}
	listener, err := listen(flag, address)
	if err != nil {
		return nil, err
	}
	go func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- err
		}
	}()
	return web, nil
}

// probes serves the metrics port. Readiness ignores the stores: without them a
// replica still answers, and every replica would lose them at once.
func (s *server) probes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.metrics.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s.draining.Load() {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}

// drain drops readiness and goes on answering while proxies notice. A proxy
// that is only told to go away dials the same replica again.
func (s *server) drain(checks *grpc.Server) {
	s.draining.Store(true)
	s.health.Shutdown()
	s.Log.Info("draining", zap.Duration("delay", s.DrainDelay))
	time.Sleep(s.DrainDelay)
	defer time.AfterFunc(stopWithin, checks.Stop).Stop()
	checks.GracefulStop()
	s.Log.Info("stopped")
}
