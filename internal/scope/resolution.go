package scope

import (
	"fmt"
	"net/http"
	"strings"

	"extauthz/internal/symptom"
)

// Resolution is what a policy makes of one request, with the reasons. It can
// be used for request after request, and then allocates next to nothing.
type Resolution struct {
	Routing Routing
	Values  Values
	Limits  Limits

	Symptoms symptom.List
	Fault    Fault
}

// Fault says why a request gets no verdict from its limits. The zero Fault is none.
type Fault struct {
	Status int
	Detail string
}

func badRequest(detail string) Fault { return Fault{http.StatusBadRequest, detail} }

// Resolve works out which limits apply to req, and writes the answer to r.
// overrides may be nil.
func (p *Policy) Resolve(req Request, overrides Overrides, r *Resolution) {
	r.Symptoms = r.Symptoms[:0]
	r.Limits.reset()
	if !req.HTTP() {
		r.Symptoms.Add(symptom.NotHTTP, "")
	}

	r.Fault = p.route(req, &r.Routing, &r.Symptoms)

	preflight := p.isPreflight(req)
	needed := p.identitiesNeeded(&r.Routing, preflight, overrides)
	identityFault := p.identify(req, needed, &r.Values, &r.Symptoms)
	if r.Fault.Status == 0 {
		r.Fault = identityFault
	}
	if r.Fault.Status != 0 {
		return
	}

	evaluator := evaluator{policy: p, routing: &r.Routing, values: &r.Values, preflight: preflight, symptoms: &r.Symptoms}
	evaluator.evaluateRequest(overrides, &r.Limits)
	if len(r.Limits.Charges) == 0 && !r.Routing.Off && !r.Limits.unlimitedOnPurpose() {
		named := strings.Join(r.Routing.Route().Scopes, ",")
		r.Symptoms.Add(symptom.NoLimit, fmt.Sprintf("route's scope: %.80q", named))
	}
}
