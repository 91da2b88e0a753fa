package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// operatorDeadline says until when an operator's call waits for the stores.
func operatorDeadline() time.Time { return time.Now().Add(10 * time.Second) }

// ErrStore marks a failure that is a store's, and not the caller's.
var ErrStore = errors.New("the store gave no answer")

// Who names a caller, for Usage and Reset.
type Who struct {
	Caller []string `json:"caller" jsonschema_description:"Identities with their values, such as user=alice, or the one word all for the counts that everyone shares."`
	Scope  string   `json:"scope,omitempty" jsonschema_description:"Default: every scope."`
}

// Usage is how a caller's counts stand.
type Usage struct {
	Caller     []string     `json:"caller"`
	Counts     []Count      `json:"counts"`
	Unresolved []Unresolved `json:"unresolved"`
}

// Count is one limit's count. Times are seconds, rounded up.
type Count struct {
	Scope      string   `json:"scope"`
	Caller     string   `json:"caller"`
	Rate       string   `json:"rate"`
	From       string   `json:"from" jsonschema_description:"Where the rate comes from."`
	Shadow     bool     `json:"shadow,omitempty"`
	Used       int64    `json:"used"`
	Remaining  int64    `json:"remaining"`
	Reset      int64    `json:"reset"`
	RetryAfter int64    `json:"retry_after" jsonschema_description:"0 if one more request fits, and -1 if none ever will."`
	DependsOn  []string `json:"depends_on,omitempty" jsonschema_description:"Identities that were not given, and may change the rate."`
}

// Unresolved is a limit whose count the given identities do not name.
type Unresolved struct {
	Scope string   `json:"scope"`
	By    string   `json:"by"`
	Needs []string `json:"needs"`
}

// Usage says how a caller's counts stand, and spends nothing.
func (e *Engine) Usage(who Who) (Usage, error) {
	limits, shown, err := e.lookUp(who)
	if err != nil {
		return Usage{}, err
	}
	return e.usage(limits, shown)
}

// lookUp returns the caller's limits, and the caller as it may be shown.
func (e *Engine) lookUp(who Who) (limits *scope.Limits, shown []string, err error) {
	policy := e.Policy()
	var scopes []*scope.Scope
	if who.Scope != "" {
		if err := policy.CheckScope(who.Scope); err != nil {
			return nil, nil, err
		}
		scopes = append(scopes, policy.Scopes[who.Scope])
	}
	if slices.Equal(who.Caller, []string{scope.ByAll}) {
		return policy.LookUp(nil, nil, scopes...), who.Caller, nil
	}
	if len(who.Caller) == 0 {
		return nil, nil, errors.New("no caller is named; write one such as user=alice or address=192.0.2.7")
	}

	var callers []scope.Caller
	for _, text := range who.Caller {
		caller, err := policy.ParseCaller(text)
		if err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(callers, func(c scope.Caller) bool { return c.Identity == caller.Identity }) {
			return nil, nil, fmt.Errorf("%s is given twice; the identities describe one caller, so ask for one at a time", caller.Identity)
		}
		callers = append(callers, caller)
		shown = append(shown, policy.Shown(caller).String())
	}
	return policy.LookUp(callers, e.Overrides, scopes...), shown, nil
}

// neverFits is the RetryAfter of a count for which waiting cannot help.
const neverFits = -1

func (e *Engine) usage(limits *scope.Limits, shown []string) (Usage, error) {
	err := e.Limiter.Peek(operatorDeadline(), limits.Charges)
	if err != nil {
		return Usage{Caller: shown}, fmt.Errorf("%w: %w", ErrStore, err)
	}
	blocked := slices.ContainsFunc(limits.Charges, func(c throttle.Charge) bool {
		return c.Limit.Scope == scope.EveryScope && c.Limit.Blocks()
	})

	usage := Usage{Caller: shown, Counts: []Count{}, Unresolved: []Unresolved{}}
	for _, evaluation := range limits.Evaluations {
		template := &evaluation.Rule.Template
		switch {
		case evaluation.Reason == scope.Unresolved:
			usage.Unresolved = append(usage.Unresolved, Unresolved{template.Scope, template.By, evaluation.Lacks()})
		case evaluation.Reason.GivesRate() || evaluation.Reason == scope.Exempt:
			count := describeCount(evaluation, limits.ChargeOf(evaluation))
			if blocked {
				count.RetryAfter = neverFits
			}
			usage.Counts = append(usage.Counts, count)
		}
	}
	slices.SortStableFunc(usage.Counts, func(a, b Count) int { return strings.Compare(a.Scope, b.Scope) })
	return usage, nil
}

// describeCount takes a nil charge for a rule under which the caller is unlimited.
func describeCount(evaluation scope.Evaluation, charge *throttle.Charge) Count {
	count := Count{
		Scope:     evaluation.Rule.Template.Scope,
		Caller:    evaluation.CallerName(),
		Rate:      throttle.Unlimited.String(),
		From:      string(evaluation.Reason),
		Shadow:    evaluation.Rule.Template.Shadow,
		DependsOn: evaluation.Lacks(),
	}
	if charge == nil {
		return count
	}
	count.Rate = charge.Limit.String()
	count.Used = charge.Used
	count.Remaining = charge.Remaining
	count.Reset = charge.Reset.Seconds()
	count.RetryAfter = neverFits
	if charge.Retry != throttle.Never {
		count.RetryAfter = charge.Retry.Seconds()
	}
	return count
}
