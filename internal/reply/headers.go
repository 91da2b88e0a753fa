package reply

import (
	"strconv"

	"extauthz/internal/engine"
	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// describeLimits adds the rate-limit headers, in each style that the route has.
func (r *Reply) describeLimits(d *engine.Decision) {
	charge := d.Deciding
	if charge == nil {
		return
	}
	reset := charge.Reset
	if charge.Retry != 0 {
		reset = max(reset, 1) // some clients take 0 on a refusal to mean "retry now"
	}
	if d.Headers&scope.XRateLimit != 0 {
		r.addNumber("x-rate-limit-limit", charge.Limit.N)
		r.addNumber("x-rate-limit-remaining", charge.Remaining)
		r.addNumber("x-rate-limit-reset", reset.Seconds())
	}
	if d.Headers&scope.GitHub != 0 {
		resetAt := throttle.Micros(d.At.UnixMicro()) + reset
		r.addNumber("x-ratelimit-limit", charge.Limit.N)
		r.addNumber("x-ratelimit-remaining", charge.Remaining)
		r.addNumber("x-ratelimit-used", charge.Limit.N-charge.Remaining)
		r.addNumber("x-ratelimit-reset", resetAt.Seconds())
		r.addText("x-ratelimit-resource", charge.Limit.Scope)
	}
	if d.Headers&scope.IETF != 0 {
		r.describeEveryLimit(&d.Limits)
	}
}

// describeEveryLimit adds the fields of draft-ietf-httpapi-ratelimit-headers-10.
func (r *Reply) describeEveryLimit(limits *scope.Limits) {
	policies := make([]byte, 0, 128)
	states := make([]byte, 0, 128)
	for _, evaluation := range limits.Evaluations {
		charge := limits.ChargeOf(evaluation)
		if charge == nil || !charge.Reportable() {
			continue
		}
		policies = appendItem(policies, evaluation.Rule.Label)
		policies = appendParameter(policies, ";q=", charge.Limit.N)
		if charge.Limit.Period != throttle.Month {
			policies = appendParameter(policies, ";w=", int64(charge.Limit.Period))
		}
		states = appendItem(states, evaluation.Rule.Label)
		states = appendParameter(states, ";r=", charge.Remaining)
		if charge.Next > 0 {
			states = appendParameter(states, ";t=", charge.Next.Seconds())
		}
	}
	r.addText("ratelimit-policy", string(policies))
	r.addText("ratelimit", string(states))
}

// appendItem does not escape the label, since a scope's name has neither quote nor backslash.
func appendItem(list []byte, label string) []byte {
	if len(list) > 0 {
		list = append(list, ", "...)
	}
	list = append(list, '"')
	list = append(list, label...)
	return append(list, '"')
}

func appendParameter(item []byte, name string, value int64) []byte {
	item = append(item, name...)
	return strconv.AppendInt(item, value, 10)
}
