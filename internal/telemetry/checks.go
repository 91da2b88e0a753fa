package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"extauthz/internal/engine"
)

// verdictCounters are one scope's series of extauthz_checks_total.
type verdictCounters [engine.Verdicts]prometheus.Counter

// Decided counts a check.
func (m *Metrics) Decided(_ context.Context, d *engine.Decision) {
	m.countersOf(d.Scope)[d.Verdict].Inc()
	m.checkSeconds.Observe(time.Since(d.At).Seconds())
}

// countersOf makes all of a scope's series at its first check. A series that
// began at 1 would hide its first increase from rate().
func (m *Metrics) countersOf(scope string) *verdictCounters {
	if found, ok := m.checksByScope.Load(scope); ok {
		counters, _ := found.(*verdictCounters)
		return counters
	}
	counters := new(verdictCounters)
	for verdict := range engine.Verdicts {
		counters[verdict] = m.checks.WithLabelValues(scope, verdict.String())
	}
	m.checksByScope.Store(scope, counters)
	return counters
}
