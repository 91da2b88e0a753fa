package policyfile

import "extauthz/internal/scope"

// preflightKey is the key under exempt that exempts CORS preflights.
const preflightKey = "preflight"

func (c compiler) addExemptions(entries table[[]text]) {
	for _, entry := range entries {
		switch entry.Key.Value {
		case "":
			// The reader has already reported this key.
		case "path", "prefix", "paths":
			c.fail(entry.Key.position, "exempt lists callers, not paths; give the path a route with scope: none")
		case preflightKey:
			for _, value := range entry.Value {
				c.policy.ExemptPreflight = c.parseBool(value, preflightKey)
			}
		case scope.ByAddress:
			c.exemptAddresses(entry.Value)
		default:
			c.exemptIdentityValues(entry.Key, entry.Value)
		}
	}
}

func (c compiler) exemptAddresses(ranges []text) {
	for _, item := range splitCommas(ranges) {
		if prefix, ok := c.parseAddressRange(item); ok {
			c.policy.ExemptAddresses.Insert(prefix)
		}
	}
}

func (c compiler) exemptIdentityValues(name text, values []text) {
	id := c.findIdentity(name, "exempt", scope.ByAddress, preflightKey)
	if id == scope.NoIdentity {
		return
	}
	c.requireTrusted(name.position, id, "exempt")
	exempt := make(map[string]bool, len(values))
	for _, value := range values {
		exempt[c.normalize(id, value.Value)] = true
	}
	c.policy.Identities[id].Exempt = exempt
}
