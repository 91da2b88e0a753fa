package wiring

import (
	"regexp"
	"slices"
	"strings"

	"extauthz/internal/scope"
)

func (c *checker) checkIdentities(ch chain) {
	if c.policy.Proxies.Count > 0 || c.policy.Proxies.Ranges != nil {
		c.checkSent(ch, "x-forwarded-for", "trusted_proxies")
		const risk = "behind a proxy at 127.0.0.1, a client at a private address can choose its own; set use_remote_address: true"
		switch setting := ch.manager.at("use_remote_address"); {
		case !setting.isTrue() && c.loopbackManagers()[ch.manager]:
			c.warn(ch.manager, risk)
		case !setting.present():
			c.warn(ch.manager, risk+", or false if no proxy is there")
		}
	}
	if c.policy.ExemptPreflight {
		c.checkSent(ch, "origin", "exempt.preflight")
		c.checkSent(ch, "access-control-request-method", "exempt.preflight")
	}
	for _, identity := range c.policy.Identities {
		for _, source := range identity.Sources {
			c.checkSource(ch, "identity "+identity.Name, source)
		}
	}
}

func (c *checker) checkSource(ch chain, identity string, source scope.Source) {
	switch {
	case source.Kind == scope.FromHeader:
		c.checkSent(ch, source.Name, identity)
		if !ch.vouchesFor(source.Name) {
			c.fail(ch.filter, "a client can forge %s, and so choose its %s; remove the header with early_header_mutation_extensions, or use a claim", source.Name, identity)
		}
		if setsFromToken(ch.later, source.Name) && !setsFromToken(ch.earlier, source.Name) {
			c.fail(ch.filter, "jwt_authn sets %s only after this filter, so no caller has an %s; put jwt_authn first", source.Name, identity)
		}
	case source.Kind == scope.FromClaim:
		c.checkClaims(ch, identity)
	case source.Kind == scope.FromCookie:
		c.checkSent(ch, "cookie", identity)
	case source.Kind == scope.FromPrincipal && source.Name == "xfcc":
		c.checkSent(ch, "x-forwarded-client-cert", identity)
		if mode := ch.manager.at("forward_client_cert_details"); mode.text() == "ALWAYS_FORWARD_ONLY" {
			c.fail(mode, "a client can forge x-forwarded-client-cert, and so choose its %s; use SANITIZE_SET or APPEND_FORWARD", identity)
		}
	}
}

// vouchesFor reports whether a client's own copy of a header is always removed
// before the check. jwt_authn does not count: it leaves the copy alone on a
// path with no rule, and on a preflight.
func (ch chain) vouchesFor(header string) bool {
	removers := append(ch.manager.at("early_header_mutation_extensions").find(has("mutations")), ch.earlier...)
	return slices.ContainsFunc(removers, func(config node) bool {
		mutations := config.at("mutations")
		if config.at("mutations", "request_mutations").present() { // the header_mutation filter
			mutations = config.at("mutations", "request_mutations")
		}
		return slices.ContainsFunc(mutations.items(), func(mutation node) bool {
			return strings.EqualFold(mutation.at("remove").text(), header) || matches(mutation.at("remove_on_match", "key_matcher"), header)
		})
	})
}

func setsFromToken(filters []node, header string) bool {
	return slices.ContainsFunc(filters, func(config node) bool {
		return config.is("JwtAuthentication") && config.find(func(n node) bool { return strings.EqualFold(n.at("header_name").text(), header) }) != nil
	})
}

func (c *checker) checkClaims(ch chain, identity string) {
	at := slices.IndexFunc(ch.earlier, func(config node) bool { return config.is("JwtAuthentication") })
	switch {
	case at < 0:
		c.fail(ch.filter, "%s is a claim, and no jwt_authn filter runs before this one; put jwt_authn first", identity)
	case ch.earlier[at].find(has("payload_in_metadata")) == nil:
		c.fail(ch.earlier[at], "%s is a claim, and this filter passes on no claims; give its provider a payload_in_metadata", identity)
	case !ch.filter.at("metadata_context_namespaces").lists(scope.ClaimsNamespace):
		c.fail(ch.filter, "%s is a claim, and this filter never sends claims; add metadata_context_namespaces: [%s]", identity, scope.ClaimsNamespace)
	}
}

// checkSent checks that the filter does not hold a header back.
func (c *checker) checkSent(ch chain, header, user string) {
	named := func(list node) bool {
		return slices.ContainsFunc(list.at("patterns").items(), func(pattern node) bool { return matches(pattern, header) })
	}
	if allowed := ch.filter.at("allowed_headers"); allowed.present() && !named(allowed) {
		c.fail(allowed, "allowed_headers drops %s, which %s needs; add {exact: %[1]s}", header, user)
	}
	if disallowed := ch.filter.at("disallowed_headers"); named(disallowed) {
		c.fail(disallowed, "disallowed_headers drops %s, which %s needs; take it out", header, user)
	}
}

// matches applies one of Envoy's StringMatchers to a lower-case name.
func matches(matcher node, name string) bool {
	if regex := matcher.at("safe_regex", "regex"); regex.present() {
		matched, _ := regexp.MatchString("^(?:"+regex.text()+")$", name)
		return matched
	}
	for kind, test := range map[string]func(name, part string) bool{
		"exact": func(name, part string) bool { return name == part }, "prefix": strings.HasPrefix, "suffix": strings.HasSuffix, "contains": strings.Contains,
	} {
		if part := matcher.at(kind); part.present() && matcher.at("ignore_case").isTrue() {
			return test(name, strings.ToLower(part.text()))
		} else if part.present() {
			return test(name, part.text())
		}
	}
	return false
}
