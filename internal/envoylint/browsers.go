package envoylint

import (
	"cmp"
	"slices"
	"strings"
)

// preflightHeaders are those by which extauthz knows a true CORS preflight.
var preflightHeaders = []string{"origin", "access-control-request-method", "authorization", "cookie", "content-type", "content-length"}

func (c *checker) checkBrowsers(m *manager, f *filter) {
	c.checkCorsFilter(m, f)
	c.checkPreflightHeaders(m, f)
}

// checkCorsFilter checks that Envoy adds CORS headers to a 429.
func (c *checker) checkCorsFilter(m *manager, f *filter) {
	// Istio fixes the place of a CUSTOM action's filter, so the order cannot be changed there.
	if firstOfKind(m.after(f), cors) != nil && !f.isIstioCustom() {
		c.warn(f.node, "the cors filter comes after this one, so a page's script cannot read a 429; put the cors filter first")
	}
	isCors := func(other *filter) bool { return other.kind == cors || other.name == "envoy.filters.http.cors" }
	if slices.ContainsFunc(m.filters, isCors) {
		return
	}
	if policy := m.firstCorsPolicy(); policy.present() {
		c.warn(policy, "the listener has no cors filter, so this policy does nothing, and a page's script cannot read a 429; add the cors filter, first in http_filters")
	}
}

func (m *manager) firstCorsPolicy() node {
	for _, r := range m.routes {
		for _, level := range r.levels {
			for _, entry := range level.at("typed_per_filter_config").pairs() {
				if entry.mentions(".corspolicy") {
					return entry
				}
			}
		}
		if older := cmp.Or(r.host.at("cors"), r.at("route", "cors")); older.present() {
			return older
		}
	}
	return node{}
}

func (c *checker) checkPreflightHeaders(m *manager, f *filter) {
	dropped := slices.DeleteFunc(slices.Clone(preflightHeaders), func(header string) bool {
		list, _ := f.drops(header)
		return !list.present()
	})
	blind := slices.Contains(dropped, "origin") || slices.Contains(dropped, "access-control-request-method")
	switch {
	case len(dropped) == 0:
	case blind && c.policy.ExemptPreflight:
		c.checkSent(f, dropped[0], "exempt.preflight")
	case blind && firstOfKind(m.before(f), cors) == nil:
		c.warn(f.node, "extauthz cannot tell a CORS preflight, so browsers spend the anonymous limits; let this filter send %s", strings.Join(dropped, ", "))
	case !blind:
		c.warn(f.node, "extauthz may take a call with credentials or a body for a CORS preflight; let this filter send %s", strings.Join(dropped, ", "))
	}
}
