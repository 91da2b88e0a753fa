package envoylint

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"extauthz/internal/scope"
)

// effect says whether a step sets a request header. A stronger effect is larger.
type effect uint8

const (
	leaves effect = iota
	maySet        // it runs code, or calls a server, that the file does not show
	sets
)

// opaqueKinds are the filters that can do anything to a request.
var opaqueKinds = []string{extAuthz, "ExternalProcessor", lua, "Wasm", "DynamicModuleFilter", "ExtensionWithMatcher"}

func (f *filter) effectOn(header string) effect {
	switch {
	case f.ours:
		return leaves
	case f.kind == lua:
		return f.scriptEffectOn(header)
	case f.at("http_service").present():
		return f.serviceEffectOn(header)
	case f.setsByName(header):
		return sets
	case f.kind == "", slices.Contains(opaqueKinds, f.kind):
		// A filter whose configuration comes from elsewhere has no kind.
		return maySet
	}
	return leaves
}

// setsByName looks at the fields of jwt_authn, api_key_auth, basic_auth and header_mutation that name a header to set.
func (f *filter) setsByName(header string) bool {
	takesClaim := func(n node) bool { return n.at("header_name").is(header) }
	appends := func(n node) bool { return n.at("append", "header", "key").is(header) }
	found := f.find(func(n node) bool {
		return slices.ContainsFunc(n.at("claim_to_headers").items(), takesClaim) ||
			slices.ContainsFunc(n.at("request_mutations").items(), appends) ||
			n.at("forward_payload_header").is(header) ||
			n.at("forwarding", "header").is(header) ||
			n.at("forward_username_header").is(header)
	})
	return len(found) > 0
}

// scriptEffectOn never takes a script to set a credential. It may only tidy
// the client's value, and removing that value would break the login.
func (f *filter) scriptEffectOn(header string) effect {
	writes := f.scriptCalls("add|replace", header)
	if writes && !f.readsByName(header) && !scope.IsCredentialHeader(header) {
		return sets
	}
	return maySet
}

// scriptCalls reports whether a Lua filter calls one of some methods, such as "add|replace", for a header.
func (f *filter) scriptCalls(methods, header string) bool {
	call := regexp.MustCompile(`(?i):\s*(` + methods + `)\s*\(?\s*["']` + regexp.QuoteMeta(header) + `["']`)
	found := f.find(func(n node) bool {
		return call.MatchString(n.at("inline_code").text()) || call.MatchString(n.at("inline_string").text())
	})
	return len(found) > 0
}

// serviceEffectOn is for ext_authz over HTTP, which can set only the headers that it lists.
func (f *filter) serviceEffectOn(header string) effect {
	allowed := f.at("http_service", "authorization_response", "allowed_upstream_headers")
	switch {
	case !allowed.listMatches(header):
		return leaves
	case f.readsByName(header):
		// The server may need the client's copy, so that must not be removed.
		return maySet
	case scope.IsCredentialHeader(header) && !allowed.listNames(header):
		return maySet
	}
	return sets
}

// readsByName reports whether the file shows that the filter looks at a header.
func (f *filter) readsByName(header string) bool {
	switch {
	case f.ours:
		return false
	case f.kind == lua:
		return f.scriptCalls("get", header)
	case f.kind == apiKeyAuth:
		return hasKeySource(f.node, "header", header)
	case f.kind == "BasicAuth":
		return strings.EqualFold(header, cmp.Or(f.at("authentication_header").text(), "authorization"))
	case f.at("http_service").present() && (header == "authorization" || header == ":path"):
		// Envoy sends these to an HTTP server without being told.
		return true
	}
	return f.kind == extAuthz && f.allowedHeaders().listNames(header)
}

// allowedHeaders returns the headers that an ext_authz filter sends. One over HTTP has an older field for them too.
func (f *filter) allowedHeaders() node {
	return cmp.Or(f.at("allowed_headers"), f.at("http_service", "authorization_request", "allowed_headers"))
}

// mayVerify reports whether the filter may refuse a request in which a header is made up.
func (f *filter) mayVerify(header string) bool {
	dropped, _ := f.drops(header)
	switch {
	case f.ours:
		return false
	case f.readsByName(header):
		return true
	case f.at("http_service").present():
		return f.allowedHeaders().listMatches(header)
	case f.kind == extAuthz:
		return !dropped.present()
	case f.kind == apiKeyAuth:
		// Without key sources of its own, it has them from each route.
		return !f.at("key_sources").present()
	case f.kind == "OAuth2":
		return scope.IsCredentialHeader(header)
	}
	return slices.Contains(opaqueKinds, f.kind)
}

// hasKeySource reports whether api_key_auth looks for its key in this header, query parameter or cookie.
func hasKeySource(config node, field, name string) bool {
	return slices.ContainsFunc(config.at("key_sources").items(), func(source node) bool { return source.at(field).is(name) })
}
