package envoylint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"extauthz/internal/scope"
	"extauthz/internal/symptom"
)

// redacted is what a dump has for each value of context_extensions.
const redacted = "[redacted]"

// ledger follows what becomes of each statement. One on a virtual host may
// take effect on some routes only, so none is judged until all are seen.
type ledger struct {
	applied map[statement]bool
	lost    map[statement]string // why it has no effect on some route, and the fix
	named   map[string]bool      // the scopes that the file names
	// incomplete says that the file hides some routes or values.
	incomplete bool
}

func (c *checker) checkScopes() {
	l := &ledger{applied: map[statement]bool{}, lost: map[statement]string{}, named: map[string]bool{}}
	for _, m := range c.config.managers {
		if !m.hasRoutes && len(m.ourFilters()) > 0 {
			l.incomplete = true
			c.warn(m.node, "this listener's routes are not in the file, so their scopes are not checked; give Envoy's /config_dump")
		}
		seen := map[node]bool{}
		for _, r := range m.routes {
			c.checkRoute(l, m, r)
			for _, level := range r.levels {
				if !seen[level] {
					seen[level] = true
					c.checkMisplaced(m, level, level == r.node)
				}
			}
		}
	}
	for said, why := range l.lost {
		if !l.applied[said] && said.value.text() != scope.NoScopes {
			c.fail(said.key, "this %s never applies, since %s", said.key.Value, why)
		}
	}
	if !l.incomplete && !c.list.Failed() {
		c.checkEveryScopeIsNamed(l.named)
	}
}

func (c *checker) checkRoute(l *ledger, m *manager, r route) {
	ours := m.ourFilters()
	if len(ours) == 0 {
		l.loseAll(r.placesOf(nil), "the route's listener does not call extauthz; add the ext_authz filter there")
	}
	running := 0
	for _, f := range ours {
		effective := r.settingsOf(f)
		places := r.placesOf(effective.extensions)
		for _, p := range places {
			c.checkStatements(l, p.said)
		}
		switch {
		case r.hiddenBy.present():
			l.loseAll(places, fmt.Sprintf("the route on line %d takes all its requests; move this route above that one", r.hiddenBy.Line))
		case effective.disabled:
			l.loseAll(places, "the filter is disabled on the route; enable the filter there, or remove this")
		default:
			running++
			c.checkBody(effective.body)
			c.followPlaces(l, m, r, f, places)
		}
	}
	if running > 1 {
		c.warn(r.node, "two filters call extauthz on this route, so each request is charged twice; remove one, or disable it here")
	}
}

func (l *ledger) loseAll(places []place, why string) {
	for _, p := range places {
		for _, name := range scope.RouteKeys {
			if said := p.said[name]; said.key.present() {
				l.lost[said] = cmp.Or(l.lost[said], why)
			}
		}
	}
}

// followPlaces finds the place that extauthz takes the route from: the first that says anything.
func (c *checker) followPlaces(l *ledger, m *manager, r route, f *filter, places []place) {
	var winner place
	for _, p := range places {
		switch {
		case !p.said.says():
		case !p.sentBy(f):
			c.fail(f.node, "routes have %s metadata, which this filter never sends; add route_metadata_context_namespaces: [%[1]s]", p.namespace)
		case winner.said == nil:
			winner = p
		default:
			c.checkOutranked(p, winner)
		}
	}
	for _, said := range winner.said {
		l.applied[said] = true
	}
	if winner.said != nil {
		c.checkPaths(m, r, winner.said)
	}
}

// checkOutranked reports the keys that are dropped though nothing replaces them.
func (c *checker) checkOutranked(loser, winner place) {
	for _, name := range scope.RouteKeys {
		said := loser.said[name]
		if said.key.present() && !winner.said[name].key.present() {
			at := slices.MinFunc(slices.Collect(maps.Values(winner.said)), func(a, b statement) int { return a.key.Line - b.key.Line })
			c.fail(at.key, "the %s on line %d does not apply here, since extauthz takes every key from %s; repeat the %[1]s here", name, said.key.Line, winner.name)
		}
	}
}

func (c *checker) checkStatements(l *ledger, all statements) {
	for name, said := range all {
		switch {
		case !slices.Contains(scope.RouteKeys, name):
			c.fail(said.key, "%.80q is not a key of a route; %s", said.key.Value, c.list.Suggest(name, slices.Values(scope.RouteKeys), "use one of its keys"))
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
			c.fail(value, "the policy has no scope %.80q; %s", named, c.list.Suggest(named, c.policy.RouteScopes, "define it, or use one that is there"))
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

func (c *checker) checkEveryScopeIsNamed(named map[string]bool) {
	for _, s := range slices.Concat(c.policy.Always, c.policy.Default) {
		named[s.Name] = true
	}
	for _, r := range c.policy.Routes.All() {
		for _, name := range r.Scopes {
			named[name] = true
		}
	}
	var unnamed []string
	for name := range c.policy.Scopes {
		if !named[name] && name != scope.PreflightScope {
			unnamed = append(unnamed, name)
		}
	}
	if len(unnamed) > 0 {
		slices.Sort(unnamed)
		c.warn(c.config.root, "no route names these scopes of the policy, so they limit nothing on this proxy: %.400s; name them on routes, unless they are for another proxy",
			strings.Join(unnamed, ", "))
	}
}
