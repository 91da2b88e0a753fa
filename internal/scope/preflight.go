package scope

import (
	"net/http"
	"slices"

	"extauthz/internal/throttle"
)

// isPreflight reports whether a request is a CORS preflight as browsers send
// it: with no body and no credentials. Any other OPTIONS is counted as usual,
// or a client could pass its calls off as preflights.
func (p *Policy) isPreflight(req Request) bool {
	if req.Method() != http.MethodOptions {
		return false
	}
	has := func(name string) bool {
		value, _ := req.Header(name)
		return value != ""
	}
	if !has("origin") || !has("access-control-request-method") {
		return false
	}
	length, _ := req.Header("content-length")
	hasBody := length != "" && length != "0" || has("content-type") || has("transfer-encoding")
	if hasBody || has("cookie") || has("authorization") {
		return false
	}
	for _, identity := range p.Identities {
		for _, source := range identity.Sources {
			if source.Kind == FromHeader && !sentWithPreflights[source.Name] && has(source.Name) {
				return false
			}
		}
	}
	return true
}

// sentWithPreflights are the headers that could be an identity, and that a true preflight has too.
var sentWithPreflights = map[string]bool{
	":authority": true, "origin": true, "referer": true, "user-agent": true, "x-forwarded-for": true, "x-envoy-external-address": true,
}

// sparesPreflight reports whether a limit leaves this request to the scope
// preflight. It does if it would take the preflight for an anonymous caller,
// unless its rate blocks that caller.
func (s *Selection) sparesPreflight(rule *Rule, limit *throttle.Limit) bool {
	if !s.preflight || limit.N <= 0 || rule.Template.Scope == PreflightScope {
		return false
	}
	return rule.AnonymousOnly || slices.ContainsFunc(rule.By, func(f Fact) bool { return s.Value(f) == "" })
}

// claimPreflight counts a preflight in its own scope, if any limit left it to that.
func (s *Selection) claimPreflight() {
	spared := slices.ContainsFunc(s.Rulings, func(r Ruling) bool { return r.Reason == Preflight })
	own := s.Policy.Scopes[PreflightScope]
	if !spared || s.hasScope(own) {
		return
	}
	s.choose("in place of the limits on anonymous callers", own)
	routeCost := s.Cost
	s.Cost = 1 // the route's cost is that of the call which follows
	s.claimScope(own, false)
	s.Cost = routeCost
}
