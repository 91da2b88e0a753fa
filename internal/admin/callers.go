package admin

import (
	"cmp"
	"net/http"

	"go.uber.org/zap"

	"extauthz/internal/engine"
	"extauthz/internal/scope"
	"extauthz/internal/top"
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
	return Top{a.Status().Replica, a.Top.Report(q.Scope, int(cmp.Or(q.Scopes, 50)), int(cmp.Or(q.Callers, 10)))}, nil
}

func (a *API) usage(_ *http.Request, who engine.Who) (engine.Usage, error) {
	return a.Engine.Usage(who)
}

func (a *API) reset(r *http.Request, who engine.Who) (engine.Cleared, error) {
	cleared, err := a.Engine.Reset(who)
	if cleared.Caller != nil { // even a reset that failed may have changed some counts
		a.audit(r, "counts reset", err, zap.Strings("caller", cleared.Caller), zap.String("scope", who.Scope))
	}
	return cleared, err
}

// audit logs a change. One that failed may still have been made, in whole or in part.
func (a *API) audit(r *http.Request, what string, err error, fields ...zap.Field) {
	if err != nil {
		what = "not confirmed: " + what
	}
	a.Audit.Info(what, append(fields, zap.String("from", r.RemoteAddr), zap.Error(err))...)
}
