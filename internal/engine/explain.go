package engine

import (
	"fmt"
	"slices"
	"strings"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// Explanation says who a request is, which limits apply, and why.
type Explanation struct {
	Facts    []ExplainedFact  `json:"identity"`
	Route    string           `json:"route,omitempty"` // where its scope, cost and headers came from
	Cost     int64            `json:"cost"`
	Headers  string           `json:"headers"`
	Limits   []ExplainedLimit `json:"limits"`
	Status   int              `json:"status,omitempty"` // of a request that cannot be judged
	Detail   string           `json:"detail,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
}

// ExplainedFact is one identity of the caller.
type ExplainedFact struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

// ExplainedLimit is one limit of the request's scopes.
type ExplainedLimit struct {
	Scope     string `json:"scope"`
	Chosen    string `json:"chosen_as"`
	By        string `json:"by"`
	Applies   bool   `json:"applies"`
	Why       string `json:"why"`
	Rate      string `json:"rate,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
	Caller    string `json:"caller,omitempty"`
	Cost      int64  `json:"cost,omitempty"`
	Shadow    bool   `json:"shadow,omitempty"`
	Store     string `json:"store,omitempty"`
}

// Explain resolves req as Check does, and words the result. It counts nothing.
func Explain(policy *scope.Policy, req scope.Request) Explanation {
	var s scope.Selection
	policy.Resolve(req, nil, &s)
	e := Explanation{Cost: s.Cost, Headers: s.Headers.String(), Limits: []ExplainedLimit{}, Status: s.Fault.Status, Detail: s.Fault.Detail}
	if s.Route.Says() {
		e.Route = s.Route.Origin
	}
	for i, known := range s.Facts {
		fact := ExplainedFact{Name: policy.Identities[i].Name, Source: "no value"}
		if known.Value != "" {
			fact.Value = policy.Shown(scope.Caller{Identity: fact.Name, Value: known.Value}).Value
			fact.Source = addressSource(policy)
		}
		if known.Source != nil {
			fact.Source = known.Source.String()
		}
		e.Facts = append(e.Facts, fact)
	}
	for _, ruling := range s.Rulings {
		e.Limits = append(e.Limits, explainRuling(&s, ruling))
	}
	for _, sign := range s.Signs {
		e.Warnings = append(e.Warnings, strings.TrimPrefix(sign.Detail+": "+sign.Kind.Advice(), ": "))
	}
	return e
}

func addressSource(policy *scope.Policy) string {
	if !policy.Proxies.Trusted() {
		return "the peer"
	}
	return "the peer, or x-forwarded-for through trusted_proxies"
}

func explainRuling(s *scope.Selection, ruling scope.Ruling) ExplainedLimit {
	template := &ruling.Rule.Template
	limit := ExplainedLimit{Scope: template.Scope, By: template.By, Why: "not counted: " + string(ruling.Reason)}
	if at := slices.IndexFunc(s.Scopes, func(c scope.Chosen) bool { return c.Name == template.Scope }); at >= 0 {
		limit.Chosen = s.Scopes[at].Why
	}
	if ruling.Claim == scope.NoClaim {
		if ruling.Reason.GivesRate() {
			limit.Rate, limit.Why = throttle.Unlimited.String(), "from "+string(ruling.Reason)
		}
		return limit
	}
	claim := &s.Claims[ruling.Claim]
	limit.Applies, limit.Why, limit.Caller = true, "from "+string(ruling.Reason), s.CallerName(ruling)
	limit.Rate, limit.Algorithm = claim.Limit.String(), claim.Limit.Algorithm.String()
	limit.Cost, limit.Shadow, limit.Store = claim.Cost, template.Shadow, template.Store
	if claim.Cost != s.Cost {
		limit.Why += fmt.Sprintf(", at its own cost of %d", claim.Cost)
	}
	if limit.Shadow {
		limit.Why += ", in shadow"
	}
	return limit
}
