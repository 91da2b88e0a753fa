package policyfile

import (
	"strings"

	"extauthz/internal/scope"
	"extauthz/internal/store/storeurl"
	"extauthz/internal/throttle"
)

const defaultIPv6Prefix = 64

// defaultStoreName is how a policy refers to the store that --store gives.
const defaultStoreName = "default"

// compiler checks a document and builds its policy. After a mistake it goes on
// with a placeholder value, so that one run lists every mistake. It does not
// report problems that only follow from an earlier one.
type compiler struct {
	*report
	policy *scope.Policy
}

// compile builds the document's policy, and adds its mistakes to r. The order
// matters: scopes refer to identities and stores, and routes refer to scopes.
func compile(r *report, doc *document) *scope.Policy {
	policy := &scope.Policy{
		Scopes: map[string]*scope.Scope{},
		Plans:  map[string]bool{},
		Stores: map[string]scope.Store{},
	}
	c := compiler{report: r, policy: policy}

	c.addIdentities(doc.Identity)
	c.setTrustedProxies(doc.TrustedProxies)
	c.addExemptions(doc.Exempt)
	c.addStores(doc.Stores)
	c.setOptions(doc)

	for _, entry := range doc.Scopes {
		c.addScope(entry.Key, entry.Value)
	}
	c.addPreflightScope()
	policy.Always = c.findScopes(doc.Always)
	policy.Default = c.findScopes(doc.Default)
	for _, entry := range doc.Scopes {
		c.warnOfEvadableLimits(policy.Scopes[entry.Key.Value], entry.Value)
	}

	for i := range doc.Routes {
		c.addRoute(&doc.Routes[i])
	}
	c.checkSomethingIsLimited(doc)
	return policy
}

// setOptions sets the top-level keys that hold one simple setting each.
func (c compiler) setOptions(doc *document) {
	c.policy.IPv6Prefix = c.parseIPv6Prefix(doc.IPv6Prefix)
	c.policy.Headers = c.parseHeaderStyles(doc.Headers, scope.XRateLimit)
	c.policy.OnError = c.parseOnError(doc.OnStoreError, throttle.CountLocally)

	unknownScope := c.parseChoice(doc.UnknownScope, "unknown_scope", "default", "deny")
	c.policy.DenyUnknown = unknownScope == "deny"

	c.policy.PathParameters = c.parsePathParameters(doc.PathParameters)
}

func (c compiler) parseIPv6Prefix(bits text) int {
	if bits.Value == "" {
		return defaultIPv6Prefix
	}
	bits.Value = strings.TrimPrefix(bits.Value, "/")
	return c.parseInt(bits, "ipv6_prefix", 1, 128)
}

func (c compiler) parsePathParameters(t text) scope.PathParameters {
	choice := c.parseChoice(t, "path_parameters", string(scope.InLastSegment), string(scope.Anywhere), string(scope.Nowhere))
	if choice == "" {
		return scope.InLastSegment
	}
	return scope.PathParameters(choice)
}

func (c compiler) addStores(stores table[text]) {
	for _, entry := range stores {
		name, url := entry.Key, entry.Value
		c.checkName(name, "a store", defaultStoreName)
		c.policy.Stores[name.Value] = scope.Store{URL: url.Value, Line: url.Line, Column: url.Column}
		if url.Value == "" {
			continue
		}
		if _, err := storeurl.Parse(url.Value); err != nil {
			c.fail(url.position, "store %s: %v", name.Value, err)
		}
	}
}

func (c compiler) checkSomethingIsLimited(doc *document) {
	if !doc.readCleanly() {
		return
	}
	if len(doc.Scopes) == 0 {
		c.fail(doc.position, "the policy has no scopes, so it limits nothing; add one, such as scopes: {user: 1000/day}")
	} else if len(doc.Always) == 0 && len(doc.Default) == 0 {
		c.warn(doc.position, "a request whose route names no scope is not limited; add default: [SCOPE] or always: [SCOPE]")
	}
}
