package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/engine"
	"extauthz/internal/override"
	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

// ListQuery narrows a list of overrides.
type ListQuery struct {
	Scope string `json:"scope,omitempty" jsonschema_description:"Only those that name this scope."`
	Limit uint32 `json:"limit,string,omitempty" jsonschema_description:"How many at most. Default: all."`
}

// List is the overrides in force.
type List struct {
	Total     int             `json:"total"`
	Overrides []override.Spec `json:"overrides"`
}

// Changed is an override that was set or removed.
type Changed struct {
	override.Spec
	Note string `json:"note,omitempty"`
}

// Removal names an override.
type Removal struct {
	Caller string `json:"caller"`
	Scope  string `json:"scope,omitempty"`
}

// ImportQuery goes with a CSV file.
type ImportQuery struct {
	Name  string `json:"name,omitempty" jsonschema_description:"The file's name, for messages and the log."`
	Scope string `json:"scope,omitempty" jsonschema_description:"For rows that name no scope."`
	For   string `json:"for,omitempty" jsonschema_description:"For rows that give no expiry."`
}

// Imported is a file that was loaded.
type Imported struct {
	Set     int      `json:"set"`
	Ignored []string `json:"ignored_columns,omitempty"`
	Note    string   `json:"note,omitempty"`
}

// refuseOverrides answers for all of this file's endpoints where the store can hold none.
func (a *API) refuseOverrides(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusNotImplemented, APIError{Message: a.NoOverrides.Error()})
}

// fromRegistry marks the failures that are the store's.
func fromRegistry(err error) error {
	if err == nil || errors.Is(err, override.ErrNotFound) || errors.Is(err, override.ErrTooMany) {
		return err
	}
	return fmt.Errorf("%w: %w", engine.ErrStore, err)
}

func (a *API) note() string {
	if a.Overrides.Volatile() {
		return "the store is memory:, so this holds on this replica only, until it restarts"
	}
	return ""
}

func notes(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(note string) bool { return note == "" }), ". Also, ")
}

// others names the caller's overrides of other scopes, which a change to one leaves in force.
func (a *API) others(caller scope.Caller, except string) string {
	var left []string
	for _, o := range a.Overrides.Of(caller) {
		if o.Scope != except && !o.Expired(throttle.Now()) {
			left = append(left, o.Rate.String()+" in "+cmp.Or(o.Scope, "every scope"))
		}
	}
	if left == nil {
		return ""
	}
	return "this caller still has " + strings.Join(left, ", ")
}

func (a *API) listOverrides(r *http.Request, q ListQuery) (List, error) {
	list := List{Overrides: []override.Spec{}}
	for _, o := range a.Overrides.List(r.Context()) {
		if q.Scope != "" && o.Scope != q.Scope {
			continue
		}
		if list.Total++; q.Limit == 0 || list.Total <= int(q.Limit) {
			list.Overrides = append(list.Overrides, override.SpecOf(o))
		}
	}
	return list, nil
}

func (a *API) setOverride(r *http.Request, spec override.Spec) (Changed, error) {
	o, err := spec.Parse(a.Engine.Policy(), time.Now())
	if err != nil {
		return Changed{}, err
	}
	var doubt string
	if o.Rate.N == 0 && !a.Engine.HasCounted(o.Caller) { // a block that misses would leave a flood running
		doubt = "nothing is counted for this caller just now; to see how callers are spelt, run: extauthz top"
	}
	spec, err = override.SpecOf(o), fromRegistry(a.Overrides.Set(r.Context(), o))
	a.audit(r, "override set", err, zap.String("caller", spec.Caller), zap.String("scope", spec.Scope),
		zap.String("rate", spec.Rate), zap.String("expires", spec.Expires))
	return Changed{spec, notes(doubt, a.others(o.Caller, o.Scope), a.note())}, err
}

func (a *API) removeOverride(r *http.Request, removal Removal) (Changed, error) {
	caller := a.Engine.Policy().FormerCaller(removal.Caller)
	err := fromRegistry(a.Overrides.Remove(r.Context(), caller, removal.Scope))
	others := a.others(caller, removal.Scope)
	if errors.Is(err, override.ErrNotFound) {
		return Changed{}, fmt.Errorf("%w; %s", err, notes("give the caller and scope as extauthz override --list shows them", others))
	}
	a.audit(r, "override removed", err, zap.Stringer("caller", caller), zap.String("scope", removal.Scope))
	return Changed{override.Spec{Caller: caller.String(), Scope: removal.Scope}, others}, err
}

func (a *API) importOverrides(r *http.Request, q ImportQuery) (Imported, error) {
	name := cmp.Or(q.Name, "body")
	sheet, err := override.ReadCSV(name, r.Body, override.Spec{Scope: q.Scope, For: q.For}, a.Engine.Policy())
	if err != nil {
		return Imported{}, err
	}
	if sheet.Problems != nil {
		return Imported{}, &APIError{"the file has mistakes, so no override was set", sheet.Problems, http.StatusUnprocessableEntity}
	}
	err = fromRegistry(a.Overrides.Set(r.Context(), sheet.Overrides...))
	a.audit(r, "overrides imported", err, zap.String("file", name), zap.Int("overrides", len(sheet.Overrides)))
	return Imported{len(sheet.Overrides), sheet.Ignored, a.note()}, err
}
