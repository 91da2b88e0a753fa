package envoylint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"extauthz/internal/scope"
)

// redacted is what a dump has for each value of context_extensions.
const redacted = "[redacted]"

// ledger follows what becomes of each statement. One on a virtual host may
// take effect on some routes only, so none is judged until all are seen.
type ledger struct {
	applied map[statement]bool
	lost    map[statement]string // how it fails on some route, and the fix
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
			c.fail(said.key, "this %s %s", said.key.Value, why)
		}
	}
	if !l.incomplete && !c.list.Failed() {
		c.checkEveryScopeIsNamed(l.named)
	}
}

func (c *checker) checkRoute(l *ledger, m *manager, r route) {
	ours := m.ourFilters()
	if len(ours) == 0 {
		l.loseAll(r.placesOf(nil), "never applies, since the route's listener does not call extauthz; add the ext_authz filter there")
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
			l.loseAll(places, fmt.Sprintf("never applies, since the route on line %d takes all its requests; move this route above that one", r.hiddenBy.Line))
		case effective.disabled:
			l.loseAll(places, "never applies, since the filter is disabled on the route; enable the filter there, or remove this")
		case r.losesRequests(f):
			example := usualPaths(r.at("match"))[0]
			l.loseAll(places, fmt.Sprintf("misses its usual requests, such as %.200q, since the route on line %d takes them; move this route above that one", example, r.overtakenBy.Line))
		default:
			running++
			c.checkBody(effective.body)
			c.followPlaces(l, m, r, f, places)
			c.checkVerified(m, r, f)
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
			c.fail(winner.said.firstKey(), "the %s on line %d does not apply here, since extauthz takes every key from %s; repeat the %[1]s here", name, said.key.Line, winner.name)
		}
	}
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
