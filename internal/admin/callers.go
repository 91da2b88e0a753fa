package admin

import (
	"cmp"
	"net/http"

	"go.uber.org/zap"

	"extauthz/internal/engine"
	"extauthz/internal/scope"
	"extauthz/internal/top"
)

const (
	defaultTopScopes  = 50
	defaultTopCallers = 10
)

// TopQuery narrows a report of the top callers.
type TopQuery struct {
	Scope   string `json:"scope,omitempty" jsonschema_description:"Default: every scope."`
	Scopes  uint16 `json:"scopes,string,omitempty" jsonschema_description:"How many scopes at most. Default 50."`
	Callers uint16 `json:"callers,string,omitempty" jsonschema_description:"How many callers in each list. Default 10."`
}

// Top is the traffic of one replica.
type Top struct {
	Replica string `json:"replica"`
	top.Report
}

func (a *API) top(_ *http.Request, q TopQuery) (Top, error) {
	if q.Scope != "" && q.Scope != scope.EveryScope {
		if err := a.Engine.Policy().CheckScope(q.Scope); err != nil {
			return Top{}, err
		}
	}
	maxScopes := int(cmp.Or(q.Scopes, defaultTopScopes))
	maxCallers := int(cmp.Or(q.Callers, defaultTopCallers))
	report := a.Top.Report(q.Scope, maxScopes, maxCallers)
	return Top{Replica: a.Status().Replica, Report: report}, nil
}

func (a *API) usage(_ *http.Request, who engine.Who) (engine.Usage, error) {
	return a.Engine.Usage(who)
}

func (a *API) reset(r *http.Request, who engine.Who) (engine.Cleared, error) {
	cleared, err := a.Engine.Reset(who)
	// A reset that failed is logged too, because it may have changed some counts.
	if cleared.Caller != nil {
		a.audit(r, "counts reset", err, zap.Strings("caller", cleared.Caller), zap.String("scope", who.Scope))
	}
	return cleared, err
}
