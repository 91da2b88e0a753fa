// Package telemetry is what the server tells monitoring systems: Prometheus
// metrics, and OpenTelemetry traces. No label or attribute takes its value from
// a request, so they name no caller, and the series are bounded by the policy.
package telemetry

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"extauthz/internal/symptom"
)

var latencyBuckets = []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1}

// Metrics is an engine.Observer.
type Metrics struct {
	registry *prometheus.Registry

	checks        *prometheus.CounterVec
	checksByScope sync.Map // from a scope's name to its *verdictCounters
	checkSeconds  prometheus.Histogram

	reloads     *prometheus.CounterVec
	policyStale prometheus.Gauge

	storeSeconds, storeBatch *prometheus.HistogramVec
	storeErrors              *prometheus.CounterVec
	storeUp                  *prometheus.GaugeVec
}

// New returns the metrics of a server of the given version.
func New(version string, symptoms *symptom.Reporter) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("extauthz_", registry))
	store := []string{"store"}
	m := &Metrics{
		registry: registry,
		checks: add.NewCounterVec(prometheus.CounterOpts{
			Name: "checks_total", Help: "Checks by verdict, each under the scope that refused it, or else its first.",
		}, []string{"scope", "verdict"}),
		checkSeconds: add.NewHistogram(prometheus.HistogramOpts{
			Name: "check_duration_seconds", Help: "Time to decide a check, stores included.", Buckets: latencyBuckets,
		}),
		reloads: add.NewCounterVec(prometheus.CounterOpts{
			Name: "policy_reloads_total", Help: "Attempts to reload the policy file.",
		}, []string{"result"}),
		policyStale: add.NewGauge(prometheus.GaugeOpts{
			Name: "policy_stale", Help: "1 while the policy file is broken, and the last good one is in force.",
		}),
		storeSeconds: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "store_duration_seconds", Help: "Time of a round trip to a store.", Buckets: latencyBuckets,
		}, store),
		storeBatch: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "store_batch_size", Help: "Calls in a round trip to a store.", Buckets: prometheus.ExponentialBuckets(1, 2, 10),
		}, store),
		storeErrors: add.NewCounterVec(prometheus.CounterOpts{
			Name: "store_errors_total", Help: "Calls to a store that failed, timed out or were shed.",
		}, store),
		storeUp: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "store_up", Help: "0 while any node of a store is down.",
		}, store),
	}
	m.reloads.WithLabelValues("ok")
	m.reloads.WithLabelValues("error")
	add.NewGauge(prometheus.GaugeOpts{
		Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	for kind := range symptom.Kinds {
		add.NewCounterFunc(prometheus.CounterOpts{
			Name: "setup_signs_total", Help: "Symptoms of a wrong set-up. The log has the fix for each.",
			ConstLabels: prometheus.Labels{"sign": kind.String()},
		}, func() float64 { return float64(symptoms.Count(kind)) })
	}
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// CountOverrides adds the gauge of how many overrides are in force.
func (m *Metrics) CountOverrides(count func() int) {
	m.addGauge("overrides", "Overrides that this replica holds.", count)
}

// CountReplicas adds the gauge of how many replicas this one sees.
func (m *Metrics) CountReplicas(count func() int) {
	m.addGauge("replicas", "Replicas that this one sees through the default store, itself included.", count)
}

// CountUnwritten adds the gauge of how many counts wait for a write-back.
func (m *Metrics) CountUnwritten(count func() int) {
	m.addGauge("unwritten_counts", "Counts that passed requests while their store was away, and are not yet written back.", count)
}

func (m *Metrics) addGauge(name, help string, count func() int) {
	options := prometheus.GaugeOpts{Namespace: "extauthz", Name: name, Help: help}
	m.registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return float64(count()) }))
}

// Reloaded counts an attempt to reload the policy.
func (m *Metrics) Reloaded(ok bool) {
	if ok {
		m.reloads.WithLabelValues("ok").Inc()
		m.policyStale.Set(0)
	} else {
		m.reloads.WithLabelValues("error").Inc()
		m.policyStale.Set(1)
	}
}

// Store is the metrics of one store.
type Store struct {
	Seconds, Batch prometheus.Observer
	Errors         prometheus.Counter
	Up             prometheus.Gauge
}

// Store returns the metrics of the store of that name.
func (m *Metrics) Store(name string) Store {
	return Store{
		m.storeSeconds.WithLabelValues(name), m.storeBatch.WithLabelValues(name),
		m.storeErrors.WithLabelValues(name), m.storeUp.WithLabelValues(name),
	}
}
