package scope

import (
	"slices"

	"extauthz/internal/throttle"
)

// Override is a rate that an operator has set at run time. It replaces a
// caller's own limits in one scope. If it names no scope, it replaces them in
// every scope, by one count.
type Override struct {
	Caller  Caller
	Scope   string
	Rate    throttle.Rate
	Expires throttle.Micros // 0 if it never does
}

// Overrides finds a caller's overrides.
type Overrides interface {
	// HasIdentity reports whether any override may be of a caller with that identity.
	HasIdentity(name string) bool
	// Of may also return overrides that have expired.
	Of(Caller) []Override
}

// EveryScope is the scope in the count of an override that names none. No
// policy can have a scope of this name.
const EveryScope = "(override)"

// Expired reports whether the override has ended by now.
func (o *Override) Expired(now throttle.Micros) bool {
	return o.Expires != 0 && o.Expires <= now
}

// activeOverride is an override of one of this request's identities.
type activeOverride struct {
	*Override
	id IdentityID
}

func findOverrides(overrides Overrides, values *Values) (active []activeOverride) {
	if overrides == nil {
		return nil
	}
	for i, value := range values.all {
		if value.Text == "" {
			continue
		}
		id := IdentityID(i)
		caller := values.caller(id)
		found := overrides.Of(caller)
		if len(found) == 0 && value.asSent != "" && value.asSent != value.Text {
			// A stored override of a secret holds only a digest, which may be that of any spelling.
			caller.Value = value.asSent
			found = overrides.Of(caller)
		}
		for n := range found {
			if !found[n].Expired(throttle.Now()) {
				active = append(active, activeOverride{&found[n], id})
			}
		}
	}
	return active
}

// isCallersOwn reports whether a rule's count belongs to the override's caller, and is not shared with others.
func (e *evaluator) isCallersOwn(rule *Rule, o activeOverride) bool {
	return slices.ContainsFunc(rule.By, func(id IdentityID) bool { return e.values.orAddress(id) == o.id })
}

func (e *evaluator) isOverridden(rule *Rule) bool {
	for _, o := range e.overrides {
		coversScope := o.Scope == "" || o.Scope == rule.Template.Scope
		if coversScope && e.isCallersOwn(rule, o) {
			return true
		}
	}
	return false
}

// evaluateOverridesOf charges the overrides that name this scope.
func (e *evaluator) evaluateOverridesOf(scope *Scope, to scopeCharges) {
	for _, o := range e.overrides {
		if o.Scope != scope.Name {
			continue
		}
		replaced := e.ruleReplacedBy(o, scope)
		rule, limit := e.ruleOf(o, scope.Name, replaced)
		if replaced != nil && e.leavesToPreflightScope(replaced, limit) {
			to.skip(rule, Preflight)
		} else {
			to.charge(rule, limit, OverrideRate)
		}
	}
}

// ruleReplacedBy returns the rule whose way of counting an override takes over,
// or nil. It prefers one of the same period, since that keeps the history.
func (e *evaluator) ruleReplacedBy(o activeOverride, scope *Scope) (replaced *Rule) {
	for _, rule := range scope.Rules {
		if len(rule.By) != 1 || rule.Template.Shadow || !e.isCallersOwn(rule, o) || e.reasonToSkip(rule) != Overridden {
			continue
		}
		if replaced == nil || rule.Limit.Period == o.Rate.Period {
			replaced = rule
		}
	}
	return replaced
}

// evaluateOverridesOfEveryScope charges the overrides that name no scope.
func (e *evaluator) evaluateOverridesOfEveryScope(out *Limits) {
	for _, o := range e.overrides {
		if o.Scope != "" || !e.appliesEverywhere(o, out) {
			continue
		}
		rule, limit := e.ruleOf(o, EveryScope, nil)
		to := scopeCharges{out: out, first: len(out.Charges), cost: e.routing.Cost, values: e.values}
		to.charge(rule, limit, OverrideRate)
	}
}

// appliesEverywhere reports whether an override that names no scope counts this
// request. A block always does. Any other yields to `none`, and to the caller's
// overrides of single scopes.
func (e *evaluator) appliesEverywhere(o activeOverride, limits *Limits) bool {
	if o.Rate.N == 0 {
		return true
	}
	if e.routing.Off {
		return false
	}
	return e.partial || !e.coveredByScopedOverrides(o, limits)
}

// coveredByScopedOverrides reports whether overrides of single scopes have
// replaced all the caller's own limits on this request.
func (e *evaluator) coveredByScopedOverrides(o activeOverride, limits *Limits) bool {
	hasOverrideOf := func(scope string) bool {
		return slices.ContainsFunc(e.overrides, func(other activeOverride) bool { return other.id == o.id && other.Scope == scope })
	}
	for _, evaluation := range limits.Evaluations {
		rule := evaluation.Rule
		if evaluation.Reason == Overridden && e.isCallersOwn(rule, o) && !hasOverrideOf(rule.Template.Scope) {
			return false
		}
	}
	return slices.ContainsFunc(e.routing.Scopes, func(c Chosen) bool { return hasOverrideOf(c.Name) })
}

// ruleOf makes a rule of an override. It counts as the replaced rule does, if there is one.
func (e *evaluator) ruleOf(o activeOverride, scope string, replaced *Rule) (*Rule, *throttle.Limit) {
	template := throttle.Limit{Scope: scope, By: o.Caller.Identity, OnError: e.policy.OnError}
	if replaced != nil {
		template = replaced.Template
	}
	if _, err := template.Algorithm.For(o.Rate.Period); err != nil {
		template.Algorithm = throttle.Unset
	}
	limit, _ := template.WithRate(o.Rate) // the algorithm now fits the period
	return &Rule{Label: scope, By: []IdentityID{o.id}, RateFrom: NoIdentity, Template: template}, limit
}
