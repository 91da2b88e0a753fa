package scope

import (
	"maps"
	"slices"
	"strings"

	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

// LookUp is Resolve for an operator, who names a caller and not a request. It
// evaluates every rule of the given scopes, or of all scopes if none is given.
func (p *Policy) LookUp(callers []Caller, overrides Overrides, scopes ...*Scope) *Limits {
	values := new(Values)
	values.reset(p)
	for _, caller := range callers {
		values.all[p.IdentityNamed(caller.Identity)] = Value{Text: caller.Value, hidden: caller.Hidden}
	}
	host, _, _ := strings.Cut(values.Text(Address), "/")
	values.address, _ = parseAddress(host)

	if len(scopes) == 0 {
		scopes = p.scopesToLookUp(values)
	}
	routing := &Routing{Cost: 1}
	for _, scope := range scopes {
		routing.Scopes = append(routing.Scopes, Chosen{Scope: scope})
	}

	limits := new(Limits)
	evaluator{policy: p, routing: routing, values: values, partial: true, symptoms: new(symptom.List)}.evaluate(overrides, limits)
	return limits
}

func (p *Policy) scopesToLookUp(values *Values) (scopes []*Scope) {
	for _, name := range slices.Sorted(maps.Keys(p.Scopes)) {
		// The built-in scope is of interest only for an address.
		if !p.Scopes[name].BuiltIn || values.Text(Address) != "" {
			scopes = append(scopes, p.Scopes[name])
		}
	}
	return scopes
}

// nameTheCountOf reports whether an operator's values are enough to find a rule's count.
func (v *Values) nameTheCountOf(rule *Rule) bool {
	hasOthers := slices.ContainsFunc(v.all[Address+1:], func(value Value) bool { return value.Text != "" })
	if v.Text(Address) != "" && !hasOthers {
		return true // an address alone is an anonymous caller, whom every limit counts by it
	}
	if v.lacksAny(rule.By) {
		return false
	}
	// A secret's digest names its own count, but not that of a combination.
	hasDigest := slices.ContainsFunc(rule.By, func(id IdentityID) bool { return v.all[id].hidden })
	return len(rule.By) == 1 || !hasDigest
}

// Lacks names the identities that an operator did not give, and that would find
// the rule's count or settle its rate.
func (e Evaluation) Lacks() (names []string) {
	policy := e.values.policy
	var wanted []IdentityID
	if e.Reason == Unresolved {
		wanted = e.Rule.By
	}
	if e.Reason == PlainRate || e.Reason == PlanRate {
		if e.Rule.RateFrom != NoIdentity {
			wanted = append(wanted, e.Rule.RateFrom)
		}
		if len(e.Rule.Plans) > 0 {
			wanted = append(wanted, policy.Plan)
		}
	}
	for _, id := range wanted {
		if id == NoIdentity {
			id = Address // a policy with no user counts every caller by address
		}
		if value := e.values.all[id]; value.Text == "" || value.hidden {
			names = append(names, policy.Identities[id].Name)
		}
	}
	return names
}

// History returns a charge on each count that the caller may have under a rule,
// whichever plan they have been on.
func (l *Limits) History(e Evaluation) (charges []throttle.Charge) {
	if e.Reason == Unresolved || e.Reason == Authenticated || e.Reason == Missing {
		return nil
	}
	limits := []*throttle.Limit{e.Rule.Limit}
	limits = slices.AppendSeq(limits, maps.Values(e.Rule.Plans))
	if charge := l.ChargeOf(e); charge != nil {
		limits = append(limits, charge.Limit)
	}
	caller := e.values.digestFor(e.Rule)
	for _, limit := range limits {
		if limit != nil && limit.Rate != throttle.Unlimited {
			charges = append(charges, throttle.Charge{Limit: limit, Caller: caller})
		}
	}
	return charges
}
