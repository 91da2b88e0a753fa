package engine

import (
	"net/http"
	"slices"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// Verdict sums a decision up, for access logs and metrics.
type Verdict uint8

// The verdicts.
const (
	Allowed Verdict = iota
	Refused
	// ShadowRefused means that the request passed, but only because of shadow mode.
	ShadowRefused
	// Degraded means that a store gave no answer. The status says how the request fared.
	Degraded
	// Verdicts is the number of verdicts.
	Verdicts
)

func (v Verdict) String() string {
	return [...]string{"allowed", "refused", "shadow-refused", "degraded"}[v]
}

// Decision is the answer to one request. It can be used for request after request.
type Decision struct {
	scope.Resolution

	At      time.Time
	Verdict Verdict
	// Status is 200 if the request passes, and 429 if a limit refuses it. Any
	// other status has its cause in Detail.
	Status int
	Detail string
	// Scope is the one that refused the request, or would have. Otherwise it is
	// the first that counted it.
	Scope string
	// Headers are the styles in which the client is told of its limits.
	Headers scope.Styles
	// Deciding is the charge that the headers describe. It is the one that
	// refused for longest, or else the one with least left. It is nil if no
	// limit counted the request.
	Deciding *throttle.Charge
}

// Passed reports whether the request goes on to the application.
func (d *Decision) Passed() bool { return d.Status == http.StatusOK }

var storeUnavailable = scope.Fault{Status: http.StatusServiceUnavailable, Detail: "The rate limit cannot be checked just now."}

// conclude turns the resolution, and what the stores made of its charges, into a verdict.
func (d *Decision) conclude(outcome throttle.Outcome) {
	charges := d.Limits.Charges
	d.Verdict = Allowed
	d.Status = http.StatusOK
	d.Detail = ""
	d.Scope = d.firstScope()
	d.Headers = d.Routing.Headers
	d.Deciding = decidingCharge(charges)

	shadowRefusal := slices.IndexFunc(charges, func(c throttle.Charge) bool { return c.Retry != 0 })
	switch {
	case d.Fault.Status != 0:
		d.refuseFor(d.Fault)
	case outcome.Refused:
		d.Verdict = Refused
		d.Status = http.StatusTooManyRequests
		d.Scope = d.Deciding.Limit.Scope
	case outcome.Unavailable:
		d.refuseFor(storeUnavailable)
	case shadowRefusal >= 0:
		d.Verdict = ShadowRefused
		d.Scope = charges[shadowRefusal].Limit.Scope
	}
	if outcome.Degraded {
		d.Verdict = Degraded
	}
}

func (d *Decision) refuseFor(fault scope.Fault) {
	d.Verdict = Refused
	d.Status = fault.Status
	d.Detail = fault.Detail
	d.Deciding = nil
}

// passInShadow lets the request pass whatever was decided, and tells the client nothing.
func (d *Decision) passInShadow() {
	d.Status = http.StatusOK
	d.Headers = 0
	if d.Verdict == Refused {
		d.Verdict = ShadowRefused
	}
}

func (d *Decision) firstScope() string {
	if len(d.Limits.Charges) > 0 {
		return d.Limits.Charges[0].Limit.Scope
	}
	if len(d.Routing.Scopes) > 0 {
		return d.Routing.Scopes[0].Name
	}
	return scope.NoScopes
}

func decidingCharge(charges []throttle.Charge) *throttle.Charge {
	var deciding *throttle.Charge
	for i := range charges {
		c := &charges[i]
		if c.Reportable() && (deciding == nil || isTighter(c, deciding)) {
			deciding = c
		}
	}
	return deciding
}

func isTighter(a, b *throttle.Charge) bool {
	if a.Retry != b.Retry {
		return a.Retry > b.Retry
	}
	if a.Remaining != b.Remaining {
		return a.Remaining < b.Remaining
	}
	return a.Reset > b.Reset
}
