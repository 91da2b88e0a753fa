package scope

import (
	"slices"

	"extauthz/internal/sign"
	"extauthz/internal/throttle"
)

// claimAll rules on every limit of the chosen scopes, and on the caller's overrides.
func (s *Selection) claimAll(exempt bool) {
	for _, scope := range s.Scopes {
		s.claimScope(scope.Scope, exempt)
	}
	s.claimPreflight()
	s.claimOverridesOfAll()
}

func (s *Selection) claimScope(scope *Scope, exempt bool) {
	first := len(s.Claims)
	for _, rule := range scope.Rules {
		if reason := s.reasonToPass(rule, exempt); reason != "" {
			s.pass(rule, reason)
			continue
		}
		limit, reason := s.rateOf(rule)
		if s.sparesPreflight(rule, limit) {
			s.pass(rule, Preflight)
			continue
		}
		s.claim(rule, limit, reason, first)
	}
	s.claimOverridesOf(scope, first)
}

// claimSecondValues charges a request that has a cookie twice to the counts of
// both values. Browsers send such requests, and servers differ on which value
// they believe.
func (s *Selection) claimSecondValues(overrides Overrides, exempt bool) {
	if !slices.ContainsFunc(s.Facts, func(k Known) bool { return k.second != "" }) {
		return
	}
	other := Selection{Policy: s.Policy, Facts: slices.Clone(s.Facts), Scopes: s.Scopes, Cost: s.Cost, address: s.address, off: s.off}
	for i, known := range other.Facts {
		if known.second != "" {
			other.Facts[i] = Known{Value: known.Source.normal(known.second), Source: known.Source, asSent: known.second}
		}
	}
	other.findOverrides(overrides)
	other.claimAll(exempt)
	for _, ruling := range other.Rulings {
		if ruling.Claim == NoClaim {
			continue
		}
		claim := other.Claims[ruling.Claim]
		if !slices.ContainsFunc(s.Claims, func(c throttle.Claim) bool { return c.Count() == claim.Count() }) {
			ruling.Claim = len(s.Claims)
			s.Rulings = append(s.Rulings, ruling)
			s.Claims = append(s.Claims, claim)
		}
	}
}

// reasonToPass says why a rule does not count this request, if it does not.
func (s *Selection) reasonToPass(rule *Rule, exempt bool) Reason {
	switch {
	case rule.AnonymousOnly && s.Value(s.Policy.User) != "":
		return Authenticated
	case s.partial && !s.resolves(rule):
		return Unresolved
	case rule.SkipIfMissing && slices.ContainsFunc(rule.By, func(f Fact) bool { return s.Value(f) == "" }):
		return Missing
	case s.overridden(rule):
		return Overridden
	case exempt:
		return Exempt
	}
	return ""
}

func (s *Selection) pass(rule *Rule, reason Reason) {
	s.Rulings = append(s.Rulings, Ruling{rule, reason, NoClaim, s.Facts})
}

// rateOf returns the strongest of the rule's rates that fits the caller.
func (s *Selection) rateOf(rule *Rule) (*throttle.Limit, Reason) {
	if rule.Ranges != nil {
		if limit, ok := rule.Ranges.Lookup(s.address); ok {
			return limit, CallerRate
		}
	} else if rule.Callers != nil {
		if limit := rule.Callers[s.Value(rule.By[0])]; limit != nil {
			return limit, CallerRate
		}
	}
	if text := s.Value(rule.RateFrom); text != "" {
		if rate, err := throttle.ParseRate(text); err == nil {
			if limit, err := rule.Template.WithRate(rate); err == nil {
				return limit, GivenRate
			}
		}
		s.note(sign.MalformedRate, rule.Label)
	}
	if limit := rule.Plans[s.Value(s.Policy.Plan)]; limit != nil {
		return limit, PlanRate
	}
	return rule.Limit, PlainRate
}

// claim adds the claim for a rule. The claims from first on are its scope's.
func (s *Selection) claim(rule *Rule, limit *throttle.Limit, reason Reason, first int) {
	if limit.Rate == throttle.Unlimited {
		s.pass(rule, reason)
		return
	}
	claim := throttle.Claim{Limit: limit, Caller: Digest(s.appendCallers(make([]Caller, 0, 4), rule)...), Cost: s.Cost}
	if limit.FixedCost != 0 {
		claim.Cost = limit.FixedCost
	}
	// A caller's own rate may give two rules one period, and so one count.
	// It is charged once, and the lower N holds.
	for i := first; i < len(s.Claims); i++ {
		if other := &s.Claims[i]; other.Count() == claim.Count() {
			if limit.N < other.Limit.N {
				other.Limit = limit
			}
			s.pass(rule, SameCount)
			return
		}
	}
	s.Rulings = append(s.Rulings, Ruling{rule, reason, len(s.Claims), s.Facts})
	s.Claims = append(s.Claims, claim)
}
