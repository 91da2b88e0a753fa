package scope

import (
	"slices"

	"extauthz/internal/throttle"
)

// Override is a rate set at run time. It replaces a caller's own limits in one
// scope, or with no Scope in all of them, as one count.
type Override struct {
	Caller  Caller
	Scope   string
	Rate    throttle.Rate
	Expires throttle.Micros // 0: never
}

// Overrides finds a caller's overrides.
type Overrides interface {
	// Of returns them with any that have expired.
	Of(Caller) []Override
}

// EveryScope is the scope of the count of an override that names none. No
// policy can name a scope so.
const EveryScope = "(override)"

// Expired reports whether the override has ended by now.
func (o *Override) Expired(now throttle.Micros) bool { return o.Expires != 0 && o.Expires <= now }

// applying is an override of one of this request's facts.
type applying struct {
	*Override
	fact Fact
}

func (s *Selection) findOverrides(overrides Overrides) {
	for fact := Fact(0); overrides != nil && int(fact) < len(s.Facts); fact++ {
		if s.Value(fact) == "" {
			continue
		}
		found := overrides.Of(s.caller(fact))
		if known := s.Facts[fact]; len(found) == 0 && known.asSent != known.Value && known.asSent != "" {
			// A stored override of a secret is only a digest, which may be that of any spelling.
			found = overrides.Of(Caller{Identity: s.Policy.Identities[fact].Name, Value: known.asSent})
		}
		for i := range found {
			if found[i].Expires == 0 || !found[i].Expired(throttle.Now()) {
				s.overrides = append(s.overrides, applying{&found[i], fact})
			}
		}
	}
}

// owns reports whether a rule's count is the caller's own, not one shared with others.
func (s *Selection) owns(o applying, rule *Rule) bool {
	return slices.ContainsFunc(rule.By, func(f Fact) bool { return s.counted(f) == o.fact })
}

func (s *Selection) overridden(rule *Rule) bool {
	return slices.ContainsFunc(s.overrides, func(o applying) bool {
		return (o.Scope == "" || o.Scope == rule.Template.Scope) && s.owns(o, rule)
	})
}

// claimOverridesOf claims those that name a scope, whose claims start at first.
func (s *Selection) claimOverridesOf(scope *Scope, first int) {
	for _, o := range s.overrides {
		if o.Scope != scope.Name {
			continue
		}
		// It counts as a limit that it replaces does, so at that limit's period it keeps the history.
		var model *Rule
		for _, rule := range scope.Rules {
			if len(rule.By) == 1 && !rule.Template.Shadow && s.reasonToPass(rule, false) == Overridden && s.owns(o, rule) &&
				(model == nil || rule.Limit.Period == o.Rate.Period) {
				model = rule
			}
		}
		s.claimOverride(o, scope.Name, model, first)
	}
}

// claimOverridesOfAll claims those that name no scope. One that blocks always
// applies. Any other yields to `none`, and to the caller's overrides of single scopes.
func (s *Selection) claimOverridesOfAll() {
	for _, o := range s.overrides {
		if o.Scope == "" && (o.Rate.N == 0 || !s.off && (s.partial || !s.coveredByScope(o))) {
			s.claimOverride(o, EveryScope, nil, len(s.Claims))
		}
	}
}

// coveredByScope reports whether overrides of single scopes take the place of all the caller's limits here.
func (s *Selection) coveredByScope(o applying) bool {
	named := func(scope string) bool {
		return slices.ContainsFunc(s.overrides, func(other applying) bool { return other.fact == o.fact && other.Scope == scope })
	}
	return slices.ContainsFunc(s.Scopes, func(c Chosen) bool { return named(c.Name) }) &&
		!slices.ContainsFunc(s.Rulings, func(r Ruling) bool {
			return r.Reason == Overridden && s.owns(o, r.Rule) && !named(r.Rule.Template.Scope)
		})
}

func (s *Selection) claimOverride(o applying, scope string, model *Rule, first int) {
	rule := &Rule{Label: scope, By: []Fact{o.fact}, RateFrom: NoFact}
	if rule.Template = (throttle.Limit{Scope: scope, By: o.Caller.Identity, OnError: s.Policy.OnError}); model != nil {
		rule.Template = model.Template
	}
	if _, err := rule.Template.Algorithm.For(o.Rate.Period); err != nil {
		rule.Template.Algorithm = throttle.Unset
	}
	limit, _ := rule.Template.WithRate(o.Rate) // the algorithm now fits the period
	if model != nil && s.sparesPreflight(model, limit) {
		s.pass(rule, Preflight)
		return
	}
	s.claim(rule, limit, OverrideRate, first)
}
