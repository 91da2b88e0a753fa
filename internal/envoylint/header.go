package envoylint

import (
	"slices"
	"strings"

	"extauthz/internal/diagnostic"
	"extauthz/internal/scope"
)

const jwtAuthn = "JwtAuthentication"

// effect says whether a step sets a request header. A stronger effect is larger.
type effect uint8

const (
	leaves effect = iota
	maySet        // it runs code, or calls a server, that the file does not show
	sets
)

// opaqueKinds are the filters that can do anything to a request. A filter
// whose configuration comes from elsewhere has no kind.
var opaqueKinds = []string{"ExtAuthz", "ExternalProcessor", "Lua", "Wasm", "DynamicModuleFilter", "ExtensionWithMatcher", ""}

func (f *filter) effectOn(header string) effect {
	named := func(n node) bool { return strings.EqualFold(n.text(), header) }
	setsByName := func(n node) bool {
		return named(n.at("header_name")) || named(n.at("forward_payload_header")) || // jwt_authn
			named(n.at("forwarding", "header")) || named(n.at("forward_username_header")) || // api_key_auth and basic_auth
			named(n.at("append", "header", "key")) || // header_mutation
			n.at("allowed_upstream_headers").listMatches(header) // ext_authz over HTTP
	}
	switch {
	case f.ours:
		return leaves
	case f.find(setsByName) != nil, f.kind == "Lua" && f.mentions(header):
		return sets
	case slices.Contains(opaqueKinds, f.kind) && !f.at("http_service").present():
		return maySet
	}
	return leaves
}

func strongestEffect(filters []*filter, header string) effect {
	strongest := leaves
	for _, f := range filters {
		strongest = max(strongest, f.effectOn(header))
	}
	return strongest
}

// verifies reports whether the filter may refuse a request whose credential is made up.
func (f *filter) verifies() bool {
	return !f.ours && f.kind != "" && slices.Contains(append([]string{"ApiKeyAuth", "BasicAuth", "OAuth2"}, opaqueKinds...), f.kind)
}

// journey is what happens to one header on its way to the check, and after it.
type journey struct {
	// replaced says that a client's own copy never reaches the check. jwt_authn
	// does not count: it leaves the copy on a path with no rule.
	replaced      bool
	before, after effect
}

func (m *manager) journeyOf(header string, f *filter) journey {
	j := journey{before: strongestEffect(m.before(f), header), after: strongestEffect(m.after(f), header)}
	var mutations []node
	for _, extension := range m.at("early_header_mutation_extensions").find(has("mutations")) {
		mutations = append(mutations, extension.at("mutations").items()...)
	}
	for _, earlier := range m.before(f) {
		mutations = append(mutations, earlier.at("mutations", "request_mutations").items()...)
	}
	for _, mutation := range mutations {
		if strings.EqualFold(mutation.at("remove").text(), header) || mutation.at("remove_on_match", "key_matcher").matches(header) {
			j.replaced = true
		}
		if strings.EqualFold(mutation.at("append", "header", "key").text(), header) {
			j.before = sets
			j.replaced = j.replaced || mutation.at("append", "append_action").text() == "OVERWRITE_IF_EXISTS_OR_ADD"
		}
	}
	if m.routesAdd(header) {
		j.after = sets
	}
	return j
}

func (m *manager) routesAdd(header string) bool {
	for _, r := range m.routes {
		for _, level := range r.levels {
			for _, added := range level.at("request_headers_to_add").items() {
				if strings.EqualFold(added.at("header", "key").text(), header) {
					return true
				}
			}
		}
	}
	return false
}

// checkHeader checks an identity's header: that it has a value at the check,
// and that a client gains nothing by writing it.
func (c *checker) checkHeader(m *manager, f *filter, id scope.IdentityID, source scope.Source) {
	header, identity := source.Name, c.policy.Identities[id].Name
	j := m.journeyOf(header, f)
	// Clients are meant to send a credential, so removing it would break their login.
	credential := scope.IsCredentialHeader(header) && j.before != sets

	const tooLate = "%s is set only after this filter, so no caller has the identity %s; put this filter after the one that sets it"
	switch {
	case j.before == sets || credential && !j.replaced:
	case j.before == leaves && (j.after == sets || j.after == maySet && j.replaced):
		c.fail(f.node, tooLate+", which a route's request_headers_to_add cannot be", header, identity)
		return
	case j.before == maySet && j.after == sets, j.before == leaves && j.after == maySet:
		c.warn(f.node, "it seems that "+tooLate, header, identity)
	case j.before == leaves && j.replaced:
		c.fail(f.node, "%s is removed, and nothing sets it before this filter, so no caller has the identity %s; set it in an earlier filter, or keep it if clients are meant to send it", header, identity)
	}

	switch {
	case j.replaced:
	case credential:
		c.checkCredential(m, f, id, header)
	case j.before == sets:
		c.fail(f.node, "a client can forge %s, and so choose its identity %s; remove the client's copy with early_header_mutation_extensions, or use a claim", header, identity)
	default:
		severity := diagnostic.Warning
		if j.before == leaves && c.policy.Privileges(id) {
			severity = diagnostic.Error
		}
		c.report(severity, f.node, "a client can forge %s, and so choose its identity %s; if a filter sets it, remove the client's copy with early_header_mutation_extensions, "+
			"and if clients are meant to send it, have an earlier filter verify it", header, identity)
	}

	fromToken := slices.ContainsFunc(m.before(f), func(f *filter) bool { return f.kind == jwtAuthn && f.effectOn(header) == sets })
	if !f.at("encode_raw_headers").isTrue() && !fromToken && !credential {
		c.warn(f.node, "Envoy sends each byte of %s that is not UTF-8 as !, so different callers may share a count; set encode_raw_headers: true", header)
	}
}

func (c *checker) checkCredential(m *manager, f *filter, id scope.IdentityID, header string) {
	if jwt := firstOfKind(m.before(f), jwtAuthn); jwt != nil && header == "authorization" {
		for _, provider := range jwt.at("providers").pairs() {
			if !provider.at("forward").isTrue() {
				c.warn(provider, "this provider removes the authorization header before the check, so its callers lack the identity %s; set forward: true, or use a claim", c.policy.Identities[id].Name)
			}
		}
	}
	if slices.ContainsFunc(m.before(f), (*filter).verifies) {
		return
	}
	for _, s := range c.policy.Scopes {
		goesByIt := slices.ContainsFunc(s.Rules, func(rule *scope.Rule) bool { return slices.Contains(rule.By, id) })
		if goesByIt && (id == c.policy.User || !c.policy.LimitsAddresses(s)) {
			c.warn(f.node, "no filter before this one verifies %s, so a client gets a new count with each value that it invents; "+
				"put your auth filter first, or name the identity other than user and add a limit by address to its scopes", header)
		}
	}
}
