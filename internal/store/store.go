// Package store opens a server's stores by their URLs, and keeps an eye on their health.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/fleet"
	"extauthz/internal/override"
	"extauthz/internal/store/batch"
	"extauthz/internal/store/memory"
	"extauthz/internal/symptom"
	"extauthz/internal/telemetry"
	"extauthz/internal/throttle"
)

// connectWithin is how long a server that starts waits for its stores.
const connectWithin = time.Second

// Config says which stores to open.
type Config struct {
	Default string            // a URL
	Named   map[string]string // name -> URL
	Prefix  string
	Timeout time.Duration

	Log      *zap.Logger
	Metrics  *telemetry.Metrics
	Symptoms *symptom.Reporter
}

// Set is the open stores.
type Set struct {
	ByName   map[string]throttle.Store
	monitors []*monitor
}

var prefixShape = regexp.MustCompile(`^[A-Za-z0-9_.:/-]{1,64}$`)

// Open opens the stores, and gives each a moment to connect. None need be up.
func Open(config Config) (*Set, error) {
	if !prefixShape.MatchString(config.Prefix) {
		return nil, fmt.Errorf("--store-prefix cannot be %q; use 1 to 64 letters, digits and _ . : / -", config.Prefix)
	}
	urls := map[string]string{throttle.DefaultStore: config.Default}
	maps.Copy(urls, config.Named)
	set := &Set{ByName: map[string]throttle.Store{}}
	for _, name := range slices.Sorted(maps.Keys(urls)) {
		if err := set.open(name, urls[name], config); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", describe(name), err), set.Close())
		}
	}
	set.awaitConnections()
	return set, nil
}

func describe(name string) string {
	if name == throttle.DefaultStore {
		return "--store"
	}
	return "store " + name
}

func (s *Set) open(name, rawURL string, config Config) error {
	url, parsed, err := parse(rawURL)
	if err != nil {
		return err
	}
	m := newMonitor(cmp.Or(name, "default"), url.String(), config)
	store, err := parsed.Open(batch.Options{Prefix: config.Prefix, Timeout: config.Timeout, Monitor: m, Symptoms: config.Symptoms})
	if err != nil {
		return err
	}
	if url.Scheme == "none" {
		m.log.Warn("the store none: counts nothing, so its limits refuse nothing")
	}
	s.ByName[name] = store
	s.monitors = append(s.monitors, m)
	return nil
}

// awaitConnections asks each store a question, which waits until that has connected or failed.
func (s *Set) awaitConnections() {
	deadline := time.Now().Add(connectWithin)
	var questions sync.WaitGroup
	for _, store := range s.ByName {
		questions.Go(func() {
			// The store tells its monitor of a failure.
			_ = store.Do(throttle.Peek, deadline, []throttle.Charge{batch.ProbeCharge(throttle.Digest{})})
		})
	}
	questions.Wait()
}

// AllInProcess reports whether every store is in this process, and so cannot fail.
func (s *Set) AllInProcess() bool {
	for _, store := range s.ByName {
		if _, shared := store.(fleet.Roll); shared {
			return false
		}
	}
	return true
}

// Roll returns the default store as the place where replicas meet. It is nil if that store is not shared.
func (s *Set) Roll() fleet.Roll {
	roll, _ := s.ByName[throttle.DefaultStore].(fleet.Roll)
	return roll
}

// Storage returns the default store as the place for overrides, or why it cannot be.
func (s *Set) Storage() (override.Storage, error) {
	store := s.ByName[throttle.DefaultStore]
	if _, inMemory := store.(*memory.Store); inMemory {
		return new(override.MemoryStorage), nil
	}
	// A storage needs a swap that cannot lose a race. Memcached, which has none, also evicts.
	if storage, ok := store.(override.Storage); ok && store.Atomicity() != throttle.OneCount {
		return storage, nil
	}
	const advice = "use Redis, PostgreSQL or SQLite as --store, or the policy's callers"
	return nil, fmt.Errorf("the default store, %s, cannot hold overrides; %s", s.monitors[0].location, advice)
}

// Health returns the health of each store, the default one first.
func (s *Set) Health() []Health {
	health := make([]Health, len(s.monitors))
	for i, m := range s.monitors {
		health[i] = m.health()
	}
	return health
}

// Close closes every store.
func (s *Set) Close() (err error) {
	for _, m := range s.monitors {
		m.closing.Store(true)
	}
	for _, store := range s.ByName {
		err = errors.Join(err, store.Close())
	}
	return err
}
