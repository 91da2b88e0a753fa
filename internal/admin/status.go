package admin

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"extauthz/internal/diagnostic"
	"extauthz/internal/scope"
	"extauthz/internal/store"
)

// Status describes the state of one replica.
type Status struct {
	Version   string          `json:"version"`
	Replica   string          `json:"replica"`
	Shadow    bool            `json:"shadow"`
	Stores    []store.Health  `json:"stores"`
	Signs     []Sign          `json:"signs" jsonschema_description:"The symptoms of a wrong set-up that have been seen."`
	File      string          `json:"file" jsonschema_description:"The policy file; empty under --rate."`
	LoadedAt  time.Time       `json:"loaded_at"`
	Broken    diagnostic.List `json:"reload_errors,omitempty" jsonschema_description:"Why a later file is not in force."`
	Policy    Policy          `json:"policy"`
	Overrides int             `json:"overrides"`
}

// Sign is one symptom of a wrong set-up, and how often it has been seen. The API and the metrics call a symptom a sign.
type Sign struct {
	Sign   string `json:"sign"`
	Count  uint64 `json:"count"`
	Advice string `json:"advice"`
}

// Policy sums up the policy in force. The file itself is not served, because it may hold passwords and secret callers.
type Policy struct {
	Identities []string `json:"identities"`
	Always     []string `json:"always"`
	Default    []string `json:"default"`
	Limits     []Limit  `json:"limits"`
}

// Limit is one limit of the policy.
type Limit struct {
	Scope     string            `json:"scope"`
	Rate      string            `json:"rate"`
	By        string            `json:"by"`
	Algorithm string            `json:"algorithm,omitempty"`
	Shadow    bool              `json:"shadow,omitempty"`
	Store     string            `json:"store,omitempty"`
	Plans     map[string]string `json:"plans,omitempty"`
	RateFrom  string            `json:"rate_from,omitempty"`
	Callers   int               `json:"callers,omitempty" jsonschema_description:"How many have a rate of their own."`
}

func (a *API) status(*http.Request, noQuery) (Status, error) {
	status := a.Status()
	status.Policy = summarise(a.Engine.Policy())
	if a.Overrides != nil {
		status.Overrides = a.Overrides.Len()
	}
	return status, nil
}

func scopeNames(scopes []*scope.Scope) []string {
	names := make([]string, len(scopes))
	for i, s := range scopes {
		names[i] = s.Name
	}
	return names
}

func summarise(p *scope.Policy) Policy {
	summary := Policy{Always: scopeNames(p.Always), Default: scopeNames(p.Default)}
	for _, identity := range p.Identities {
		summary.Identities = append(summary.Identities, identity.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Scopes)) {
		for _, rule := range p.Scopes[name].Rules {
			summary.Limits = append(summary.Limits, summariseRule(p, rule))
		}
	}
	return summary
}

func summariseRule(p *scope.Policy, rule *scope.Rule) Limit {
	limit := Limit{
		Scope:     rule.Limit.Scope,
		Rate:      rule.Limit.String(),
		By:        rule.Limit.By,
		Algorithm: rule.Limit.Algorithm.String(),
		Shadow:    rule.Limit.Shadow,
		Store:     rule.Limit.Store,
		Plans:     map[string]string{},
		Callers:   len(rule.Callers),
	}
	for plan, rate := range rule.Plans {
		limit.Plans[plan] = rate.String()
	}
	if rule.RateFrom != scope.NoIdentity {
		limit.RateFrom = p.Identities[rule.RateFrom].Name
	}
	if rule.Ranges != nil {
		limit.Callers = rule.Ranges.Size()
	}
	return limit
}
