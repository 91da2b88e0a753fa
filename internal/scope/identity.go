package scope

import (
	"fmt"
	"net/netip"
	"slices"

	"extauthz/internal/symptom"
)

// Identity is a named property of the caller, such as user. Its value comes
// from the first of its sources that has one.
type Identity struct {
	Name    string
	Sources []Source
	Exempt  map[string]bool // the values that no limit applies to
}

// IdentityID is an index into Policy.Identities.
type IdentityID int

const (
	// Address is the identity that every request has.
	Address IdentityID = 0
	// NoIdentity stands for one that the policy does not define. It never has a value.
	NoIdentity IdentityID = -1
)

// IdentityNamed returns the identity of that name, or NoIdentity.
func (p *Policy) IdentityNamed(name string) IdentityID {
	return IdentityID(slices.IndexFunc(p.Identities, func(i Identity) bool { return i.Name == name }))
}

// Secret reports whether any source is one whose values are never shown.
func (i *Identity) Secret() bool {
	return slices.ContainsFunc(i.Sources, func(s Source) bool { return s.Secret })
}

// Normal spells a value from an operator or from the policy as a request's would be spelt.
func (i *Identity) Normal(value string) string {
	if len(i.Sources) == 0 {
		return value
	}
	return i.Sources[0].normal(value)
}

// Read returns the identity's value in a request.
func (i *Identity) Read(req Request) (Value, Fault) {
	for n := range i.Sources {
		source := &i.Sources[n]
		found := source.Kind.read(req, source.Name)
		if found.ambiguous {
			return Value{}, badRequest(fmt.Sprintf("The %s has several values. Send it once.", source))
		}
		if found.value != "" {
			return Value{Text: source.normal(found.value), Source: source, asSent: found.value, second: found.second}, Fault{}
		}
	}
	return Value{}, Fault{}
}

// Value is an identity's value. Its Text is empty if there is none.
type Value struct {
	Text   string
	Source *Source // where it was found; nil for the address

	hidden bool   // as in Caller
	asSent string // Text in the client's own spelling
	second string // another value that the application may believe
}

// Values is the second step of a Resolution: the values of a request's
// identities. One that the request's limits do not need is left unread.
type Values struct {
	// Forwarded says that the address came from x-forwarded-for.
	Forwarded bool

	policy  *Policy
	all     []Value // by IdentityID
	address netip.Addr
}

func (v *Values) reset(p *Policy) {
	all := slices.Grow(v.all[:0], len(p.Identities))[:len(p.Identities)]
	clear(all)
	*v = Values{policy: p, all: all}
}

// Text returns an identity's value, or "" if it has none.
func (v *Values) Text(id IdentityID) string {
	if id == NoIdentity {
		return ""
	}
	return v.all[id].Text
}

func (v *Values) lacksAny(ids []IdentityID) bool {
	return slices.ContainsFunc(ids, func(id IdentityID) bool { return v.Text(id) == "" })
}

// orAddress returns the identity that stands for id in a count. That is the
// address if id has no value.
func (v *Values) orAddress(id IdentityID) IdentityID {
	if v.Text(id) == "" {
		return Address
	}
	return id
}

func (v *Values) caller(id IdentityID) Caller {
	return Caller{Identity: v.policy.Identities[id].Name, Value: v.all[id].Text, Hidden: v.all[id].hidden}
}

func (v *Values) isExempt() bool {
	for id := range v.all {
		if v.policy.Identities[id].Exempt[v.all[id].Text] {
			return true
		}
	}
	return v.policy.ExemptAddresses.Contains(v.address)
}

// withSecondValues returns the values as an application reads them that believes
// the second of two cookies. It returns nil if no identity has a second value.
func (v *Values) withSecondValues() *Values {
	if !slices.ContainsFunc(v.all, func(value Value) bool { return value.second != "" }) {
		return nil
	}
	other := *v
	other.all = slices.Clone(v.all)
	for id, value := range other.all {
		if value.second != "" {
			other.all[id] = Value{Text: value.Source.normal(value.second), Source: value.Source, asSent: value.second}
		}
	}
	return &other
}

// identitySet has a bit for each IdentityID.
type identitySet uint64

func (s *identitySet) add(ids ...IdentityID) {
	for _, id := range ids {
		if id != NoIdentity {
			*s |= 1 << id
		}
	}
}

func (s *identitySet) has(id IdentityID) bool {
	return id != NoIdentity && *s&(1<<id) != 0
}

// identitiesNeeded returns those that can make a difference to a request with this routing.
func (p *Policy) identitiesNeeded(routing *Routing, preflight bool, overrides Overrides) identitySet {
	var needed identitySet
	for _, chosen := range routing.Scopes {
		p.addNeedsOf(chosen.Scope, &needed)
	}
	if preflight {
		p.addNeedsOf(p.Scopes[PreflightScope], &needed)
	}
	for i := range p.Identities {
		id := IdentityID(i)
		if needed.has(id) {
			continue
		}
		exempts := len(p.Identities[id].Exempt) > 0 && !routing.Off
		// A block applies on every route.
		if exempts || overrides != nil && overrides.HasIdentity(p.Identities[id].Name) {
			needed.add(id)
		}
	}
	return needed
}

func (p *Policy) addNeedsOf(s *Scope, needed *identitySet) {
	for _, rule := range s.Rules {
		needed.add(rule.By...)
		needed.add(rule.RateFrom)
		if rule.AnonymousOnly {
			needed.add(p.User)
		}
		if len(rule.Plans) > 0 {
			needed.add(p.Plan)
		}
	}
}

// identify fills in out with the address, and with the other identities that are needed.
func (p *Policy) identify(req Request, needed identitySet, out *Values, symptoms *symptom.List) Fault {
	out.reset(p)
	peer, _ := parseAddress(req.Peer())
	client, believed := p.Proxies.client(req, peer)
	if !believed && p.Proxies.looksForwarded(req, peer) {
		symptoms.Add(symptom.IgnoredForwardedFor, "")
	}
	out.address = client
	out.Forwarded = client != peer
	out.all[Address].Text = p.addressText(client)

	for id := Address + 1; int(id) < len(p.Identities); id++ {
		if !needed.has(id) {
			continue
		}
		value, fault := p.Identities[id].Read(req)
		if fault.Status != 0 {
			return fault
		}
		out.all[id] = value
	}

	if plan := out.Text(p.Plan); plan != "" && len(p.Plans) > 0 && !p.Plans[plan] {
		symptoms.Add(symptom.UnknownPlan, "")
	}
	if needed.has(p.User) && out.Text(p.User) == "" {
		if authorization, _ := req.Header("authorization"); hidesJWT(authorization) {
			return badRequest("The Authorization header is misspelt. Write Bearer, a space, and the token.")
		}
	}
	return Fault{}
}
