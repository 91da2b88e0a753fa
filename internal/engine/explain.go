package engine

import (
	"fmt"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// Explanation says who a request is, which limits apply, and why.
type Explanation struct {
	Identities []ExplainedIdentity `json:"identity"`
	Route      string              `json:"route,omitempty"` // where its scope, cost and headers came from
	Cost       int64               `json:"cost"`
	Headers    string              `json:"headers"`
	Limits     []ExplainedLimit    `json:"limits"`
	Status     int                 `json:"status,omitempty"` // of a request that cannot be judged
	Detail     string              `json:"detail,omitempty"`
	Warnings   []string            `json:"warnings,omitempty"`
}

// ExplainedIdentity is one identity of the caller.
type ExplainedIdentity struct {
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

// Explain resolves req as Check does, and puts the result into words. It counts nothing.
func Explain(policy *scope.Policy, req scope.Request) Explanation {
	var r scope.Resolution
	policy.Resolve(req, nil, &r)
	e := Explanation{
		Cost:    r.Routing.Cost,
		Headers: r.Routing.Headers.String(),
		Limits:  []ExplainedLimit{},
		Status:  r.Fault.Status,
		Detail:  r.Fault.Detail,
	}
	if route := r.Routing.Route(); route.Says() {
		e.Route = route.Origin
	}

	address := ExplainedIdentity{Name: scope.ByAddress, Value: r.Values.Text(scope.Address), Source: "the peer"}
	if policy.Proxies.Trusted() {
		address.Source = "the peer, or x-forwarded-for through trusted_proxies"
	}
	e.Identities = append(e.Identities, address)
	for _, identity := range policy.Identities[scope.Address+1:] {
		e.Identities = append(e.Identities, explainIdentity(policy, &identity, req))
	}

	for _, evaluation := range r.Limits.Evaluations {
		e.Limits = append(e.Limits, explainLimit(&r, evaluation))
	}
	for _, found := range r.Symptoms {
		warning := found.Kind.Advice()
		if found.Detail != "" {
			warning = found.Detail + ": " + warning
		}
		e.Warnings = append(e.Warnings, warning)
	}
	return e
}

// explainIdentity reads the identity itself, since the request's limits may not have needed it.
func explainIdentity(policy *scope.Policy, identity *scope.Identity, req scope.Request) ExplainedIdentity {
	value, _ := identity.Read(req)
	if value.Text == "" {
		return ExplainedIdentity{Name: identity.Name, Source: "no value"}
	}
	shown := policy.Shown(scope.Caller{Identity: identity.Name, Value: value.Text})
	return ExplainedIdentity{Name: identity.Name, Value: shown.Value, Source: value.Source.String()}
}

func explainLimit(r *scope.Resolution, evaluation scope.Evaluation) ExplainedLimit {
	template := &evaluation.Rule.Template
	limit := ExplainedLimit{Scope: template.Scope, By: template.By, Chosen: whyChosen(&r.Routing, template.Scope)}
	if !evaluation.Reason.GivesRate() {
		limit.Why = "not counted: " + string(evaluation.Reason)
		return limit
	}
	limit.Why = "from " + string(evaluation.Reason)
	charge := r.Limits.ChargeOf(evaluation)
	if charge == nil {
		limit.Rate = throttle.Unlimited.String()
		return limit
	}

	limit.Applies = true
	limit.Caller = evaluation.CallerName()
	limit.Rate = charge.Limit.String()
	limit.Algorithm = charge.Limit.Algorithm.String()
	limit.Cost = charge.Cost
	limit.Shadow = template.Shadow
	limit.Store = template.Store
	if charge.Cost != r.Routing.Cost {
		limit.Why += fmt.Sprintf(", at its own cost of %d", charge.Cost)
	}
	if limit.Shadow {
		limit.Why += ", in shadow"
	}
	return limit
}

func whyChosen(routing *scope.Routing, name string) string {
	for _, chosen := range routing.Scopes {
		if chosen.Name == name {
			return chosen.Why
		}
	}
	return "in place of the limits on anonymous callers" // only the scope preflight is on no route
}
