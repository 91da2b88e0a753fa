package policyfile

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gaissmai/bart"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

const maxLimitsInScope = 32

func (c compiler) scope(name text, specs []limitSpec) {
	c.name(name, "a scope", scope.DefaultScopes, scope.NoScopes)
	built := &scope.Scope{Name: name.Value}
	c.policy.Scopes[name.Value] = built
	if len(specs) == 0 {
		c.fail(name.position, "scope %s has no rate; give one, such as 100/min, or write unlimited", name.Value)
	} else if len(specs) > maxLimitsInScope {
		c.fail(name.position, "scope %s has more than %d limits; split it", name.Value, maxLimitsInScope)
		return
	}
	for i := range specs {
		rule := c.rule(name.Value, &specs[i])
		if name.Value == scope.ByAnon && specs[i].By == nil {
			c.warn(specs[i].Rate.position, "in spite of its scope's name, this limit holds signed-in users too; write {rate: %s, by: anon}", specs[i].Rate.Value)
		}
		if len(specs) > 1 {
			rule.Label += "-" + strconv.Itoa(i+1)
		}
		if at := slices.IndexFunc(built.Rules, func(other *scope.Rule) bool { return sameCount(rule, other) }); at >= 0 {
			c.fail(specs[i].Rate.position, "this limit and the one on line %d name the same count; keep the lower, or give them different periods",
				specs[at].Rate.Line)
		}
		built.Rules = append(built.Rules, rule)
	}
}

// addPreflightScope gives the policy its scope for CORS preflights, unless the file has.
func (c compiler) addPreflightScope() {
	if c.policy.Scopes[scope.PreflightScope] != nil {
		return
	}
	limit := limitSpec{Rate: text{Value: "600/min"}, By: []text{{Value: scope.ByAddress}}}
	c.scope(text{Value: scope.PreflightScope}, []limitSpec{limit})
	c.policy.Scopes[scope.PreflightScope].BuiltIn = true
}

// sameCount reports whether two rules share a count, at their plain rates or under some plan.
func sameCount(a, b *scope.Rule) bool {
	under := func(plan string) bool {
		x, y := cmp.Or(a.Plans[plan], a.Limit), cmp.Or(b.Plans[plan], b.Limit)
		return x != nil && y != nil && x.Name() != "" && x.Name() == y.Name()
	}
	return a.Template.By == b.Template.By &&
		slices.ContainsFunc(slices.AppendSeq(slices.AppendSeq([]string{""}, maps.Keys(a.Plans)), maps.Keys(b.Plans)), under)
}

func (c compiler) rule(scopeName string, spec *limitSpec) *scope.Rule {
	rule := &scope.Rule{Label: scopeName, RateFrom: scope.NoIdentity, Template: throttle.Limit{
		Scope: scopeName, Shadow: c.flag(spec.Shadow, "shadow"), FixedCost: c.cost(spec.Cost),
		Store: spec.Store.Value, OnError: c.onError(spec.OnStoreError, c.policy.OnError),
	}}
	rule.SkipIfMissing = c.choice(spec.IfMissing, "if_missing", scope.ByAddress, "skip") == "skip"
	algorithms := []string{throttle.Window.String(), throttle.Allowance.String(), throttle.Calendar.String()}
	rule.Template.Algorithm = throttle.Algorithm(1 + slices.Index(algorithms, c.choice(spec.Algorithm, "algorithm", algorithms...)))
	if spec.Cost.Value == "0" {
		c.fail(spec.Cost.position, "a limit whose cost is 0 would count nothing; write shadow: true to only report, or cost: 0 on a route")
	}
	if _, defined := c.policy.Stores[spec.Store.Value]; spec.Store.Value == "default" {
		rule.Template.Store = throttle.DefaultStore
	} else if !defined && spec.Store.Value != "" {
		c.fail(spec.Store.position, "there is no store %.80q; %s", spec.Store.Value,
			c.list.Suggest(spec.Store.Value, maps.Keys(c.policy.Stores), "define it under stores, or use one that is there"))
	}
	c.by(rule, spec)

	if !spec.Rate.written() && spec.Line > 0 {
		c.fail(spec.position, "this limit has no rate; add one, such as rate: 100/min, or rate: unlimited")
	}
	rule.Limit = c.limit(rule, spec.Rate)
	c.plans(rule, spec)
	c.callers(rule, spec.Callers)
	if spec.RateFrom.Value != "" {
		rule.RateFrom = c.fact(spec.RateFrom, "rate_from")
		c.mustBeVouchedFor(spec.RateFrom.position, rule.RateFrom, "rate_from")
	}
	return rule
}

// limit returns the rule's limit at a rate, or nil if that is wrong.
func (c compiler) limit(rule *scope.Rule, rateText text) *throttle.Limit {
	if rateText.Value == "" {
		return nil
	}
	rate, err := throttle.ParseRate(rateText.Value)
	var limit *throttle.Limit
	if err == nil {
		limit, err = rule.Template.WithRate(rate)
	}
	if err != nil {
		c.fail(rateText.position, "%v", err)
	} else if rate.N > 0 && rule.Template.FixedCost > rate.N {
		c.fail(rateText.position, "a cost of %d never fits in %s; lower the cost, or raise the rate", rule.Template.FixedCost, rate)
	} else if unit := throttle.GuessedUnit(rateText.Value); unit != "" {
		c.warn(rateText.position, "%.40q counts by its first letter, which makes this %s; write that, or the period that is meant", unit, rate)
	}
	return limit
}

// breadths ranks the names that `by` takes; an identity such as an
// organisation is wider than these, and narrower only than all.
var breadths = map[string]int{scope.User: 1, scope.ByAnon: 2, scope.ByAddress: 2, scope.ByAll: 4}

func (c compiler) by(rule *scope.Rule, spec *limitSpec) {
	names := splitCommas(spec.By)
	if len(names) == 0 {
		names = []text{{spec.IfMissing.position, scope.User}}
	}
	// The order in the file does not name the count.
	slices.SortFunc(names, func(a, b text) int { return cmp.Compare(a.Value, b.Value) })
	names = slices.CompactFunc(names, func(a, b text) bool { return a.Value == b.Value })
	var parts []string
	for _, name := range names {
		parts = append(parts, name.Value)
		switch name.Value {
		case scope.ByAll:
			if len(names) > 1 {
				c.fail(name.position, "all is one count for everyone, so it stands alone; remove it, or the other names")
			}
		case scope.ByAddress, scope.ByAnon:
			rule.By, rule.AnonymousOnly = append(rule.By, scope.Address), rule.AnonymousOnly || name.Value == scope.ByAnon
			if name.Value == scope.ByAnon && c.policy.User == scope.NoIdentity {
				c.warn(name.position, "no caller has a user, so this limit holds signed-in ones too; define user under identity, or write by: address")
			}
		case scope.User:
			rule.By = append(rule.By, c.policy.User)
			if c.policy.User == scope.NoIdentity && rule.SkipIfMissing {
				c.fail(name.position, "no caller has a user, so this limit would always be skipped; define user under identity")
			}
		default:
			rule.By = append(rule.By, c.fact(name, "by", scope.User, scope.ByAnon, scope.ByAddress, scope.ByAll))
		}
	}
	if rule.Template.By = strings.Join(parts, "+"); len(parts) == 1 {
		rule.Template.Breadth = cmp.Or(breadths[parts[0]], 3)
	}
}

func (c compiler) plans(rule *scope.Rule, spec *limitSpec) {
	if len(spec.Plans) == 0 {
		return
	}
	if c.policy.Plan == scope.NoIdentity {
		c.fail(spec.Plans[0].Key.position, "plans go by the identity named plan, and there is none; add one, such as identity: {plan: {claim: plan}}")
	}
	rule.Plans = make(map[string]*throttle.Limit, len(spec.Plans))
	first := rule.Limit
	for _, plan := range spec.Plans {
		limit := c.limit(rule, plan.Value)
		rule.Plans[plan.Key.Value], c.policy.Plans[plan.Key.Value] = limit, true
		switch {
		case limit == nil || limit.N <= 0:
		case first == nil || first.N <= 0:
			first = limit
		case limit.Period != first.Period:
			c.warn(plan.Value.position, "%s has another period than %s, so a caller who changes plan starts a new count; use one period", limit.Rate, first.Rate)
		}
	}
}

func (c compiler) callers(rule *scope.Rule, callers table[text]) {
	switch {
	case len(callers) == 0:
		return
	case len(rule.By) != 1:
		c.fail(callers[0].Key.position, "callers needs a limit by one identity or by address, not by %s; move it to such a limit", rule.Template.By)
		return
	case rule.By[0] == scope.Address:
		rule.Ranges = new(bart.Table[*throttle.Limit])
	case rule.By[0] == scope.NoIdentity && rule.Template.By == scope.User:
		c.fail(callers[0].Key.position, "no caller has a user, so callers would never match; define user under identity, or write by: address")
	default:
		rule.Callers = make(map[string]*throttle.Limit, len(callers))
	}
	atRate := map[string]*throttle.Limit{} // thousands of callers share a few rates
	for _, caller := range callers {
		limit := atRate[caller.Value.Value]
		if limit == nil {
			limit = c.limit(rule, caller.Value)
			atRate[caller.Value.Value] = limit
		}
		if rule.Ranges != nil {
			if prefix, ok := c.addressRange(caller.Key); ok {
				rule.Ranges.Insert(prefix, limit)
			}
		} else if rule.Callers != nil {
			rule.Callers[c.normal(rule.By[0], caller.Key.Value)] = limit
			if _, err := netip.ParsePrefix(caller.Key.Value); err == nil {
				c.warn(caller.Key.position, "this is read as the name of a %s, not as a range; for addresses write by: address", rule.Template.By)
			}
		}
	}
}

// warnOfChosenCounts warns of a limit whose callers can start a new count at will.
func (c compiler) warnOfChosenCounts(s *scope.Scope, specs []limitSpec) {
	for i, rule := range s.Rules {
		// For user, which a client may not write at all, that is already an error.
		if rule.Template.By != scope.User && slices.ContainsFunc(rule.By, c.clientWrites) && !c.policy.LimitsAddresses(s) {
			c.warn(specs[i].Rate.position, "a client writes its own %s, and gets a new count with each value; add a limit with by: address to this scope", rule.Template.By)
		}
	}
}
