package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// Cleared is what a reset found, and how the caller's counts then stand.
type Cleared struct {
	Usage
	Scopes []string `json:"cleared" jsonschema_description:"The scopes in which something was counted."`
}

// Reset forgets a caller's counts, but not those that everyone shares unless the caller is all.
func (e *Engine) Reset(who Who) (Cleared, error) {
	s, shown, err := e.survey(who)
	if err != nil {
		return Cleared{}, err
	}
	claims := ownHistory(s, shown[0] == scope.ByAll)
	scopes := e.scopesInUse(claims)
	if err := e.Limiter.Reset(time.Now().Add(operatorPatience), claims); err != nil {
		return Cleared{Usage: Usage{Caller: shown}}, fmt.Errorf("%w: %w; some counts may be left, so try again", ErrStore, err)
	}
	usage, err := e.usage(s, shown)
	return Cleared{usage, scopes}, err
}

// HasCounted reports whether any of a caller's own counts holds something.
func (e *Engine) HasCounted(caller scope.Caller) bool {
	return len(e.scopesInUse(ownHistory(e.Policy().Survey([]scope.Caller{caller}, e.Overrides), false))) > 0
}

// ownHistory narrows a survey to the caller's own limits, or to those that
// everyone shares, and returns a claim on each count that they may have.
func ownHistory(s *scope.Selection, everyone bool) []throttle.Claim {
	s.Rulings = slices.DeleteFunc(s.Rulings, func(r scope.Ruling) bool { return (len(r.Rule.By) == 0) != everyone })
	byCount := map[throttle.Count]throttle.Claim{}
	for _, ruling := range s.Rulings {
		for _, claim := range s.History(ruling) {
			byCount[claim.Count()] = claim
		}
	}
	return slices.Collect(maps.Values(byCount))
}

// scopesInUse names the scopes of the claims whose records hold something, readable or not.
func (e *Engine) scopesInUse(claims []throttle.Claim) []string {
	for i := range claims {
		claims[i].Unknown = true
	}
	_ = e.Limiter.Peek(time.Now().Add(operatorPatience), claims) // a claim that it fails on stays Unknown
	scopes := []string{}
	for i := range claims {
		if claims[i].Unknown || claims[i].Reset > 0 {
			scopes = append(scopes, claims[i].Limit.Scope)
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}
