package envoylint

import (
	"slices"
	"strings"

	"extauthz/internal/scope"
	"extauthz/internal/symptom"
)

// checkStatements checks that the policy understands each of a route's keys.
func (c *checker) checkStatements(l *ledger, all statements) {
	for name, said := range all {
		switch {
		case !slices.Contains(scope.RouteKeys, name):
			fix := c.list.Suggest(name, slices.Values(scope.RouteKeys), "use one of its keys")
			c.fail(said.key, "%.80q is not a key of a route; %s", said.key.Value, fix)
		case said.value.text() == redacted:
			l.incomplete = true
		case said.value.joined() == "":
			c.fail(said.value, "%s has no value; give it one, or remove it", name)
		default:
			c.checkValue(l, name, said.value)
		}
	}
}

// checkValue has the policy read one key of a route, as it would in a check.
func (c *checker) checkValue(l *ledger, name string, value node) {
	var r scope.Resolution
	c.policy.Resolve(&scope.Described{RouteKeys: map[string]string{name: value.joined()}}, nil, &r)
	for _, found := range r.Symptoms {
		if found.Kind == symptom.MalformedRoute {
			c.fail(value, "%s: %s", found.Detail, found.Kind.Advice())
		}
	}
	if name != "scope" {
		return
	}
	for _, named := range scopeNames(value.joined()) {
		l.named[named] = true
		if c.policy.Scopes[named] == nil {
			fix := c.list.Suggest(named, c.policy.RouteScopes, "define it, or use one that is there")
			c.fail(value, "the policy has no scope %.80q; %s", named, fix)
		}
	}
}

// scopeNames splits a route's scope, and leaves out default and none.
func scopeNames(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if name != "" && name != scope.DefaultScopes && name != scope.NoScopes {
			names = append(names, name)
		}
	}
	return names
}
