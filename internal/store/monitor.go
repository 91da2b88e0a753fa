package store

import (
	"errors"
	"maps"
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
	name     string
	location string
	log      *zap.Logger
	metrics  telemetry.Store
	symptoms *symptom.Reporter

	hasAnswered atomic.Bool
	isDown      atomic.Bool
	closing     atomic.Bool

	mu     sync.Mutex
	down   map[string]string
	causes map[string][]string // that have been logged in each node's outage
}

// maxCauses bounds the log lines of one outage.
const maxCauses = 5

func newMonitor(name, location string, config Config) *monitor {
	m := &monitor{
		name:     name,
		location: location,
		log:      config.Log.With(zap.String("store", name)),
		metrics:  config.Metrics.Store(name),
		symptoms: config.Symptoms,
		down:     map[string]string{},
		causes:   map[string][]string{},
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
		// NodeChanged reports a store that is down.
	case errors.Is(err, batch.ErrTimeout) || errors.Is(err, batch.ErrOverloaded):
		m.symptoms.Report(symptom.StoreSlow, "store "+m.name)
	case !batch.IsSilence(err) && !errors.Is(err, batch.ErrDown): // a failure of the network either passes, or soon counts as down
		m.symptoms.Report(symptom.StoreError, "store "+m.name+": "+err.Error())
	}
}

func (m *monitor) NodeChanged(node string, err error) {
	if m.closing.Load() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.nodeIsBack(node)
	} else {
		m.nodeIsDown(node, err)
	}
}

func (m *monitor) nodeIsBack(node string) {
	delete(m.causes, node)
	delete(m.down, node)
	if len(m.down) == 0 {
		m.metrics.Up.Set(1)
		m.isDown.Store(false)
	}
	m.log.Info("the store is back", zap.String("node", node))
}

func (m *monitor) nodeIsDown(node string, err error) {
	m.down[node] = err.Error()
	m.metrics.Up.Set(0)
	m.isDown.Store(true)

	earlier := m.causes[node]
	cause := causeOf(err)
	if len(earlier) >= maxCauses || slices.Contains(earlier, cause) {
		return
	}
	m.causes[node] = append(earlier, cause)
	log := m.log.With(zap.String("node", node), zap.Error(err))
	const down = "the store is down, so its limits follow on_store_error"
	switch {
	case earlier != nil:
		log.Warn("the store still fails, now for another reason")
	case m.hasAnswered.Load():
		log.Error(down)
	default:
		log.Error(down + "; it has never answered a check, so unless the error says more, see that it runs, and that the URL has the right scheme, TLS and login")
	}
}

// causeOf is the same for every failure of the network, whose words vary from
// try to try. Otherwise it is the server's own, such as a wrong password.
func causeOf(err error) string {
	if batch.IsSilence(err) {
		return "network"
	}
	return err.Error()
}

func (m *monitor) health() Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	return Health{m.name, m.location, maps.Clone(m.down)}
}
