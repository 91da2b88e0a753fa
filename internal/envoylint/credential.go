package envoylint

import (
	"cmp"
	"slices"

	"extauthz/internal/scope"
)

// checkCredential checks a header that clients are meant to send: that it is kept, and that it is verified.
func (c *checker) checkCredential(m *manager, f *filter, id scope.IdentityID, header string, j journey) {
	jwt := firstOfKind(m.before(f), jwtAuthn)
	if jwt != nil && header == "authorization" {
		c.checkForwarded(jwt, id)
	}
	if j.mayBeVerified || !c.inventingPays(id) {
		return
	}
	fix := "add a limit by address to its scopes"
	if id == c.policy.User {
		// Whoever has a user is no longer held to the anonymous limits.
		fix = "name the identity other than user and " + fix
	}
	c.warn(f.node, "no filter before this one verifies %s, so a client gets a new count with each value that it invents; put your auth filter first, or %s", header, fix)
}

func (c *checker) checkForwarded(jwt *filter, id scope.IdentityID) {
	identity := c.policy.Identities[id].Name
	for _, provider := range jwt.at("providers").pairs() {
		if !provider.at("forward").isTrue() {
			c.warn(provider, "this provider removes the authorization header before the check, so its callers lack the identity %s; set forward: true, or use a claim", identity)
		}
	}
}

// inventingPays reports whether a client gets more requests by inventing values of an identity.
func (c *checker) inventingPays(id scope.IdentityID) bool {
	for _, s := range c.policy.Scopes {
		if countsBy(s, id) && (id == c.policy.User || !c.policy.LimitsAddresses(s)) {
			return true
		}
	}
	return false
}

func countsBy(s *scope.Scope, id scope.IdentityID) bool {
	return slices.ContainsFunc(s.Rules, func(rule *scope.Rule) bool { return slices.Contains(rule.By, id) })
}

// keySourceFields are the names that api_key_auth has for an identity's sources.
var keySourceFields = map[*scope.SourceKind]string{
	scope.FromHeader: "header",
	scope.FromQuery:  "query",
	scope.FromCookie: "cookie",
}

// checkKeyIsKept checks that api_key_auth does not remove the key that an identity reads.
func (c *checker) checkKeyIsKept(m *manager, f *filter, source scope.Source, identity string) {
	field := keySourceFields[source.Kind]
	for _, auth := range m.before(f) {
		if field == "" || auth.kind != apiKeyAuth {
			continue
		}
		// A route can replace the filter's key sources, and its forwarding.
		overrides := []node{{}}
		for _, r := range m.routes {
			perRoute := r.settingsOf(auth).perRoute
			if perRoute.present() && !r.settingsOf(f).disabled {
				overrides = append(overrides, perRoute)
			}
		}
		for _, override := range overrides {
			config := auth.node
			if override.at("key_sources").present() {
				config = override
			}
			forwarding := cmp.Or(override.at("forwarding"), auth.at("forwarding"))
			hide := forwarding.at("hide_credentials")
			setAgain := forwarding.at("header").is(source.Name)
			if hide.isTrue() && hasKeySource(config, field, source.Name) && !setAgain {
				c.fail(hide, "hide_credentials removes %s before the check, and %s needs it; set it to false, or read the identity from the header that forwarding sets", source.Name, identity)
			}
		}
	}
}
