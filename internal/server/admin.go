package server

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"extauthz/internal/admin"
	"extauthz/internal/override"
	"extauthz/internal/symptom"
)

const (
	minTokenLength = 16
	// overridesTimeout is the least time that a read or write of overrides gets.
	overridesTimeout = 2 * time.Second
)

func (c Config) checkAdmin() error {
	switch {
	case c.AdminToken == "" && c.AdminListen != Off && !IsLocal(c.AdminListen):
		return errors.New("--admin-listen is not on loopback, so others could reset and block callers; set EXTAUTHZ_ADMIN_TOKEN, or listen on 127.0.0.1")
	case c.AdminToken != "" && len(c.AdminToken) < minTokenLength:
		return errors.New("the admin token is short enough to guess; use at least 16 characters, such as from: openssl rand -hex 16")
	}
	return nil
}

// followOverrides reads the overrides before the first check, if the store can hold them.
func (s *server) followOverrides(ctx context.Context) (*override.Registry, error) {
	storage, err := s.stores.Storage()
	if err != nil {
		return nil, err
	}
	registry := override.NewRegistry(storage, max(overridesTimeout, s.StoreTimeout), s.Log)
	registry.Follow(ctx)
	s.metrics.CountOverrides(registry.Len)
	return registry, nil
}

func (s *server) overridesUnread() bool {
	return s.overrides != nil && !s.overrides.Loaded()
}

func (s *server) adminHandler() http.Handler {
	api := admin.API{
		Engine: s.engine, Top: s.top, Overrides: s.overrides, NoOverrides: s.noOverrides,
		Status: s.status, Token: s.AdminToken, Audit: s.Audit,
	}
	return api.Handler()
}

func (s *server) status() admin.Status {
	host, _ := os.Hostname() // without one, the address still tells replicas apart
	policy := s.loaded.Load()
	status := admin.Status{
		Version: s.Version, Replica: host + " (" + s.Listen + ")", Shadow: s.Shadow, Stores: s.stores.Health(),
		File: s.Policy.Path, LoadedAt: policy.at, Broken: policy.broken, Signs: []admin.Sign{},
	}
	for kind := range symptom.Kinds {
		if count := s.symptoms.Count(kind); count > 0 {
			status.Signs = append(status.Signs, admin.Sign{Sign: kind.String(), Count: count, Advice: kind.Advice()})
		}
	}
	return status
}
