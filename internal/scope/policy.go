// Package scope works out which limits apply to a request. It does no I/O, and
// a Policy never changes once it is built.
//
// Policy.Resolve takes three steps, each with an output of its own:
//
//  1. routing.go finds the request's routes, and so its scopes: a Routing.
//  2. identity.go reads the identities that those scopes need: the Values.
//  3. evaluate.go gives each rule of the scopes a rate and a caller: the Limits.
package scope

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gaissmai/bart"

	"extauthz/internal/diagnostic"
	"extauthz/internal/throttle"
)

// Names that have a meaning of their own as a route's scope.
const (
	DefaultScopes = "default"
	NoScopes      = "none"
)

// PreflightScope counts CORS preflights. Every policy has it.
const PreflightScope = "preflight"

// Names that have a meaning of their own as a limit's `by`.
const (
	ByAddress = "address"
	ByAnon    = "anon"
	ByAll     = "all"
)

// Names that have a meaning of their own as an identity.
const (
	User = "user"
	Plan = "plan"
)

// Policy is a policy file, ready to use. Package policyfile builds it.
type Policy struct {
	Identities []Identity      // the first is the address
	User       IdentityID      // or NoIdentity
	Plan       IdentityID      // or NoIdentity
	Plans      map[string]bool // every plan that some limit names

	Proxies         Proxies
	IPv6Prefix      int
	ExemptAddresses bart.Lite
	ExemptPreflight bool

	Scopes         map[string]*Scope
	Always         []*Scope
	Default        []*Scope
	Routes         Routes
	PathParameters PathParameters
	Headers        Styles
	DenyUnknown    bool // answer 500 to a route that does not fit the policy

	OnError throttle.OnError
	Stores  map[string]Store
}

// Store is a named store's URL, and where the file has it.
type Store struct {
	URL          string
	Line, Column int
}

// Scope is a named list of rules.
type Scope struct {
	Name  string
	Rules []*Rule
	// BuiltIn is set for the scope preflight, if the file does not define it.
	BuiltIn bool
}

// Rule is one limit as the policy states it: whom it counts, and at what rates.
// For one request, it comes down to one throttle.Limit.
type Rule struct {
	// Label names the rule in replies. It is the scope's name, with a number if the scope has several.
	Label string
	// By is what tells callers apart. If it is empty, everyone shares one count.
	By            []IdentityID
	AnonymousOnly bool
	SkipIfMissing bool

	// Template is the limit without a rate.
	Template throttle.Limit

	// The rates, from the weakest to the strongest.
	Limit    *throttle.Limit
	Plans    map[string]*throttle.Limit
	RateFrom IdentityID
	Callers  map[string]*throttle.Limit
	Ranges   *bart.Table[*throttle.Limit] // in place of Callers, if By is the address
}

// StoreURLs returns the URL of each named store.
func (p *Policy) StoreURLs() map[string]string {
	urls := make(map[string]string, len(p.Stores))
	for name, store := range p.Stores {
		urls[name] = store.URL
	}
	return urls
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

// CheckScope says what is wrong with a scope that an operator names.
func (p *Policy) CheckScope(name string) error {
	if p.Scopes[name] != nil {
		return nil
	}
	fix := diagnostic.List{}.Suggest(name, maps.Keys(p.Scopes), "use one that it has")
	return fmt.Errorf("the policy has no scope %.80q; %s", name, fix)
}

// LimitsAddresses reports whether each request in a scope is also held to a limit by address.
func (p *Policy) LimitsAddresses(s *Scope) bool {
	byAddress := func(rule *Rule) bool {
		return slices.Equal(rule.By, []IdentityID{Address}) && !rule.Template.Shadow
	}
	hasOne := func(s *Scope) bool { return slices.ContainsFunc(s.Rules, byAddress) }
	return hasOne(s) || slices.ContainsFunc(p.Always, hasOne)
}

// Privileges reports whether an identity's value can earn a caller more than a count of their own.
func (p *Policy) Privileges(id IdentityID) bool {
	if id == p.User || id == p.Plan || len(p.Identities[id].Exempt) > 0 {
		return true
	}
	for _, s := range p.Scopes {
		if slices.ContainsFunc(s.Rules, func(rule *Rule) bool { return rule.RateFrom == id }) {
			return true
		}
	}
	return false
}
