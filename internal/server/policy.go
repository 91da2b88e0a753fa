package server

import (
	"context"
	"maps"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/diagnostic"
	"extauthz/internal/policyfile"
	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// Source is where the policy comes from: a file, or without one a rate for every address.
type Source struct {
	Path string
	Rate throttle.Rate
}

// loadedPolicy is the policy file that is in force.
type loadedPolicy struct {
	file policyfile.File
	at   time.Time
	// broken says what is wrong with a later version of the file, if there is one.
	broken diagnostic.List
}

func (s *server) loadFirstPolicy() (*scope.Policy, error) {
	if s.Policy.Path == "" {
		s.loaded.Store(&loadedPolicy{at: time.Now()})
		return policyfile.ForRate(s.Policy.Rate), nil
	}
	file := policyfile.Read(s.Policy.Path)
	s.loaded.Store(&loadedPolicy{file: file, at: time.Now()})
	policy, warnings, err := file.Usable()
	s.logWarnings(warnings)
	return policy, err
}

func (s *server) watchPolicy(ctx context.Context) {
	if s.Policy.Path != "" {
		s.loaded.Load().file.Watch(ctx, s.Reload, s.reload)
	}
}

func (s *server) reload(file policyfile.File) {
	p, problems := file.Policy()
	if p != nil && !maps.Equal(p.StoreURLs(), s.engine.Policy().StoreURLs()) {
		problems.Add(s.Policy.Path, 0, 0, diagnostic.Error, "stores has changed, and stores are opened only at the start; restart the server")
	}
	defer s.metrics.Reloaded(!problems.Failed())
	if problems.Failed() {
		last := s.loaded.Load()
		s.loaded.Store(&loadedPolicy{file: last.file, at: last.at, broken: problems})
		s.Log.Error("the policy file is broken, so the last good one stays", zap.Stringers("problems", problems))
		return
	}
	s.engine.SetPolicy(p)
	s.loaded.Store(&loadedPolicy{file: file, at: time.Now()})
	s.logWarnings(problems)
	s.Log.Info("policy reloaded", zap.String("file", s.Policy.Path), zap.Int("scopes", p.DefinedScopes()))
}

func (s *server) logWarnings(warnings diagnostic.List) {
	for _, warning := range warnings {
		s.Log.Warn("the policy may not do what is meant", zap.Stringer("problem", warning))
	}
}
