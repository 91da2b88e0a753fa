package scope

import (
	"net/netip"

	"extauthz/internal/sign"
	"extauthz/internal/throttle"
)

// Selection is what a policy makes of one request, with the reasons. It can be
// used for request after request, and then allocates next to nothing.
type Selection struct {
	Policy  *Policy
	Facts   []Known // one for each of Policy.Identities
	Route   Route
	Scopes  []Chosen
	Cost    int64
	Headers Styles

	// Claims has one for each limit that applies. Rulings says what became of
	// every limit of Scopes.
	Claims  []throttle.Claim
	Rulings []Ruling

	// Forwarded says that the address came from x-forwarded-for.
	Forwarded bool

	Signs []sign.Sign
	Fault Fault

	address   netip.Addr
	off       bool // the route says none
	partial   bool // the facts are an operator's, who may have left some out
	preflight bool
	routes    []Route // one for each reading of the path that makes a difference
	overrides []applying
}

// Known is a fact's value, empty if it has none, and where that was found.
type Known struct {
	Value  string
	Source *Source // nil for the address
	hidden bool    // as in Caller
	asSent string  // Value in the client's own spelling
	second string  // another value that the application may believe
}

// Chosen is a scope that applies, and why.
type Chosen struct {
	*Scope
	Why string
}

// Fault is a request that cannot be judged. Its Status is 0 if this one can.
type Fault struct {
	Status int
	Detail string
}

// Ruling is what became of one rule.
type Ruling struct {
	Rule   *Rule
	Reason Reason
	Claim  int // an index into Claims, or NoClaim
	facts  []Known
}

// NoClaim is the Claim of a rule that does not count this request.
const NoClaim = -1

// Reason says where a rule's rate came from, or why it has none.
type Reason string

// The reasons.
const (
	PlainRate     Reason = "rate"
	PlanRate      Reason = "plans"
	GivenRate     Reason = "rate_from"
	CallerRate    Reason = "callers"
	OverrideRate  Reason = "an override"
	Overridden    Reason = "an override replaces it"
	Unresolved    Reason = "the given facts do not name its count"
	Exempt        Reason = "exempt"
	Authenticated Reason = "the caller is not anonymous"
	Preflight     Reason = "a CORS preflight is counted in the scope preflight"
	Missing       Reason = "an identity has no value, and if_missing is skip"
	SameCount     Reason = "another limit names the same count"
)

// GivesRate tells the reasons that name a rate's source from those for having none.
func (r Reason) GivesRate() bool {
	return r == PlainRate || r == PlanRate || r == GivenRate || r == CallerRate || r == OverrideRate
}

func (s *Selection) reset(p *Policy) {
	*s = Selection{
		Policy: p, Cost: 1, Headers: p.Headers,
		Facts: s.Facts[:0], Scopes: s.Scopes[:0], Claims: s.Claims[:0], Rulings: s.Rulings[:0], Signs: s.Signs[:0],
		routes: s.routes[:0], overrides: s.overrides[:0],
	}
}

func (s *Selection) note(kind sign.Kind, detail string) {
	s.Signs = append(s.Signs, sign.Sign{Kind: kind, Detail: detail})
}

// Value returns a fact's value, which is empty for NoFact.
func (s *Selection) Value(fact Fact) string {
	if fact == NoFact {
		return ""
	}
	return s.Facts[fact].Value
}

// counted returns the fact that stands for fact in a count: itself, or the
// address if it has no value.
func (s *Selection) counted(fact Fact) Fact {
	if s.Value(fact) == "" {
		return Address
	}
	return fact
}

// appendCallers appends the facts that name rule's count for this request.
func (s *Selection) appendCallers(callers []Caller, rule *Rule) []Caller {
	if len(rule.By) == 0 {
		// The scope goes in so that shared counts spread over a Cluster.
		return append(callers, Caller{Identity: ByAll, Value: rule.Template.Scope})
	}
	for _, fact := range rule.By {
		callers = append(callers, s.caller(s.counted(fact)))
	}
	return callers
}

// Everyone is the CallerName of a count that all share.
const Everyone = "everyone"

// CallerName names rule's count for people, as in "org=acme user=alice".
func (s *Selection) CallerName(ruling Ruling) string {
	if len(ruling.Rule.By) == 0 {
		return Everyone
	}
	return s.ShownCaller(ruling).String()
}

// ShownCaller is CallerName, not yet joined up, for a rule that is not by all.
// A combination's further facts are in the first one's value.
func (s *Selection) ShownCaller(ruling Ruling) Caller {
	s, rule := &Selection{Policy: s.Policy, Facts: ruling.facts}, ruling.Rule
	shown := s.Policy.Shown(s.caller(s.counted(rule.By[0])))
	for _, fact := range rule.By[1:] {
		shown.Value += " " + s.Policy.Shown(s.caller(s.counted(fact))).String()
	}
	return shown
}

func (s *Selection) caller(fact Fact) Caller {
	return Caller{s.Policy.Identities[fact].Name, s.Facts[fact].Value, s.Facts[fact].hidden}
}
