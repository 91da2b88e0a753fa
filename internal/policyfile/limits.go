package policyfile

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// buildRule compiles one limit of a scope.
func (c compiler) buildRule(scopeName string, spec *limitSpec) *scope.Rule {
	rule := &scope.Rule{
		Label:    scopeName,
		RateFrom: scope.NoIdentity,
		Template: throttle.Limit{
			Scope:     scopeName,
			Shadow:    c.parseBool(spec.Shadow, "shadow"),
			FixedCost: c.parseCost(spec.Cost),
			OnError:   c.parseOnError(spec.OnStoreError, c.policy.OnError),
			Algorithm: c.parseAlgorithm(spec.Algorithm),
			Store:     c.findStore(spec.Store),
		},
	}
	if spec.Cost.Value == "0" {
		c.fail(spec.Cost.position, "a limit whose cost is 0 would count nothing; write shadow: true to only report, or cost: 0 on a route")
	}
	ifMissing := c.parseChoice(spec.IfMissing, "if_missing", scope.ByAddress, "skip")
	rule.SkipIfMissing = ifMissing == "skip"
	c.setBy(rule, spec)

	// The template is complete now. Each rate below gets a copy of it.
	if !spec.Rate.written() && spec.readCleanly() {
		c.fail(spec.position, "this limit has no rate; add one, such as rate: 100/min, or rate: unlimited")
	}
	rule.Limit = c.buildLimit(rule, spec.Rate)
	c.setPlanRates(rule, spec.Plans)
	c.setCallerRates(rule, spec.Callers)
	if spec.RateFrom.Value != "" {
		rule.RateFrom = c.findIdentity(spec.RateFrom, "rate_from")
		c.requireTrusted(spec.RateFrom.position, rule.RateFrom, "rate_from")
	}
	return rule
}

// findStore checks a limit's store, and returns the name that package throttle knows it by.
func (c compiler) findStore(name text) string {
	if name.Value == "" || name.Value == defaultStoreName {
		return throttle.DefaultStore
	}
	if _, defined := c.policy.Stores[name.Value]; !defined {
		fix := c.list.Suggest(name.Value, maps.Keys(c.policy.Stores), "define it under stores, or use one that is there")
		c.fail(name.position, "there is no store %.80q; %s", name.Value, fix)
	}
	return name.Value
}

// buildLimit returns the rule's limit at a rate, or nil if the rate is missing or invalid.
func (c compiler) buildLimit(rule *scope.Rule, rateText text) *throttle.Limit {
	if rateText.Value == "" {
		return nil
	}
	rate, err := throttle.ParseRate(rateText.Value)
	if err != nil {
		c.fail(rateText.position, "%v", err)
		return nil
	}
	limit, err := rule.Template.WithRate(rate)
	if err != nil {
		c.fail(rateText.position, "%v", err)
		return nil
	}
	if rate.N > 0 && limit.FixedCost > rate.N {
		c.fail(rateText.position, "a cost of %d never fits in %s; lower the cost, or raise the rate", limit.FixedCost, rate)
	} else if unit := throttle.GuessedUnit(rateText.Value); unit != "" {
		c.warn(rateText.position, "%.40q is read by its first letter, which makes this %s; write that, or the period that is meant",
			unit, rate)
	}
	return limit
}

// setBy sets the identities that the rule keeps separate counts for.
func (c compiler) setBy(rule *scope.Rule, spec *limitSpec) {
	names := splitCommas(spec.By)
	if len(names) == 0 {
		// The default has no position of its own. The only error that it can cause is about if_missing.
		names = []text{{spec.IfMissing.position, scope.User}}
	}
	// The names become part of the count's key. Sorting them keeps the counts when someone reorders the list.
	slices.SortFunc(names, func(a, b text) int { return cmp.Compare(a.Value, b.Value) })
	names = slices.CompactFunc(names, func(a, b text) bool { return a.Value == b.Value })

	hasUser := c.policy.User != scope.NoIdentity
	var parts []string
	for _, name := range names {
		parts = append(parts, name.Value)
		switch name.Value {
		case scope.ByAll:
			if len(names) > 1 {
				c.fail(name.position, "all is one count for everyone, so it stands alone; remove it, or the other names")
			}
		case scope.ByAddress:
			rule.By = append(rule.By, scope.Address)
		case scope.ByAnon:
			rule.By = append(rule.By, scope.Address)
			rule.AnonymousOnly = true
			if !hasUser {
				c.warn(name.position, "no caller has a user, so this limit applies to signed-in ones too; "+
					"define user under identity, or write by: address")
			}
		case scope.User:
			rule.By = append(rule.By, c.policy.User)
			if !hasUser && rule.SkipIfMissing {
				c.fail(name.position, "no caller has a user, so this limit would always be skipped; define user under identity")
			}
		default:
			id := c.findIdentity(name, "by", scope.User, scope.ByAnon, scope.ByAddress, scope.ByAll)
			rule.By = append(rule.By, id)
		}
	}
	rule.Template.By = strings.Join(parts, "+")
	rule.Template.Breadth = breadthOf(parts)
}

// breadthOf ranks a limit's by list: the more requests share one count, the higher the rank.
func breadthOf(by []string) int {
	if len(by) > 1 {
		return 0
	}
	switch by[0] {
	case scope.User:
		return 1
	case scope.ByAnon, scope.ByAddress:
		return 2
	case scope.ByAll:
		return 4
	default:
		return 3 // Any other identity is taken to be a group, such as an organisation.
	}
}

func (c compiler) setPlanRates(rule *scope.Rule, plans table[text]) {
	if len(plans) == 0 {
		return
	}
	if c.policy.Plan == scope.NoIdentity {
		c.fail(plans[0].Key.position, "plans needs an identity named plan, and there is none; "+
			"add one, such as identity: {plan: {claim: plan}}")
	}
	rule.Plans = make(map[string]*throttle.Limit, len(plans))

	// Each plan's period is compared with that of the first limit that counts requests.
	first := rule.Limit
	for _, plan := range plans {
		name, rate := plan.Key, plan.Value
		limit := c.buildLimit(rule, rate)
		rule.Plans[name.Value] = limit
		c.policy.Plans[name.Value] = true
		if !countsRequests(limit) {
			continue
		}
		if !countsRequests(first) {
			first = limit
		}
		if limit.Period != first.Period {
			c.warn(rate.position, "%s has a different period from %s, so a caller who changes plan starts a new count; use one period",
				limit.Rate, first.Rate)
		}
	}
}

// countsRequests reports whether a limit is valid, and is neither unlimited nor a rate of 0.
func countsRequests(limit *throttle.Limit) bool {
	return limit != nil && limit.N > 0
}

func (c compiler) setCallerRates(rule *scope.Rule, callers table[text]) {
	if len(callers) == 0 {
		return
	}
	at := callers[0].Key.position
	if len(rule.By) != 1 {
		c.fail(at, "callers needs a limit by one identity or by address, not by %s; move it to such a limit", rule.Template.By)
		return
	}
	switch {
	case rule.By[0] == scope.Address:
		rule.Ranges = new(bart.Table[*throttle.Limit])
	case rule.By[0] == scope.NoIdentity && rule.Template.By == scope.User:
		c.fail(at, "no caller has a user, so callers would never match; define user under identity, or write by: address")
	default:
		rule.Callers = make(map[string]*throttle.Limit, len(callers))
	}

	// Thousands of callers may share a few rates, so each rate's limit is built once.
	limitByRate := map[string]*throttle.Limit{}
	for _, caller := range callers {
		name, rate := caller.Key, caller.Value
		limit := limitByRate[rate.Value]
		if limit == nil {
			limit = c.buildLimit(rule, rate)
			limitByRate[rate.Value] = limit
		}
		c.addCaller(rule, name, limit)
	}
}

// addCaller gives one caller a limit, in whichever of Ranges and Callers the rule
// has. After a mistake it may have neither.
func (c compiler) addCaller(rule *scope.Rule, name text, limit *throttle.Limit) {
	switch {
	case rule.Ranges != nil:
		if prefix, ok := c.parseAddressRange(name); ok {
			rule.Ranges.Insert(prefix, limit)
		}
	case rule.Callers != nil:
		rule.Callers[c.normalize(rule.By[0], name.Value)] = limit
		if _, err := netip.ParsePrefix(name.Value); err == nil {
			c.warn(name.position, "this is read as the name of a %s, not as a range; for addresses write by: address", rule.Template.By)
		}
	}
}
