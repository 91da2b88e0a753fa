package envoylint

import (
	"slices"

	"extauthz/internal/scope"
)

// checkHeader checks an identity's header: that it has a value at the check,
// and that a client gains nothing by writing it.
func (c *checker) checkHeader(m *manager, f *filter, id scope.IdentityID, header string) {
	j := m.journeyOf(header, f)
	// Clients are meant to send a credential, so removing it would break their login.
	credential := scope.IsCredentialHeader(header) && j.before != sets
	if credential && !j.replaced {
		c.checkCredential(m, f, id, header, j)
		return
	}

	const tooLate = "%s is set only after this filter, so no caller has the identity %s; put this filter after the one that sets it"
	identity := c.policy.Identities[id].Name
	switch {
	case j.before == leaves && j.after == sets, j.before == leaves && j.after == maySet && j.replaced:
		c.fail(f.node, tooLate+", which a route's request_headers_to_add cannot be", header, identity)
		return
	case j.before == maySet && j.after == sets, j.before == leaves && j.after == maySet:
		c.warn(f.node, "it seems that "+tooLate, header, identity)
	case j.before == leaves && j.replaced:
		c.fail(f.node, "%s is removed, and nothing sets it before this filter, so no caller has the identity %s; set it in an earlier filter, or keep it if clients are meant to send it", header, identity)
	case credential && j.read:
		c.warn(f.node, "%s is removed, though an earlier filter reads it, so it seems that no caller has the identity %s; keep it if clients are meant to send it", header, identity)
	}

	if !j.replaced {
		c.reportForgery(f, id, header, j)
	}
	if !credential {
		c.checkRawBytes(m, f, header)
	}
}

// reportForgery reports a header whose client's copy reaches the check. That
// is an error only if no filter can stand in the way.
func (c *checker) reportForgery(f *filter, id scope.IdentityID, header string, j journey) {
	const (
		forged = "a client can forge %s, and so choose its identity %s"
		remove = "remove the client's copy with early_header_mutation_extensions"
		advice = "; if a filter sets it, " + remove + ", and if clients are meant to send it, have an earlier filter verify it"
	)
	identity := c.policy.Identities[id].Name
	switch {
	case j.before == sets:
		c.fail(f.node, forged+"; "+remove+", or use a claim", header, identity)
	case j.mayBeVerified:
		c.warn(f.node, forged+", unless an earlier filter refuses a false one; if one does, ignore this, and if one sets the header, "+remove, header, identity)
	case j.before == leaves && c.policy.Privileges(id):
		c.fail(f.node, forged+advice, header, identity)
	default:
		c.warn(f.node, forged+advice, header, identity)
	}
}

func (c *checker) checkRawBytes(m *manager, f *filter, header string) {
	// A token's claim is always UTF-8.
	fromToken := slices.ContainsFunc(m.before(f), func(earlier *filter) bool {
		return earlier.kind == jwtAuthn && earlier.setsByName(header)
	})
	if !fromToken && !f.at("encode_raw_headers").isTrue() {
		c.warn(f.node, "Envoy sends each byte of %s that is not UTF-8 as !, so different callers may share a count; set encode_raw_headers: true", header)
	}
}
