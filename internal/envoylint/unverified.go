package envoylint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"extauthz/internal/scope"
)

// checkVerified checks that the filters which vouch for an identity do so on
// a scoped route. Other routes are left alone, as they are often public on purpose.
func (c *checker) checkVerified(m *manager, r route, f *filter) {
	for i, identity := range c.policy.Identities {
		for _, source := range identity.Sources {
			lapse := r.lapseOfAll(verifiersOf(m.before(f), source))
			if lapse != "" && c.scopesNeed(r, f, scope.IdentityID(i)) {
				c.warn(r.node, "this route's scope needs the identity %s, which is not verified here, since %s", identity.Name, lapse)
				return
			}
		}
	}
}

// verifiersOf returns the filters that set or verify a source. Those that
// name it are the likelier ones, so the others count only if none does.
func verifiersOf(filters []*filter, source scope.Source) []*filter {
	var named, possible []*filter
	for _, f := range filters {
		switch source.Kind {
		case scope.FromClaim:
			if f.kind == jwtAuthn {
				named = append(named, f)
			}
		case scope.FromHeader:
			if f.effectOn(source.Name) == sets || f.readsByName(source.Name) {
				named = append(named, f)
			} else if f.mayVerify(source.Name) {
				possible = append(possible, f)
			}
		case scope.FromQuery, scope.FromCookie:
			// A query is part of the header :path.
			if hasKeySource(f.node, keySourceFields[source.Kind], source.Name) {
				named = append(named, f)
			} else if f.mayVerify(cmp.Or(source.Header(), ":path")) {
				possible = append(possible, f)
			}
		}
	}
	if len(named) > 0 {
		return named
	}
	return possible
}

// lapseOfAll says why none of the filters acts on the route, and the fix. It is empty if one acts.
func (r route) lapseOfAll(filters []*filter) string {
	first := ""
	for _, f := range filters {
		lapse := r.lapseOf(f)
		if lapse == "" {
			return ""
		}
		first = cmp.Or(first, lapse)
	}
	return first
}

func (r route) lapseOf(f *filter) string {
	effective := r.settingsOf(f)
	if effective.disabled {
		return fmt.Sprintf("the filter %.80q is disabled; enable it here, or limit the route by address", f.name)
	}
	goesByRules := !effective.perRoute.at("requirement_name").present() && !f.at("filter_state_rules").present()
	if f.kind != jwtAuthn || !goesByRules {
		return ""
	}
	for _, path := range r.spellings() {
		if !f.asksForToken(path) {
			return fmt.Sprintf("no rule of jwt_authn looks for a token on %.200q; add one, with allow_missing if anonymous callers may pass", path)
		}
	}
	return ""
}

// spellings returns the route's usual paths, and one in capitals if the route takes that too.
func (r route) spellings() []string {
	paths := usualPaths(r.at("match"))
	pattern := pathPattern(r.at("match"))
	if len(paths) == 0 || pattern == nil {
		return paths
	}
	capitals := strings.ToUpper(paths[0])
	if pattern.MatchString(capitals) {
		paths = append(paths, capitals)
	}
	return paths
}

// asksForToken reports whether jwt_authn may verify a token on a path. The first rule that matches decides.
func (f *filter) asksForToken(path string) bool {
	for _, rule := range f.at("rules").items() {
		match := rule.at("match")
		pattern := pathPattern(match)
		if pattern != nil && !pattern.MatchString(path) {
			continue
		}
		if rule.at("requires").present() || rule.at("requirement_name").present() {
			return true
		}
		// A rule with a further condition, such as the method OPTIONS, leaves other requests to the next.
		if goesByPathAlone(match) {
			return false
		}
	}
	return false
}

// scopesNeed reports whether the route is scoped, by Envoy or by the policy's
// routes, and one of its scopes depends on the identity.
func (c *checker) scopesNeed(r route, f *filter, id scope.IdentityID) bool {
	keys := r.saidTo(f).values()
	if keys["scope"] == redacted {
		return false
	}
	path := "/"
	if paths := usualPaths(r.at("match")); len(paths) > 0 {
		path = paths[0]
	}
	needs := func(chosen scope.Chosen) bool { return c.scopeNeeds(chosen.Scope, id) }
	for _, request := range r.requestsFor(path) {
		request.RouteKeys = keys
		var s scope.Resolution
		c.policy.Resolve(request, nil, &s)
		scoped := len(s.Routing.Route().Scopes) > 0
		if scoped && slices.ContainsFunc(s.Routing.Scopes, needs) {
			return true
		}
	}
	return false
}

func (c *checker) scopeNeeds(s *scope.Scope, id scope.IdentityID) bool {
	takesRate := slices.ContainsFunc(s.Rules, func(rule *scope.Rule) bool { return rule.RateFrom == id })
	usersPlan := id == c.policy.Plan && countsBy(s, c.policy.User)
	return countsBy(s, id) || takesRate || usersPlan
}
