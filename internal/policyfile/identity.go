package policyfile

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gaissmai/bart"
	"golang.org/x/net/http/httpguts"

	"extauthz/internal/scope"
)

const (
	maxIdentities = 32
	maxProxies    = 32
	preflight     = "preflight"
)

func (c compiler) identities(specs table[[]sourceSpec]) {
	p := c.policy
	p.Identities = []scope.Identity{{Name: scope.ByAddress}}
	for i, spec := range specs {
		if i == maxIdentities {
			c.fail(spec.Key.position, "there are more than %d identities; remove those that no limit uses", maxIdentities)
			break
		}
		c.name(spec.Key, "an identity", scope.ByAddress, scope.ByAnon, scope.ByAll, preflight)
		if len(spec.Value) == 0 {
			c.fail(spec.Key.position, "identity %s has no source; give one, such as {header: x-user-id} or {claim: sub}", spec.Key.Value)
		}
		identity := scope.Identity{Name: spec.Key.Value}
		for j := range spec.Value {
			identity.Sources = append(identity.Sources, c.source(&spec.Value[j]))
		}
		p.Identities = append(p.Identities, identity)
		if name := spec.Key.Value; name == scope.User || name == scope.Plan {
			c.mustBeVouchedFor(spec.Key.position, scope.IdentityID(i+1), name)
		}
	}
	p.User, p.Plan = p.IdentityNamed(scope.User), p.IdentityNamed(scope.Plan)
}

func (c compiler) source(spec *sourceSpec) scope.Source {
	kind, name := c.kindOf(spec)
	if kind.Choices != nil {
		name.Value = c.choice(name, kind.Name, kind.Choices...)
	}
	if kind == scope.FromHeader {
		name.Value = c.headerName(name)
	}
	source := scope.NewSource(kind, name.Value)
	if spec.Secret.written() {
		source.Secret = c.flag(spec.Secret, "secret")
	}
	return source
}

// kindOf returns the one kind of source whose key the spec has, and that key's value.
func (c compiler) kindOf(spec *sourceSpec) (*scope.SourceKind, text) {
	kind, name := scope.FromClaim, text{} // stands in after a mistake
	var keys []string
	given := 0
	for _, candidate := range scope.SourceKinds {
		keys = append(keys, candidate.Name)
		if value := spec.valueOf(candidate.Name); value.written() {
			kind, name = candidate, value
			given++
		}
	}
	if given != 1 && spec.Line > 0 {
		c.fail(spec.position, "a source has exactly one of %s; write several as a list, such as [{claim: a}, {claim: b}]", strings.Join(keys, ", "))
	}
	return kind, name
}

// headerName checks a header's name, and returns it in lower case.
func (c compiler) headerName(written text) string {
	name := strings.ToLower(written.Value)
	if name != "" && !httpguts.ValidHeaderFieldName(strings.TrimPrefix(name, ":")) {
		c.fail(written.position, "%.80q is not a header's name; write one such as x-user-id", written.Value)
	} else if rest, cgi := strings.CutPrefix(name, "http_"); cgi {
		c.warn(written.position, "%s is how Django and PHP spell a header, not how it is sent; write %s", written.Value, strings.ReplaceAll(rest, "_", "-"))
	}
	return name
}

// normal spells a value of a fact as a request's would be.
func (c compiler) normal(fact scope.IdentityID, value string) string {
	if fact == scope.NoIdentity {
		return value
	}
	return c.policy.Identities[fact].Normal(value)
}

// untrustedSource returns a source of the identity whose value a client can choose, or nil.
func (c compiler) untrustedSource(id scope.IdentityID) *scope.Source {
	if id == scope.NoIdentity {
		return nil
	}
	for _, source := range c.policy.Identities[id].Sources {
		if !source.Kind.Trusted {
			return &source
		}
	}
	return nil
}

// clientWrites reports whether a client can choose the identity's value.
func (c compiler) clientWrites(id scope.IdentityID) bool { return c.untrustedSource(id) != nil }

func (c compiler) mustBeVouchedFor(at position, id scope.IdentityID, use string) {
	if source := c.untrustedSource(id); source != nil {
		c.fail(at, "a client writes its own %s, so that may not feed %s; use a claim, a principal, or a header that the proxy sets", source.Kind.Name, use)
	}
}

// fact finds the identity that name refers to. others are the further names that key takes.
func (c compiler) fact(name text, key string, others ...string) scope.IdentityID {
	fact := c.policy.IdentityNamed(name.Value)
	if fact > scope.Address {
		return fact
	}
	for _, identity := range c.policy.Identities[1:] {
		others = append(others, identity.Name)
	}
	slices.Sort(others)
	c.fail(name.position, "%s names %.80q, which is no identity; %s", key, name.Value,
		c.list.Suggest(name.Value, slices.Values(slices.Compact(others)), "define it under identity, or use one that is there"))
	return scope.NoIdentity
}

func (c compiler) addressRange(t text) (netip.Prefix, bool) {
	prefix, err := scope.ParseRange(t.Value)
	if err != nil {
		c.fail(t.position, "%.80q is not an address or a range; write one such as 192.0.2.7 or 10.0.0.0/8", t.Value)
	}
	return prefix, err == nil
}

func (c compiler) proxies(list []text) {
	c.policy.Proxies.ThisHost = thisHost()
	list = splitCommas(list)
	if len(list) == 0 || len(list) == 1 && strings.EqualFold(list[0].Value, "none") {
		return
	}
	if _, err := strconv.Atoi(list[0].Value); err == nil && len(list) == 1 {
		c.policy.Proxies.Count = c.number(list[0], "trusted_proxies", 0, maxProxies)
		return
	}
	c.policy.Proxies.Ranges = new(bart.Lite)
	for _, item := range list {
		if prefix, ok := c.addressRange(item); ok && prefix.Bits() == 0 {
			c.fail(item.position, "trusting every address lets each client choose its own; list your proxies' ranges, or write how many there are")
		} else if ok {
			c.policy.Proxies.Ranges.Insert(prefix)
		}
	}
}

func thisHost() []netip.Addr {
	interfaces, _ := net.InterfaceAddrs() // without them, only a private address is taken for Envoy's host
	var addresses []netip.Addr
	for _, address := range interfaces {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses
}

func (c compiler) exempt(exempt table[[]text]) {
	for _, entry := range exempt {
		switch entry.Key.Value {
		case "":
		case "path", "prefix", "paths":
			c.fail(entry.Key.position, "exempt lists callers, not paths; give the path a route with scope: none")
		case preflight:
			for _, value := range entry.Value {
				c.policy.ExemptPreflight = c.flag(value, preflight)
			}
		case scope.ByAddress:
			for _, item := range splitCommas(entry.Value) {
				if prefix, ok := c.addressRange(item); ok {
					c.policy.ExemptAddresses.Insert(prefix)
				}
			}
		default:
			fact := c.fact(entry.Key, "exempt", scope.ByAddress, preflight)
			if fact == scope.NoIdentity {
				continue
			}
			c.mustBeVouchedFor(entry.Key.position, fact, "exempt")
			values := make(map[string]bool, len(entry.Value))
			for _, value := range entry.Value {
				values[c.normal(fact, value.Value)] = true
			}
			c.policy.Identities[fact].Exempt = values
		}
	}
}
