package top

import (
	"cmp"
	"slices"
	"time"
)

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

// Report returns the busiest scopes, with the top callers of each. If onlyScope
// is not empty, the other scopes are left out.
func (t *Tracker) Report(onlyScope string, maxScopes, maxCallers int) Report {
	elapsed := time.Since(t.started)
	scopes := []Scope{}
	for key := range t.scopes.Range {
		name, _ := key.(string)
		if onlyScope != "" && name != onlyScope {
			continue
		}
		s := t.trafficOf(name).report(name, elapsed, maxCallers)
		if s.total > 0 {
			scopes = append(scopes, s)
		}
	}
	slices.SortFunc(scopes, func(a, b Scope) int {
		return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.Name, b.Name))
	})

	previousGenerationStart := max(elapsed.Truncate(generationLength)-generationLength, 0)
	return Report{
		Since:  t.started.Add(previousGenerationStart),
		Step:   int(stepLength / time.Second),
		Scopes: scopes[:min(maxScopes, len(scopes))],
	}
}

func (tr *traffic) report(name string, elapsed time.Duration, maxCallers int) Scope {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.advanceGeneration(elapsed)
	s := Scope{
		Name:        name,
		Heaviest:    tr.requests.heaviest(maxCallers),
		MostRefused: tr.refusals.heaviest(maxCallers),
	}
	s.Allowed, s.Refused = tr.history.series(elapsed)
	for i := range s.Allowed {
		s.total += int64(s.Allowed[i]) + int64(s.Refused[i])
	}
	return s
}
