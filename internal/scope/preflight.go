package scope

import (
	"net/http"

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

// leavesToPreflightScope reports whether a limit skips this request, which the
// scope preflight then counts. It does if it would take a preflight for an
// anonymous caller, unless its rate blocks that caller.
func (e *evaluator) leavesToPreflightScope(rule *Rule, limit *throttle.Limit) bool {
	if !e.preflight || limit.N <= 0 || rule.Template.Scope == PreflightScope {
		return false
	}
	return rule.AnonymousOnly || e.values.lacksAny(rule.By)
}
