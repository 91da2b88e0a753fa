package scope

import (
	"fmt"
	"net/http"
	"slices"

	"extauthz/internal/symptom"
)

// Routing is the first step of a Resolution: what a request's routes say.
type Routing struct {
	Scopes  []Chosen
	Cost    int64
	Headers Styles
	// Off says that the route switches every limit off.
	Off bool

	// routes has more than one route only if servers could read the path in several ways.
	routes     []*Route
	proxyRoute Route
}

// Chosen is a scope that applies, and why.
type Chosen struct {
	*Scope
	Why string
}

// silentRoute stands for a request that matches no route.
var silentRoute = new(Route)

// Route returns the route that the request matches as it is written.
func (r *Routing) Route() *Route {
	if len(r.routes) == 0 {
		return silentRoute
	}
	return r.routes[0]
}

func (r *Routing) hasScope(scope *Scope) bool {
	return slices.ContainsFunc(r.Scopes, func(c Chosen) bool { return c.Scope == scope })
}

func (r *Routing) choose(why string, scopes ...*Scope) {
	for _, scope := range scopes {
		if !r.hasScope(scope) {
			r.Scopes = append(r.Scopes, Chosen{scope, why})
		}
	}
}

// route fills in out with the scopes of every route that the request may reach.
func (p *Policy) route(req Request, out *Routing, symptoms *symptom.List) Fault {
	out.Scopes = out.Scopes[:0]
	out.Cost = 1
	out.Headers = p.Headers
	out.Off = false

	fault := p.findRoutes(req, out)
	if fault.Status != 0 {
		return fault
	}
	before := len(*symptoms)
	if stray := out.proxyRoute.StrayKey; stray != "" {
		symptoms.Add(symptom.MalformedRoute, fmt.Sprintf("%.80q is not a key", stray))
	}
	for _, detail := range out.proxyRoute.Malformed {
		symptoms.Add(symptom.MalformedRoute, detail)
	}
	p.mergeRoutes(out, symptoms)

	// Routes and the policy roll out apart. So by default, a request goes on
	// although its route does not fit.
	if misfits := (*symptoms)[before:]; p.DenyUnknown && len(misfits) > 0 {
		return Fault{http.StatusInternalServerError, "This route's rate limit is set up wrongly: " + misfits[0].Detail + "."}
	}
	return Fault{}
}

// findRoutes sets out.routes to one route or more.
func (p *Policy) findRoutes(req Request, out *Routing) Fault {
	out.routes = out.routes[:0]
	out.proxyRoute.clear()
	req.ReadRoute(&out.proxyRoute)
	if out.proxyRoute.Says() || !req.HTTP() {
		out.routes = append(out.routes, &out.proxyRoute)
	}
	if !req.HTTP() {
		return Fault{}
	}

	path := withoutQuery(req.Path())
	if refusal := p.PathParameters.refusal(path); refusal != "" {
		return badRequest(refusal)
	}
	routes, ok := p.Routes.appendRoutes(out.routes, req, path)
	if !ok {
		return badRequest("The path can be read in too many ways. Write it without dot segments, doubled slashes or parameters.")
	}
	out.routes = routes
	return Fault{}
}

// mergeRoutes takes the scopes of all the routes, the highest of their costs,
// and the first headers that any of them gives.
func (p *Policy) mergeRoutes(out *Routing, symptoms *symptom.List) {
	if first := slices.IndexFunc(out.routes, func(r *Route) bool { return r.HasHeaders }); first >= 0 {
		out.Headers = out.routes[first].Headers
	}
	out.Off = !slices.ContainsFunc(out.routes, func(r *Route) bool { return !r.switchesOff() })
	if out.Off {
		return
	}

	out.Cost = 0
	for _, route := range out.routes {
		if route.switchesOff() {
			continue
		}
		cost := int64(1)
		if route.HasCost {
			cost = route.Cost
		}
		out.Cost = max(out.Cost, cost)
		p.chooseScopesOf(route, out, symptoms)
	}
	out.choose("always", p.Always...)
}

func (p *Policy) chooseScopesOf(route *Route, out *Routing, symptoms *symptom.List) {
	if len(route.Scopes) == 0 && len(out.routes) > 1 {
		out.choose("default, for one reading of the path", p.Default...)
	} else if len(route.Scopes) == 0 {
		out.choose("default, as the route names no scope", p.Default...)
	}
	for _, name := range route.Scopes {
		named := p.Scopes[name]
		switch {
		case named != nil:
			out.choose("named by the route", named)
		case name == DefaultScopes:
			out.choose("default, named by the route", p.Default...)
		case name == NoScopes:
			symptoms.Add(symptom.MalformedRoute, "scope has none beside other names")
			out.choose("default, in place of a malformed list", p.Default...)
		default:
			symptoms.Add(symptom.UnknownScope, fmt.Sprintf("the policy has no scope %.80q", name))
			out.choose("default, in place of an unknown scope", p.Default...)
		}
	}
}
