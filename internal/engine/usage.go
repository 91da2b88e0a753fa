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

// operatorPatience is how long an operator's call waits for the stores.
const operatorPatience = 10 * time.Second

// ErrStore marks a failure that is a store's, and not the caller's.
var ErrStore = errors.New("the store gave no answer")

// Who names a caller, for Usage and Reset.
type Who struct {
	Caller []string `json:"caller" jsonschema_description:"Facts such as user=alice, or the one word all for the counts that everyone shares."`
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
	DependsOn  []string `json:"depends_on,omitempty" jsonschema_description:"Facts that were not given, and may change the rate."`
}

// Unresolved is a limit whose count the given facts do not name.
type Unresolved struct {
	Scope string   `json:"scope"`
	By    string   `json:"by"`
	Needs []string `json:"needs"`
}

// Usage says how a caller's counts stand, and spends nothing.
func (e *Engine) Usage(who Who) (Usage, error) {
	s, shown, err := e.survey(who)
	if err != nil {
		return Usage{}, err
	}
	return e.usage(s, shown)
}

func (e *Engine) survey(who Who) (s *scope.Selection, shown []string, err error) {
	policy := e.Policy()
	var scopes []*scope.Scope
	if who.Scope != "" {
		if err := policy.CheckScope(who.Scope); err != nil {
			return nil, nil, err
		}
		scopes = append(scopes, policy.Scopes[who.Scope])
	}
	if slices.Equal(who.Caller, []string{scope.ByAll}) {
		return policy.Survey(nil, nil, scopes...), who.Caller, nil
	}
	var callers []scope.Caller
	for _, text := range who.Caller {
		caller, err := policy.ParseCaller(text)
		if err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(callers, func(c scope.Caller) bool { return c.Identity == caller.Identity }) {
			return nil, nil, fmt.Errorf("%s is given twice; the facts describe one caller, so ask for one at a time", caller.Identity)
		}
		callers, shown = append(callers, caller), append(shown, policy.Shown(caller).String())
	}
	if len(callers) == 0 {
		return nil, nil, errors.New("no caller is named; write one such as user=alice or address=192.0.2.7")
	}
	return policy.Survey(callers, e.Overrides, scopes...), shown, nil
}

func (e *Engine) usage(s *scope.Selection, shown []string) (Usage, error) {
	if err := e.Limiter.Peek(time.Now().Add(operatorPatience), s.Claims); err != nil {
		return Usage{Caller: shown}, fmt.Errorf("%w: %w", ErrStore, err)
	}
	usage := Usage{Caller: shown, Counts: []Count{}, Unresolved: []Unresolved{}}
	blocked := slices.ContainsFunc(s.Claims, func(c throttle.Claim) bool { return c.Limit.Scope == scope.EveryScope && c.Limit.N == 0 })
	for _, ruling := range s.Rulings {
		template := &ruling.Rule.Template
		count := Count{Scope: template.Scope, Rate: throttle.Unlimited.String(), From: string(ruling.Reason), Shadow: template.Shadow}
		switch {
		case ruling.Reason == scope.Unresolved:
			usage.Unresolved = append(usage.Unresolved, Unresolved{template.Scope, template.By, s.Lacks(ruling)})
			continue
		case ruling.Claim != scope.NoClaim:
			c := &s.Claims[ruling.Claim]
			count.Rate, count.Used, count.Remaining, count.Reset = c.Limit.String(), c.Limit.N-c.Remaining, c.Remaining, c.Reset.Seconds()
			if count.RetryAfter = -1; c.Retry != throttle.Never {
				count.RetryAfter = c.Retry.Seconds()
			}
		case !ruling.Reason.GivesRate() && ruling.Reason != scope.Exempt:
			continue
		}
		if blocked {
			count.RetryAfter = -1
		}
		count.Caller, count.DependsOn = s.CallerName(ruling), s.Lacks(ruling)
		usage.Counts = append(usage.Counts, count)
	}
	slices.SortStableFunc(usage.Counts, func(a, b Count) int { return strings.Compare(a.Scope, b.Scope) })
	return usage, nil
}
