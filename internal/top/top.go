// Package top follows one replica's traffic in each scope: its heaviest and
// most refused callers, and how much was allowed and refused over time. Its
// memory is bounded for each scope, however many callers there are.
package top

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"extauthz/internal/engine"
	"extauthz/internal/scope"
)

// Callers are counted in two generations, so a report covers between one and two of these.
const generation = 5 * time.Minute

// Tracker is an engine.Observer.
type Tracker struct {
	started time.Time
	scopes  sync.Map // a scope's name -> *traffic
}

// New returns a Tracker that has seen nothing.
func New() *Tracker { return &Tracker{started: time.Now()} }

type traffic struct {
	mu                 sync.Mutex
	generation         int64
	requests, refusals [2]sketch // the current generation, and the one before
	history            history
}

func (t *Tracker) of(scopeName string) *traffic {
	found, ok := t.scopes.Load(scopeName)
	if !ok {
		found, _ = t.scopes.LoadOrStore(scopeName, new(traffic))
	}
	tr, _ := found.(*traffic)
	return tr
}

// Decided notes a request in each scope that counted it.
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
			t.of(name).note(d, ofScope, elapsed)
		}
		rest = rest[end:]
	}
}

func isCounted(e scope.Evaluation) bool { return e.Charge != scope.NoCharge }

func (tr *traffic) note(d *engine.Decision, evaluations []scope.Evaluation, elapsed time.Duration) {
	refused := slices.ContainsFunc(evaluations, func(e scope.Evaluation) bool {
		return isCounted(e) && d.Limits.ChargeOf(e).Refuses()
	})

	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.turn(elapsed)
	// A request that another scope refused is neither allowed nor refused here.
	if refused || d.Passed() {
		tr.history.add(elapsed, refused)
	}
	for i, evaluation := range evaluations {
		if !isCounted(evaluation) || len(evaluation.Rule.By) == 0 {
			continue
		}
		caller := d.Limits.ChargeOf(evaluation).Caller
		alreadyNoted := slices.ContainsFunc(evaluations[:i], func(e scope.Evaluation) bool {
			return isCounted(e) && d.Limits.ChargeOf(e).Caller == caller
		})
		if alreadyNoted {
			continue
		}
		tr.requests[0].add(caller, evaluation.ShownCaller)
		if refused {
			tr.refusals[0].add(caller, evaluation.ShownCaller)
		}
	}
}

// turn moves on to the generation that it now is.
func (tr *traffic) turn(elapsed time.Duration) {
	for now, turns := int64(elapsed/generation), 0; tr.generation < now; turns++ {
		tr.requests, tr.refusals = [2]sketch{{}, tr.requests[0]}, [2]sketch{{}, tr.refusals[0]}
		if tr.generation++; turns == 1 {
			tr.generation = now
		}
	}
}

// Report is what one replica has seen lately.
type Report struct {
	Since  time.Time `json:"since" jsonschema_description:"The callers are counted from then."`
	Step   int       `json:"step" jsonschema_description:"Seconds for each number of allowed and refused."`
	Scopes []Scope   `json:"scopes" jsonschema_description:"The busiest first."`
}

// Scope is the traffic of one scope.
type Scope struct {
	Name        string   `json:"name"`
	Heaviest    []Caller `json:"heaviest"`
	MostRefused []Caller `json:"most_refused"`
	Allowed     []uint32 `json:"allowed" jsonschema_description:"Requests in each step; the last is still running."`
	Refused     []uint32 `json:"refused"`

	total int64
}

// Report returns so many callers for each of so many scopes, or only for one that is named.
func (t *Tracker) Report(only string, scopes, callers int) Report {
	elapsed := time.Since(t.started)
	report := Report{Since: t.started.Add(max(elapsed.Truncate(generation)-generation, 0)), Step: int(step / time.Second), Scopes: []Scope{}}
	for key := range t.scopes.Range {
		if name, _ := key.(string); only == "" || only == name {
			if s := t.of(name).report(name, elapsed, callers); s.total > 0 {
				report.Scopes = append(report.Scopes, s)
			}
		}
	}
	slices.SortFunc(report.Scopes, func(a, b Scope) int { return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.Name, b.Name)) })
	report.Scopes = report.Scopes[:min(scopes, len(report.Scopes))]
	return report
}

func (tr *traffic) report(name string, elapsed time.Duration, callers int) Scope {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.turn(elapsed)
	s := Scope{Name: name, Heaviest: heaviest(&tr.requests, callers), MostRefused: heaviest(&tr.refusals, callers)}
	s.Allowed, s.Refused = tr.history.series(elapsed)
	for i := range s.Allowed {
		s.total += int64(s.Allowed[i]) + int64(s.Refused[i])
	}
	return s
}
