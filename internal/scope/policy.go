// Package scope works out which limits apply to a request: who the caller is,
// which scopes the route names, and at what rate each of their limits counts.
// It does no I/O, and a Policy never changes once it is built.
package scope

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"

	"extauthz/internal/diagnostic"
	"extauthz/internal/throttle"
)

// Names with a meaning of their own.
const (
	// As a scope on a route.
	DefaultScopes = "default"
	NoScopes      = "none"
	// As a scope: the one that counts CORS preflights. Every policy has it.
	PreflightScope = "preflight"
	// As a limit's `by`.
	ByAddress = "address"
	ByAnon    = "anon"
	ByAll     = "all"
	// As an identity.
	User = "user"
	Plan = "plan"
)

// Fact is an index into Policy.Identities and Selection.Facts.
type Fact int

const (
	// Address is the fact that every request has.
	Address Fact = 0
	// NoFact stands for an identity that the policy does not define.
	NoFact Fact = -1
)

// Policy is a policy file, ready to use. Package policy builds it.
type Policy struct {
	Identities []Identity // the first is Address
	User, Plan Fact
	Plans      map[string]bool // every plan that some limit names

	Proxies         Proxies
	IPv6Prefix      int
	ExemptAddresses bart.Lite
	ExemptPreflight bool

	Scopes          map[string]*Scope
	Always, Default []*Scope
	Routes          Routes
	PathParameters  PathParameters
	Headers         Styles
	DenyUnknown     bool // answer 500 to a route that makes no sense

	OnError throttle.OnError
	Stores  map[string]Store
}

// Store is a named store's URL, and where the file has it.
type Store struct {
	URL          string
	Line, Column int
}

// StoreURLs returns the URL of each named store.
func (p *Policy) StoreURLs() map[string]string {
	urls := make(map[string]string, len(p.Stores))
	for name, store := range p.Stores {
		urls[name] = store.URL
	}
	return urls
}

// FactNamed returns the fact of that name, or NoFact.
func (p *Policy) FactNamed(name string) Fact {
	for i := range p.Identities {
		if p.Identities[i].Name == name {
			return Fact(i)
		}
	}
	return NoFact
}

// RouteScopes yields every name that a route may give as its scope.
func (p *Policy) RouteScopes(yield func(string) bool) {
	if yield(DefaultScopes) && yield(NoScopes) {
		maps.Keys(p.Scopes)(yield)
	}
}

// DefinedScopes returns how many scopes the file defines.
func (p *Policy) DefinedScopes() int {
	if p.Scopes[PreflightScope].BuiltIn {
		return len(p.Scopes) - 1
	}
	return len(p.Scopes)
}

// LimitsAddresses reports whether each request in a scope is also held to a limit by address.
func (p *Policy) LimitsAddresses(s *Scope) bool {
	byAddress := func(rule *Rule) bool { return slices.Equal(rule.By, []Fact{Address}) && !rule.Template.Shadow }
	has := func(s *Scope) bool { return slices.ContainsFunc(s.Rules, byAddress) }
	return has(s) || slices.ContainsFunc(p.Always, has)
}

// Privileges reports whether a value of the fact can earn a caller more than a count of their own.
func (p *Policy) Privileges(fact Fact) bool {
	if fact == p.User || fact == p.Plan || len(p.Identities[fact].Exempt) > 0 {
		return true
	}
	for _, s := range p.Scopes {
		if slices.ContainsFunc(s.Rules, func(rule *Rule) bool { return rule.RateFrom == fact }) {
			return true
		}
	}
	return false
}

// CheckScope says what is wrong with a scope that an operator names.
func (p *Policy) CheckScope(name string) error {
	if p.Scopes[name] != nil {
		return nil
	}
	return fmt.Errorf("the policy has no scope %.80q; %s", name, diagnostic.List{}.Suggest(name, maps.Keys(p.Scopes), "use one that it has"))
}

// Scope is a named list of limits.
type Scope struct {
	Name  string
	Rules []*Rule
	// BuiltIn is set for the scope preflight, if the file does not define it.
	BuiltIn bool
}

// Rule is one limit as the policy states it: whom it counts, and at what rates.
type Rule struct {
	Label         string // names it in replies: the scope, numbered if that has several
	By            []Fact // empty: one count for everyone
	AnonymousOnly bool
	SkipIfMissing bool

	// The rates, from the weakest to the strongest. Template has none.
	Template throttle.Limit
	Limit    *throttle.Limit
	Plans    map[string]*throttle.Limit
	RateFrom Fact
	Callers  map[string]*throttle.Limit
	Ranges   *bart.Table[*throttle.Limit] // callers, when By is the address
}

// ParseRange reads an address, or a range such as 192.0.2.0/24.
func ParseRange(text string) (netip.Prefix, error) {
	if address, ok := parseAddress(text); ok {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err == nil && prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix.Masked(), err
}
