package envoylint

import (
	"slices"
	"strings"

	"extauthz/internal/scope"
)

// These are the kinds of filter that several checks know.
const (
	apiKeyAuth = "ApiKeyAuth"
	cors       = "Cors"
	extAuthz   = "ExtAuthz"
	jwtAuthn   = "JwtAuthentication"
	lua        = "Lua"
)

// filter is one of a manager's HTTP filters.
type filter struct {
	node            // its configuration
	name, kind      string
	position        int
	disabledAtFirst bool // only routes that name it have it
	ours            bool // it calls extauthz
}

func readFilters(manager node) []*filter {
	var filters []*filter
	for position, item := range manager.at("http_filters").items() {
		fields, kind := item.at("typed_config").unwrap()
		if kind == "ExtensionWithMatcher" && fields.at("extension_config").mentions(".extauthz") {
			fields, kind = fields.at("extension_config", "typed_config").unwrap()
		}
		filters = append(filters, &filter{
			node:            fields,
			name:            item.at("name").text(),
			kind:            kind,
			position:        position,
			disabledAtFirst: item.at("disabled").isTrue(),
		})
	}
	return filters
}

// markOurFilters tells extauthz from a team's own ext_authz server. Ours are
// those named for it, or else those that a route gives a scope, or else all.
func (c config) markOurFilters() {
	anyFilter := func(*manager, *filter) bool { return true }
	for _, isOurs := range []func(*manager, *filter) bool{namedForUs, givenAScope, anyFilter} {
		found := false
		for _, m := range c.managers {
			for _, f := range m.filters {
				f.ours = f.kind == extAuthz && f.at("grpc_service").present() && isOurs(m, f)
				found = found || f.ours
			}
		}
		if found {
			return
		}
	}
}

func namedForUs(_ *manager, f *filter) bool {
	service := f.at("grpc_service", "envoy_grpc")
	names := f.name + " " + service.at("cluster_name").text() + " " + service.at("authority").text()
	return strings.Contains(names, scope.RouteNamespace) || f.at("route_metadata_context_namespaces").lists(scope.RouteNamespace)
}

func givenAScope(m *manager, f *filter) bool {
	return slices.ContainsFunc(m.routes, func(r route) bool { return r.settingsOf(f).extensions["scope"].value.present() })
}

func (m *manager) ourFilters() []*filter {
	return slices.DeleteFunc(slices.Clone(m.filters), func(f *filter) bool { return !f.ours })
}

func (m *manager) before(f *filter) []*filter { return m.filters[:f.position] }

func (m *manager) after(f *filter) []*filter { return m.filters[f.position+1:] }

func firstOfKind(filters []*filter, kind string) *filter {
	for _, f := range filters {
		if f.kind == kind {
			return f
		}
	}
	return nil
}

// isIstioCustom reports whether the filter is that of Istio's CUSTOM action.
func (f *filter) isIstioCustom() bool {
	return f.at("filter_enabled_metadata").mentions("istio_ext_authz")
}
