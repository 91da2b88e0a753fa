// Package top follows one replica's traffic in each scope: its heaviest and
// most refused callers, and how much was allowed and refused over time. Its
// memory is bounded for each scope, however many callers there are.
package top

import (
	"cmp"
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
func (t *Tracker) Decided(d *engine.Decision) {
	elapsed := d.At.Sub(t.started)
	for rulings := d.Rulings; len(rulings) > 0; {
		// A scope's rulings are next to each other.
		name, end := rulings[0].Rule.Template.Scope, 1
		for end < len(rulings) && rulings[end].Rule.Template.Scope == name {
			end++
		}
		if slices.ContainsFunc(rulings[:end], func(r scope.Ruling) bool { return r.Claim != scope.NoClaim }) {
			t.of(name).note(d, rulings[:end], elapsed)
		}
		rulings = rulings[end:]
	}
}

func (tr *traffic) note(d *engine.Decision, rulings []scope.Ruling, elapsed time.Duration) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.turn(elapsed)
	refused := slices.ContainsFunc(rulings, func(r scope.Ruling) bool { return r.Claim != scope.NoClaim && d.Claims[r.Claim].Refuses() })
	if refused || d.Passed() {
		tr.history.add(elapsed, refused)
	}
	for i, ruling := range rulings {
		if ruling.Claim == scope.NoClaim || len(ruling.Rule.By) == 0 {
			continue
		}
		caller := d.Claims[ruling.Claim].Caller
		if slices.ContainsFunc(rulings[:i], func(r scope.Ruling) bool { return r.Claim != scope.NoClaim && d.Claims[r.Claim].Caller == caller }) {
			continue
		}
		name := func() scope.Caller { return d.ShownCaller(ruling) }
		if tr.requests[0].add(caller, name); refused {
			tr.refusals[0].add(caller, name)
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
