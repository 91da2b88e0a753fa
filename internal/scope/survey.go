package scope

import (
	"maps"
	"slices"
	"strings"

	"extauthz/internal/throttle"
)

// Survey is Resolve for an operator, who names a caller and not a request. It
// rules on every limit of the scopes, or of all scopes if none is given.
func (p *Policy) Survey(callers []Caller, overrides Overrides, scopes ...*Scope) *Selection {
	s := new(Selection)
	s.reset(p)
	s.Facts, s.partial, s.Cost = make([]Known, len(p.Identities)), true, 1
	for _, caller := range callers {
		s.Facts[p.FactNamed(caller.Identity)] = Known{Value: caller.Value, hidden: caller.Hidden}
	}
	host, _, _ := strings.Cut(s.Value(Address), "/")
	s.address, _ = parseAddress(host)
	if len(scopes) == 0 {
		for _, name := range slices.Sorted(maps.Keys(p.Scopes)) {
			// The built-in scope is of interest only for an address.
			if !p.Scopes[name].BuiltIn || s.Value(Address) != "" {
				scopes = append(scopes, p.Scopes[name])
			}
		}
	}
	for _, scope := range scopes {
		s.Scopes = append(s.Scopes, Chosen{Scope: scope})
	}
	s.findOverrides(overrides)
	s.claimAll(s.exempt())
	return s
}

// resolves reports whether an operator's facts name a rule's count. An address
// given alone is an anonymous caller, whom every limit counts by it.
func (s *Selection) resolves(rule *Rule) bool {
	anonymous := s.Value(Address) != "" && !slices.ContainsFunc(s.Facts[1:], func(k Known) bool { return k.Value != "" })
	return anonymous || !slices.ContainsFunc(rule.By, func(f Fact) bool {
		return s.Value(f) == "" || len(rule.By) > 1 && s.Facts[f].hidden
	})
}

// Lacks names the facts that would resolve a rule, or settle its rate, and were not given.
func (s *Selection) Lacks(ruling Ruling) (names []string) {
	var facts []Fact
	switch rule := ruling.Rule; ruling.Reason {
	case Unresolved:
		facts = rule.By
	case PlainRate, PlanRate:
		if rule.RateFrom != NoFact {
			facts = append(facts, rule.RateFrom)
		}
		if len(rule.Plans) > 0 {
			facts = append(facts, s.Policy.Plan)
		}
	default:
	}
	for _, fact := range facts {
		if fact == NoFact { // a policy with no user counts every caller by address
			fact = Address
		}
		if s.Value(fact) == "" || s.Facts[fact].hidden {
			names = append(names, s.Policy.Identities[fact].Name)
		}
	}
	return names
}

// History returns a claim on each count that the caller may have under a rule,
// whichever plan they have been on.
func (s *Selection) History(ruling Ruling) (claims []throttle.Claim) {
	if ruling.Reason == Unresolved || ruling.Reason == Authenticated || ruling.Reason == Missing {
		return nil
	}
	limits := slices.AppendSeq([]*throttle.Limit{ruling.Rule.Limit}, maps.Values(ruling.Rule.Plans))
	if ruling.Claim != NoClaim {
		limits = append(limits, s.Claims[ruling.Claim].Limit)
	}
	caller := Digest(s.appendCallers(nil, ruling.Rule)...)
	for _, limit := range limits {
		if limit != nil && limit.Rate != throttle.Unlimited {
			claims = append(claims, throttle.Claim{Limit: limit, Caller: caller})
		}
	}
	return claims
}
