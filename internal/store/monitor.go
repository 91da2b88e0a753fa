package store

import (
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/store/batch"
	"extauthz/internal/symptom"
	"extauthz/internal/telemetry"
	"extauthz/internal/throttle"
)

// Health is how a store is doing.
type Health struct {
	Name     string            `json:"name"`
	Location string            `json:"location"`
	Down     map[string]string `json:"down"` // each node that is down, and why
}

// monitor is a store's batch.Monitor. It logs once when a node goes, and once
// when it returns.
type monitor struct {
	name, location string
	log            *zap.Logger
	metrics        telemetry.Store
	symptoms       *symptom.Reporter

	hasAnswered, isDown, closing atomic.Bool

	mu     sync.Mutex
	down   map[string]string
	causes map[string][]string // that have been logged in each node's outage
}

const (
	maxCauses = 5
	network   = "network"
)

func newMonitor(name, location string, config Config) *monitor {
	m := &monitor{
		name: name, location: location, log: config.Log.With(zap.String("store", name)), metrics: config.Metrics.Store(name), symptoms: config.Symptoms,
		down: map[string]string{}, causes: map[string][]string{},
	}
	m.metrics.Up.Set(1)
	return m
}

func (m *monitor) RoundTrip(calls int, took time.Duration, err error) {
	if err == nil {
		m.hasAnswered.Store(true)
	}
	m.metrics.Batch.Observe(float64(calls))
	m.metrics.Seconds.Observe(took.Seconds())
}

// CallFailed reports what nothing else would: a store that answers late, or fails only
// some calls, such as those that write, never counts as down.
func (m *monitor) CallFailed(err error) {
	m.metrics.Errors.Inc()
	switch {
	case errors.Is(err, throttle.ErrBadRecord):
		m.symptoms.Report(symptom.BadRecord, "store "+m.name+": "+err.Error())
	case m.isDown.Load() || !m.hasAnswered.Load() || m.closing.Load():
	case errors.Is(err, batch.ErrTimeout) || errors.Is(err, batch.ErrOverloaded):
		m.symptoms.Report(symptom.StoreSlow, "store "+m.name)
	case causeOf(err) != network: // which either passes, or soon counts as down
		m.symptoms.Report(symptom.StoreError, "store "+m.name+": "+err.Error())
	}
}

func (m *monitor) NodeChanged(node string, err error) {
	if m.closing.Load() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	log, earlier := m.log.With(zap.String("node", node)), m.causes[node]
	if err == nil {
		delete(m.causes, node)
		if delete(m.down, node); len(m.down) == 0 {
			m.metrics.Up.Set(1)
			m.isDown.Store(false)
		}
		log.Info("the store is back")
		return
	}
	m.down[node] = err.Error()
	m.metrics.Up.Set(0)
	m.isDown.Store(true)
	if cause := causeOf(err); len(earlier) < maxCauses && !slices.Contains(earlier, cause) {
		m.causes[node] = append(earlier, cause)
		const down = "the store is down, so its limits follow on_store_error"
		switch {
		case earlier != nil:
			log.Warn("the store still fails, now for another reason", zap.Error(err))
		case m.hasAnswered.Load():
			log.Error(down, zap.Error(err))
		default:
			log.Error(down+"; it has never answered, so check that it runs, and that the URL has the right scheme, TLS and login", zap.Error(err))
		}
	}
}

// causeOf is the same for every failure of the network, whose words vary from
// try to try, and otherwise is the server's own, such as a wrong password.
func causeOf(err error) string {
	if errors.As(err, new(net.Error)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return network
	}
	return err.Error()
}

func (m *monitor) health() Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Health{m.name, m.location, maps.Clone(m.down)}
}
