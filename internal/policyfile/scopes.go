package policyfile

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"

	"extauthz/internal/scope"
)

const maxLimitsInScope = 32

func (c compiler) addScope(name text, specs []limitSpec) {
	c.checkName(name, "a scope", scope.DefaultScopes, scope.NoScopes)
	added := &scope.Scope{Name: name.Value}
	c.policy.Scopes[name.Value] = added
	if len(specs) == 0 {
		c.fail(name.position, "scope %s has no rate; give one, such as 100/min, or write unlimited", name.Value)
		return
	}
	if len(specs) > maxLimitsInScope {
		c.fail(name.position, "scope %s has more than %d limits; split it", name.Value, maxLimitsInScope)
		return
	}

	for i := range specs {
		spec := &specs[i]
		rule := c.buildRule(name.Value, spec)
		if len(specs) > 1 {
			rule.Label += "-" + strconv.Itoa(i+1)
		}
		if name.Value == scope.ByAnon && spec.By == nil {
			c.warn(spec.Rate.position, "in spite of its scope's name, this limit applies to signed-in users too; write {rate: %s, by: anon}",
				spec.Rate.Value)
		}
		duplicate := slices.IndexFunc(added.Rules, func(earlier *scope.Rule) bool { return shareCount(rule, earlier) })
		if duplicate >= 0 {
			c.fail(spec.Rate.position, "this limit and the one on line %d name the same count; "+
				"keep the lower, or give them different periods", specs[duplicate].Rate.Line)
		}
		added.Rules = append(added.Rules, rule)
	}
}

// addPreflightScope adds the built-in scope for CORS preflights, unless the file defines its own.
func (c compiler) addPreflightScope() {
	if c.policy.Scopes[scope.PreflightScope] != nil {
		return
	}
	limit := limitSpec{Rate: text{Value: "600/min"}, By: []text{{Value: scope.ByAddress}}}
	c.addScope(text{Value: scope.PreflightScope}, []limitSpec{limit})
	c.policy.Scopes[scope.PreflightScope].BuiltIn = true
}

// shareCount reports whether two rules would write to the same count, either for
// a caller with no plan or under some plan.
func shareCount(a, b *scope.Rule) bool {
	if a.Template.By != b.Template.By {
		return false
	}
	plans := []string{""} // The empty name stands for a caller with no plan.
	plans = slices.AppendSeq(plans, maps.Keys(a.Plans))
	plans = slices.AppendSeq(plans, maps.Keys(b.Plans))
	for _, plan := range plans {
		name := countName(a, plan)
		if name != "" && name == countName(b, plan) {
			return true
		}
	}
	return false
}

// countName returns the name of the count that a rule uses under a plan. It
// returns "" if the rate is unlimited or invalid, since nothing is counted then.
func countName(rule *scope.Rule, plan string) string {
	limit := cmp.Or(rule.Plans[plan], rule.Limit)
	if limit == nil {
		return ""
	}
	return limit.Name()
}

// warnOfEvadableLimits warns of each limit that a client can evade by sending a
// new value of the identity with every request.
func (c compiler) warnOfEvadableLimits(s *scope.Scope, specs []limitSpec) {
	for i, rule := range s.Rules {
		if rule.Template.By == scope.User {
			continue // An untrusted source for user has already been reported as an error.
		}
		if slices.ContainsFunc(rule.By, c.isUntrusted) && !c.policy.LimitsAddresses(s) {
			c.warn(specs[i].Rate.position, "a client writes its own %s, and gets a new count with each value; "+
				"add a limit with by: address to this scope", rule.Template.By)
		}
	}
}

// findScopes returns the scopes that a list names, and reports the unknown names.
func (c compiler) findScopes(list []text) []*scope.Scope {
	var scopes []*scope.Scope
	for _, name := range c.parseScopeNames(list) {
		if found := c.findScope(name, maps.Keys(c.policy.Scopes)); found != nil {
			scopes = append(scopes, found)
		}
	}
	return scopes
}

func (c compiler) parseScopeNames(list []text) []text {
	names := splitCommas(list)
	if len(names) > scope.MaxScopesInList {
		c.fail(names[0].position, "this list has more than %d scopes; merge some", scope.MaxScopesInList)
	}
	return names
}

// findScope returns the scope of that name. If there is none, it reports an
// error that may offer one of suggestions, and returns nil.
func (c compiler) findScope(name text, suggestions iter.Seq[string]) *scope.Scope {
	found := c.policy.Scopes[name.Value]
	if found == nil {
		fix := c.list.Suggest(name.Value, suggestions, "define it under scopes, or use one that is there")
		c.fail(name.position, "there is no scope %.80q; %s", name.Value, fix)
	}
	return found
}
