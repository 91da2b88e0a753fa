// Package top follows one replica's traffic in each scope: its heaviest and
// most refused callers, and how much was allowed and refused over time. Its
// memory is bounded for each scope, however many callers there are.
package top

import (
	"context"
	"slices"
	"sync"
	"time"

	"extauthz/internal/engine"
	"extauthz/internal/scope"
)

// generationLength is how long one generation of callers is counted. A report covers
// the current generation and the previous one, so between five and ten minutes.
const generationLength = 5 * time.Minute

// Tracker is an engine.Observer that records the traffic of every scope.
type Tracker struct {
	started time.Time
	scopes  sync.Map // from a scope's name to its *traffic
}

// New returns a Tracker that has seen nothing.
func New() *Tracker { return &Tracker{started: time.Now()} }

// traffic is the recent traffic of one scope.
type traffic struct {
	mu         sync.Mutex
	generation int64 // counted from the tracker's start
	requests   recentCallers
	refusals   recentCallers
	history    history
}

func (t *Tracker) trafficOf(scopeName string) *traffic {
	found, ok := t.scopes.Load(scopeName)
	if !ok {
		found, _ = t.scopes.LoadOrStore(scopeName, new(traffic))
	}
	tr, _ := found.(*traffic)
	return tr
}

// Decided records a request in each scope that counted it.
func (t *Tracker) Decided(_ context.Context, d *engine.Decision) {
	elapsed := d.At.Sub(t.started)
	rest := d.Limits.Evaluations
	for len(rest) > 0 {
		// The evaluations of one scope are next to each other.
		name := rest[0].Rule.Template.Scope
		end := 1
		for end < len(rest) && rest[end].Rule.Template.Scope == name {
			end++
		}
		ofScope := rest[:end]
		if slices.ContainsFunc(ofScope, isCounted) {
			t.trafficOf(name).record(d, ofScope, elapsed)
		}
		rest = rest[end:]
	}
}

func isCounted(e scope.Evaluation) bool { return e.Charge != scope.NoCharge }

// record adds one request, given its evaluations in this scope.
func (tr *traffic) record(d *engine.Decision, evaluations []scope.Evaluation, elapsed time.Duration) {
	refused := slices.ContainsFunc(evaluations, func(e scope.Evaluation) bool {
		return isCounted(e) && d.Limits.ChargeOf(e).Refuses()
	})

	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.advanceGeneration(elapsed)
	// A request that another scope refused is neither allowed nor refused here.
	if refused || d.Passed() {
		tr.history.add(elapsed, refused)
	}
	for i, evaluation := range evaluations {
		if !isCounted(evaluation) || len(evaluation.Rule.By) == 0 {
			continue
		}
		caller := d.Limits.ChargeOf(evaluation).Caller
		// Several limits may count the same caller, who still made only one request.
		alreadyRecorded := slices.ContainsFunc(evaluations[:i], func(e scope.Evaluation) bool {
			return isCounted(e) && d.Limits.ChargeOf(e).Caller == caller
		})
		if alreadyRecorded {
			continue
		}
		tr.requests.current.add(caller, evaluation.ShownCaller)
		if refused {
			tr.refusals.current.add(caller, evaluation.ShownCaller)
		}
	}
}

// advanceGeneration catches up with the generations that have begun since the last call.
func (tr *traffic) advanceGeneration(elapsed time.Duration) {
	current := int64(elapsed / generationLength)
	if current <= tr.generation {
		return
	}
	// Two rotations forget everything, so more would make no difference.
	for range min(current-tr.generation, 2) {
		tr.requests.rotate()
		tr.refusals.rotate()
	}
	tr.generation = current
}
