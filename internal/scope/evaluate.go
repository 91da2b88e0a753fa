package scope

import (
	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

// evaluator turns a request's scopes and values into its Limits. It changes
// nothing but those, and the symptoms.
type evaluator struct {
	policy    *Policy
	routing   *Routing
	values    *Values
	preflight bool
	// partial says that the values are an operator's, who may have left some out.
	partial  bool
	symptoms *symptom.List

	// evaluate works these out first.
	exempt    bool
	overrides []activeOverride
}

func (e evaluator) evaluateRequest(overrides Overrides, out *Limits) {
	e.evaluate(overrides, out)

	// Browsers may send a cookie twice, and servers differ on which value they
	// believe. So the request is charged to the counts of both.
	if second := e.values.withSecondValues(); second != nil {
		var more Limits
		e.values = second
		e.evaluate(overrides, &more)
		out.addCharges(&more)
	}
}

func (e evaluator) evaluate(overrides Overrides, out *Limits) {
	e.exempt = e.values.isExempt() || e.policy.ExemptPreflight && e.preflight
	e.overrides = findOverrides(overrides, e.values)

	for _, chosen := range e.routing.Scopes {
		e.evaluateScope(chosen.Scope, e.routing.Cost, out)
	}
	if e.preflight && out.hasReason(Preflight) {
		// A preflight costs 1. The route's cost is that of the call which follows it.
		if own := e.policy.Scopes[PreflightScope]; !e.routing.hasScope(own) {
			e.evaluateScope(own, 1, out)
		}
	}
	e.evaluateOverridesOfEveryScope(out)
}

func (e *evaluator) evaluateScope(scope *Scope, cost int64, out *Limits) {
	to := scopeCharges{out: out, first: len(out.Charges), cost: cost, values: e.values}
	for _, rule := range scope.Rules {
		if reason := e.reasonToSkip(rule); reason != "" {
			to.skip(rule, reason)
			continue
		}
		limit, reason := e.rateOf(rule)
		if e.leavesToPreflightScope(rule, limit) {
			to.skip(rule, Preflight)
			continue
		}
		to.charge(rule, limit, reason)
	}
	e.evaluateOverridesOf(scope, to)
}

// reasonToSkip says why a rule does not count this request, or returns "" if it does.
func (e *evaluator) reasonToSkip(rule *Rule) Reason {
	switch {
	case rule.AnonymousOnly && e.values.Text(e.policy.User) != "":
		return Authenticated
	case e.partial && !e.values.nameTheCountOf(rule):
		return Unresolved
	case rule.SkipIfMissing && e.values.lacksAny(rule.By):
		return Missing
	case e.isOverridden(rule):
		return Overridden
	case e.exempt:
		return Exempt
	}
	return ""
}

// rateOf returns the strongest of the rule's rates that fits the caller.
func (e *evaluator) rateOf(rule *Rule) (*throttle.Limit, Reason) {
	if limit := e.callersRate(rule); limit != nil {
		return limit, CallerRate
	}
	if limit := e.givenRate(rule); limit != nil {
		return limit, GivenRate
	}
	if limit := rule.Plans[e.values.Text(e.policy.Plan)]; limit != nil {
		return limit, PlanRate
	}
	return rule.Limit, PlainRate
}

func (e *evaluator) callersRate(rule *Rule) *throttle.Limit {
	if rule.Ranges != nil {
		limit, _ := rule.Ranges.Lookup(e.values.address)
		return limit
	}
	if rule.Callers != nil {
		return rule.Callers[e.values.Text(rule.By[0])]
	}
	return nil
}

func (e *evaluator) givenRate(rule *Rule) *throttle.Limit {
	text := e.values.Text(rule.RateFrom)
	if text == "" {
		return nil
	}
	var limit *throttle.Limit
	rate, err := throttle.ParseRate(text)
	if err == nil {
		limit, err = rule.Template.WithRate(rate)
	}
	if err != nil {
		e.symptoms.Add(symptom.MalformedRate, rule.Label)
	}
	return limit
}

// scopeCharges adds the evaluations and the charges of one scope to a request's Limits.
type scopeCharges struct {
	out    *Limits
	first  int // the index of the scope's first charge
	cost   int64
	values *Values
}

func (s scopeCharges) skip(rule *Rule, reason Reason) {
	s.out.Evaluations = append(s.out.Evaluations, Evaluation{rule, reason, NoCharge, s.values})
}

func (s scopeCharges) charge(rule *Rule, limit *throttle.Limit, reason Reason) {
	if limit.Rate == throttle.Unlimited {
		s.skip(rule, reason)
		return
	}
	charge := throttle.Charge{Limit: limit, Caller: s.values.digestFor(rule), Cost: s.cost}
	if limit.FixedCost != 0 {
		charge.Cost = limit.FixedCost
	}

	// A caller's own rate may give two rules the same period, and so the same
	// count. That count is charged once, and the lower N holds.
	earlier := s.out.Charges[s.first:]
	if same := indexOfCount(earlier, charge.Count()); same >= 0 {
		if limit.N < earlier[same].Limit.N {
			earlier[same].Limit = limit
		}
		s.skip(rule, SameCount)
		return
	}
	s.out.Evaluations = append(s.out.Evaluations, Evaluation{rule, reason, len(s.out.Charges), s.values})
	s.out.Charges = append(s.out.Charges, charge)
}
