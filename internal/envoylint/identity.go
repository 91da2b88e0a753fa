package envoylint

import (
	"slices"

	"extauthz/internal/scope"
)

func (c *checker) checkIdentities(m *manager, f *filter) {
	for i, identity := range c.policy.Identities {
		for _, source := range identity.Sources {
			c.checkSource(m, f, scope.IdentityID(i), source)
		}
	}
}

func (c *checker) checkSource(m *manager, f *filter, id scope.IdentityID, source scope.Source) {
	identity := "identity " + c.policy.Identities[id].Name
	if header := source.Header(); header != "" {
		c.checkSent(f, header, identity)
	}
	c.checkKeyIsKept(m, f, source, identity)
	mode := m.at("forward_client_cert_details")
	switch {
	case source.Kind == scope.FromHeader:
		c.checkHeader(m, f, id, source.Name)
	case source.Kind == scope.FromClaim:
		c.checkClaims(m, f, identity)
	case source.Header() == "x-forwarded-client-cert" && mode.text() == "ALWAYS_FORWARD_ONLY":
		c.fail(mode, "a client can forge x-forwarded-client-cert, and so choose its %s; use SANITIZE_SET or APPEND_FORWARD", identity)
	}
	jwt := firstOfKind(m.before(f), jwtAuthn)
	if id != c.policy.User || jwt == nil {
		return
	}
	if source.Kind == scope.FromClaim || source.Kind == scope.FromHeader && jwt.setsByName(source.Name) {
		c.checkBearer(jwt)
	}
}

func (c *checker) checkClaims(m *manager, f *filter, identity string) {
	jwt := firstOfKind(m.before(f), jwtAuthn)
	switch {
	case jwt == nil:
		c.fail(f.node, "%s is a claim, and no jwt_authn filter runs before this one; put jwt_authn first", identity)
	case jwt.find(has("payload_in_metadata")) == nil:
		c.fail(jwt.node, "%s is a claim, and this filter passes on no claims; give its provider a payload_in_metadata", identity)
	case !f.at("metadata_context_namespaces").lists(scope.ClaimsNamespace):
		c.fail(f.node, "%s is a claim, and this filter never sends claims; add metadata_context_namespaces: [%s]", identity, scope.ClaimsNamespace)
	}
}

// checkBearer checks that a user cannot pass as anonymous by writing the scheme in lower case.
func (c *checker) checkBearer(jwt *filter) {
	if !jwt.mentions("allow_missing") && !jwt.mentions("allowmissing") {
		return
	}
	for _, provider := range jwt.at("providers").pairs() {
		var prefixes []string
		for _, header := range provider.at("from_headers").items() {
			prefixes = append(prefixes, header.at("value_prefix").text())
		}
		byDefault := prefixes == nil && !provider.at("from_params").present() && !provider.at("from_cookies").present()
		knowsAll := slices.Contains(prefixes, "bearer ") && slices.Contains(prefixes, "BEARER ")
		if (byDefault || slices.Contains(prefixes, "Bearer ")) && !knowsAll {
			c.warn(provider, "Envoy misses a token whose scheme is written bearer, so its user is counted as anonymous; copy from_headers and from_params from deploy/envoy.yaml")
		}
	}
}

// checkSent checks that the filter does not hold a header back.
func (c *checker) checkSent(f *filter, header, neededBy string) {
	list, fix := f.drops(header)
	if list.present() {
		c.fail(list, "this list keeps %s from extauthz, and %s needs it; %s", header, neededBy, fix)
	}
}

// drops returns the list by which the filter holds a header back, if it does, and the fix.
func (f *filter) drops(header string) (list node, fix string) {
	if allowed := f.at("allowed_headers"); allowed.present() && !allowed.listMatches(header) {
		return allowed, "add {exact: " + header + "} to allowed_headers"
	}
	if disallowed := f.at("disallowed_headers"); disallowed.listMatches(header) {
		return disallowed, "take it out of disallowed_headers"
	}
	return node{}, ""
}
