package scope

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"extauthz/internal/sign"
	"extauthz/internal/throttle"
)

// MaxScopesInList bounds the scopes of one route, of `always` and of `default`.
const MaxScopesInList = 32

// Resolve works out which limits apply to req, and writes the answer to s.
// overrides may be nil.
func (p *Policy) Resolve(req Request, overrides Overrides, s *Selection) {
	s.reset(p)
	if !req.HTTP() {
		s.note(sign.NotHTTP, "")
	}
	s.identify(req)
	s.chooseScopes(req)
	if s.Fault.Status != 0 {
		return
	}
	s.preflight = p.isPreflight(req)
	exempt := s.exempt() || p.ExemptPreflight && s.preflight
	s.findOverrides(overrides)
	s.claimAll(exempt)
	s.claimSecondValues(overrides, exempt)
	if len(s.Claims) == 0 && !s.unlimitedOnPurpose() {
		s.note(sign.NoLimit, fmt.Sprintf("route's scope: %.80q", s.Route.Scope))
	}
}

func (s *Selection) identify(req Request) {
	var ignored bool
	peer, _ := parseAddress(req.Peer())
	s.address, ignored = s.Policy.Proxies.client(req, peer)
	s.Forwarded = s.address != peer
	if ignored {
		s.note(sign.IgnoredForwardedFor, "")
	}
	s.Facts = append(s.Facts, Known{Value: s.Policy.addressText(s.address)})
	for i := 1; i < len(s.Policy.Identities); i++ {
		s.Facts = append(s.Facts, s.read(&s.Policy.Identities[i], req))
	}
	if plan := s.Value(s.Policy.Plan); plan != "" && len(s.Policy.Plans) > 0 && !s.Policy.Plans[plan] {
		s.note(sign.UnknownPlan, "")
	}
	if s.Policy.User != NoFact && s.Value(s.Policy.User) == "" {
		if authorization, _ := req.Header("authorization"); hidesJWT(authorization) {
			s.Fault = Fault{http.StatusBadRequest, "The Authorization header is misspelt. Write Bearer, a space, and the token."}
		}
	}
}

// read returns the value of an identity's first source that has one.
func (s *Selection) read(identity *Identity, req Request) Known {
	for i := range identity.Sources {
		source := &identity.Sources[i]
		found := source.read(req)
		if found.ambiguous {
			s.Fault = Fault{http.StatusBadRequest, fmt.Sprintf("The %s has more than one value. Send it once.", source)}
		} else if found.value != "" {
			return Known{Value: source.normal(found.value), Source: source, asSent: found.value, second: found.second}
		}
	}
	return Known{}
}

// chooseScopes takes the scopes of every route that the request may reach.
func (s *Selection) chooseScopes(req Request) {
	s.findRoutes(req)
	s.Route = s.routes[0]
	s.off = true
	s.Cost = 0
	for _, route := range slices.Backward(s.routes) { // so that the first route's headers win
		s.readHeaders(route)
	}
	for _, route := range s.routes {
		cost := s.costOf(route)
		if strings.TrimSpace(route.Scope) != NoScopes {
			s.off = false
			s.Cost = max(s.Cost, cost)
			s.chooseScopesOf(route)
		}
	}
	if s.off {
		s.Cost = 1
		return
	}
	s.choose("always", s.Policy.Always...)
}

// findRoutes finds at least one route. There are more if servers could read the path in several ways.
func (s *Selection) findRoutes(req Request) {
	proxyRoute := req.Route()
	if proxyRoute.Stray != "" {
		s.misrouted(sign.MalformedRoute, fmt.Sprintf("%.80q is not a key", proxyRoute.Stray))
	}
	if proxyRoute.Says() || !req.HTTP() {
		s.routes = append(s.routes, proxyRoute)
	}
	if !req.HTTP() {
		return
	}
	path := withoutQuery(req.Path())
	if refusal := s.Policy.PathParameters.refusal(path); refusal != "" {
		s.Fault = Fault{http.StatusBadRequest, refusal}
	}
	var ok bool
	s.routes, ok = s.Policy.Routes.appendRoutes(s.routes, req, path)
	if !ok {
		s.Fault = Fault{http.StatusBadRequest, "The path can be read in too many ways. Write it without dot segments, doubled slashes or parameters."}
		s.routes = append(s.routes, Route{})
	}
}

func (s *Selection) chooseScopesOf(route Route) {
	switch names := route.Scope; {
	case names == "" && len(s.routes) > 1:
		s.choose("default, for one reading of the path", s.Policy.Default...)
	case names == "":
		s.choose("default, as the route names no scope", s.Policy.Default...)
	case strings.Count(names, ",") >= MaxScopesInList:
		s.misrouted(sign.MalformedRoute, fmt.Sprintf("scope has more than %d names", MaxScopesInList))
		s.choose("default, in place of a malformed list", s.Policy.Default...)
	default:
		for name := range strings.SplitSeq(names, ",") {
			s.chooseNamed(strings.TrimSpace(name))
		}
	}
}

func (s *Selection) costOf(route Route) int64 {
	if route.Cost == "" {
		return 1
	}
	text := strings.TrimSpace(route.Cost)
	cost, err := throttle.ParseAmount(text)
	if err == nil {
		return cost
	}
	s.misrouted(sign.MalformedRoute, "cost: "+err.Error())
	if errors.Is(err, throttle.ErrTooLarge) {
		return throttle.MaxN + 1 // no limit has room for it
	}
	return 1
}

func (s *Selection) readHeaders(route Route) {
	if route.Headers == "" {
		return
	}
	styles, err := ParseStyles(route.Headers)
	if err != nil {
		s.misrouted(sign.MalformedRoute, "headers: "+err.Error())
		return
	}
	s.Headers = styles
}

func (s *Selection) chooseNamed(name string) {
	switch scope := s.Policy.Scopes[name]; {
	case scope != nil:
		s.choose("named by the route", scope)
	case name == DefaultScopes:
		s.choose("default, named by the route", s.Policy.Default...)
	case name == NoScopes:
		s.misrouted(sign.MalformedRoute, "scope has none beside other names")
		s.choose("default, in place of a malformed list", s.Policy.Default...)
	default:
		s.misrouted(sign.UnknownScope, fmt.Sprintf("the policy has no scope %.80q", name))
		s.choose("default, in place of an unknown scope", s.Policy.Default...)
	}
}

func (s *Selection) choose(why string, scopes ...*Scope) {
	for _, scope := range scopes {
		if !s.hasScope(scope) {
			s.Scopes = append(s.Scopes, Chosen{scope, why})
		}
	}
}

func (s *Selection) hasScope(scope *Scope) bool {
	return slices.ContainsFunc(s.Scopes, func(c Chosen) bool { return c.Scope == scope })
}

// misrouted notes a route that does not fit the policy. The two roll out
// apart, so by default the request goes on.
func (s *Selection) misrouted(kind sign.Kind, detail string) {
	s.note(kind, detail)
	if s.Policy.DenyUnknown && s.Fault.Status == 0 {
		s.Fault = Fault{http.StatusInternalServerError, "This route's rate limit is set up wrongly: " + detail + "."}
	}
}

func (s *Selection) exempt() bool {
	for i := range s.Policy.Identities {
		if s.Policy.Identities[i].Exempt[s.Facts[i].Value] {
			return true
		}
	}
	return s.Policy.ExemptAddresses.Contains(s.address)
}

func (s *Selection) unlimitedOnPurpose() bool {
	return s.off || slices.ContainsFunc(s.Rulings, func(r Ruling) bool { return r.Reason != Authenticated && r.Reason != Missing })
}
