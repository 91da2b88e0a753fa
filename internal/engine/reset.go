package engine

import (
	"fmt"
	"maps"
	"slices"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// Cleared is what a reset found, and how the caller's counts then stand.
type Cleared struct {
	Usage
	Scopes []string `json:"cleared" jsonschema_description:"The scopes in which something was counted."`
}

// Reset forgets a caller's own counts. The counts that everyone shares are reset only by the caller `all`.
func (e *Engine) Reset(who Who) (Cleared, error) {
	limits, shown, err := e.lookUp(who)
	if err != nil {
		return Cleared{}, err
	}
	shared := shown[0] == scope.ByAll
	keepOnly(limits, shared)
	charges := historyOf(limits)
	scopes := e.scopesInUse(charges)

	err = e.Limiter.Reset(operatorDeadline(), charges)
	if err != nil {
		return Cleared{Usage: Usage{Caller: shown}}, fmt.Errorf("%w: %w; some counts may be left, so try again", ErrStore, err)
	}
	usage, err := e.usage(limits, shown)
	return Cleared{usage, scopes}, err
}

// HasCounted reports whether any of a caller's own counts holds something.
func (e *Engine) HasCounted(caller scope.Caller) bool {
	limits := e.Policy().LookUp([]scope.Caller{caller}, e.Overrides)
	keepOnly(limits, false)
	return len(e.scopesInUse(historyOf(limits))) > 0
}

// keepOnly narrows limits to the rules that everyone shares, or to the others.
func keepOnly(limits *scope.Limits, shared bool) {
	limits.Evaluations = slices.DeleteFunc(limits.Evaluations, func(e scope.Evaluation) bool {
		isShared := len(e.Rule.By) == 0
		return isShared != shared
	})
}

// historyOf returns one charge on each count that the caller may have under these limits.
func historyOf(limits *scope.Limits) []throttle.Charge {
	byCount := map[throttle.Count]throttle.Charge{}
	for _, evaluation := range limits.Evaluations {
		for _, charge := range limits.History(evaluation) {
			byCount[charge.Count()] = charge
		}
	}
	return slices.Collect(maps.Values(byCount))
}

// scopesInUse names the scopes of the charges whose records hold something, even if that cannot be read.
func (e *Engine) scopesInUse(charges []throttle.Charge) []string {
	for i := range charges {
		charges[i].Unknown = true
	}
	_ = e.Limiter.Peek(operatorDeadline(), charges) // a charge that fails stays Unknown
	scopes := []string{}
	for i := range charges {
		if charges[i].Unknown || charges[i].Reset > 0 {
			scopes = append(scopes, charges[i].Limit.Scope)
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}
