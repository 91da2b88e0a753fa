// Package server puts the parts of "extauthz serve" together, runs them, and
// stops them in the order that fails no request.
package server

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/health"

	"extauthz/internal/authz"
	"extauthz/internal/certs"
	"extauthz/internal/engine"
	"extauthz/internal/metrics"
	"extauthz/internal/override"
	"extauthz/internal/scope"
	"extauthz/internal/sign"
	"extauthz/internal/stores"
	"extauthz/internal/throttle"
	"extauthz/internal/throttle/memory"
	"extauthz/internal/top"
	"extauthz/internal/tracing"
)

// localBytes bounds the counts that are kept while a store is down.
const localBytes = 64 << 20

// Config is what "extauthz serve" was asked for.
type Config struct {
	Policy Source
	Shadow bool

	Store, StorePrefix string
	StoreTimeout       time.Duration

	Listen, MetricsListen   string
	AdminListen, AdminToken string
	TLS                     certs.Files
	DrainDelay              time.Duration
	MaxConnectionAge        time.Duration

	Version string
	Log     *zap.Logger
	Audit   *zap.Logger // for every change through the admin port, whatever the log's level
	Reload  <-chan os.Signal
}

type server struct {
	Config
	signs       *sign.Reporter
	metrics     *metrics.Metrics
	stores      *stores.Set
	overrides   *override.Book // nil if the store cannot hold them,
	noOverrides error          // and then why
	top         *top.Tracker
	engine      *engine.Engine
	loaded      atomic.Pointer[loaded]

	health   *health.Server
	draining atomic.Bool
	failed   chan error
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) (err error) {
	s := &server{Config: config, signs: sign.NewReporter(config.Log), top: top.New(), health: health.NewServer(), failed: make(chan error, 3)}
	s.metrics = metrics.New(config.Version, s.signs)
	if err := config.checkAdmin(); err != nil {
		return err
	}
	policy, err := s.loadFirstPolicy()
	if err != nil {
		return err
	}
	s.stores, err = stores.Open(stores.Config{
		Default: s.Store, Named: policy.StoreURLs(), Prefix: s.StorePrefix, Timeout: s.StoreTimeout,
		Log: s.Log, Metrics: s.metrics, Signs: s.signs,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stores.Close()) }()
	// These go on through the drain, and end before the stores close.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	s.overrides, s.noOverrides = s.followOverrides(background)
	s.engine = s.newEngine(policy)
	go s.watchPolicy(background)
	return s.serve(ctx)
}

// serve opens the ports, and closes them when ctx ends or one fails.
func (s *server) serve(ctx context.Context) (err error) {
	trace, stopTracing := tracing.Start(ctx, s.Version, s.Log)
	defer stopTracing()
	checks, err := s.serveChecks(authz.Limit(s.engine, trace))
	if err != nil {
		return err
	}
	defer checks.Stop()
	operators, err := s.serveHTTP("--admin-listen", s.AdminListen, s.adminPort())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, operators.Close()) }()
	probes, err := s.serveHTTP("--metrics-listen", s.MetricsListen, s.probes())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, probes.Close()) }()

	s.Log.Info("serving", zap.String("version", s.Version), zap.String("listen", s.Listen),
		zap.String("metrics_listen", s.MetricsListen), zap.String("admin_listen", s.AdminListen),
		zap.String("store", s.stores.Health()[0].Location), zap.Bool("shadow", s.Shadow))
	select {
	case err = <-s.failed:
	case <-ctx.Done():
		s.drain(checks)
	}
	return err
}

func (s *server) newEngine(policy *scope.Policy) *engine.Engine {
	config := engine.Config{Shadow: s.Shadow, Signs: s.signs, Limiter: throttle.NewLimiter(throttle.Config{
		Stores: s.stores.ByName, Local: memory.New(localBytes, throttle.Now, s.signs), Timeout: s.StoreTimeout,
	})}
	if s.overrides != nil {
		config.Overrides = s.overrides
	}
	// What no port would show is not gathered.
	if s.MetricsListen != Off {
		config.Observers = append(config.Observers, s.metrics)
	}
	if s.AdminListen != Off {
		config.Observers = append(config.Observers, s.top)
	}
	return engine.New(policy, config)
}
