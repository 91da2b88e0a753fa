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

	"extauthz/internal/certs"
	"extauthz/internal/engine"
	"extauthz/internal/override"
	"extauthz/internal/scope"
	"extauthz/internal/store"
	"extauthz/internal/symptom"
	"extauthz/internal/telemetry"
	"extauthz/internal/throttle"
	"extauthz/internal/top"
)

// Config is what "extauthz serve" was asked for. Most fields are its flags.
type Config struct {
	Policy Source
	Shadow bool

	Store        string
	StorePrefix  string
	StoreTimeout time.Duration
	// SplitInOutage says that each replica passes only its share while a store is away.
	SplitInOutage bool

	Listen           string
	MetricsListen    string
	AdminListen      string
	AdminToken       string
	OverridesWait    time.Duration
	TLS              certs.Files
	DrainDelay       time.Duration
	MaxConnectionAge time.Duration

	Version string
	Log     *zap.Logger
	// Audit logs every change through the admin port, whatever the level of Log.
	Audit *zap.Logger
	// Reload receives the signals that ask for the policy to be read again.
	Reload <-chan os.Signal
}

type server struct {
	Config
	symptoms *symptom.Reporter
	metrics  *telemetry.Metrics
	top      *top.Tracker
	stores   *store.Set
	engine   *engine.Engine
	loaded   atomic.Pointer[loadedPolicy]

	// overrides is nil if the store cannot hold them. noOverrides then says why.
	overrides   *override.Registry
	noOverrides error

	health   *health.Server
	draining atomic.Bool
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) (err error) {
	if err := config.checkAdmin(); err != nil {
		return err
	}
	s := &server{Config: config, symptoms: symptom.NewReporter(config.Log), top: top.New(), health: health.NewServer()}
	s.metrics = telemetry.New(config.Version, s.symptoms)

	policy, err := s.loadFirstPolicy()
	if err != nil {
		return err
	}
	s.stores, err = s.openStores(policy)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stores.Close()) }()

	// The background work goes on through the drain, and ends before the stores close.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBackground()
	s.overrides, s.noOverrides = s.followOverrides(background)
	limiter, stopLimiter := s.startLimiter(background)
	defer stopLimiter()
	s.engine = s.newEngine(policy, limiter)
	if tracer := telemetry.StartTracing(ctx, s.Version, s.Log); tracer != nil {
		defer tracer.Stop()
		s.engine.Observers = append(s.engine.Observers, tracer)
	}
	go s.watchPolicy(background)

	ports, err := s.ports()
	if err != nil {
		return err
	}
	return s.serve(ctx, ports)
}

func (s *server) openStores(policy *scope.Policy) (*store.Set, error) {
	return store.Open(store.Config{
		Default:  s.Store,
		Named:    policy.StoreURLs(),
		Prefix:   s.StorePrefix,
		Timeout:  s.StoreTimeout,
		Log:      s.Log,
		Metrics:  s.metrics,
		Symptoms: s.symptoms,
	})
}

func (s *server) newEngine(policy *scope.Policy, limiter *throttle.Limiter) *engine.Engine {
	config := engine.Config{Limiter: limiter, Shadow: s.Shadow, Symptoms: s.symptoms}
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
