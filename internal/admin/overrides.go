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

// refuseOverrides replaces every endpoint in this file if the store cannot hold overrides.
func (a *API) refuseOverrides(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusNotImplemented, APIError{Message: a.NoOverrides.Error()})
}

// markStoreError wraps a registry's error in engine.ErrStore, unless the request itself was at fault.
func markStoreError(err error) error {
	if err == nil || errors.Is(err, override.ErrNotFound) || errors.Is(err, override.ErrTooMany) {
		return err
	}
	return fmt.Errorf("%w: %w", engine.ErrStore, err)
}

// volatileNote warns if overrides are kept only in this process's memory.
func (a *API) volatileNote() string {
	if a.Overrides.Volatile() {
		return "the store is memory:, so this holds on this replica only, until it restarts"
	}
	return ""
}

// joinNotes joins the notes that are not empty.
func joinNotes(notes ...string) string {
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	return strings.Join(notes, ". Also, ")
}

// otherScopesNote lists the caller's overrides in other scopes, because changing one override leaves those in force.
func (a *API) otherScopesNote(caller scope.Caller, except string) string {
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
	all, err := a.Overrides.List(r.Context())
	if err != nil {
		return List{}, markStoreError(err)
	}
	list := List{Overrides: []override.Spec{}}
	for _, o := range all {
		if q.Scope != "" && o.Scope != q.Scope {
			continue
		}
		list.Total++
		if q.Limit == 0 || list.Total <= int(q.Limit) {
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
	// Blocking a misspelt caller would leave a flood running, so the operator gets a warning.
	var spellingNote string
	isBlock := o.Rate.N == 0
	if isBlock && !a.Engine.HasCounted(o.Caller) {
		spellingNote = "nothing is counted for this caller just now; to see how callers are spelt, run: extauthz top"
	}

	err = a.Overrides.Set(r.Context(), o)
	err = markStoreError(err)
	stored := override.SpecOf(o)
	a.audit(r, "override set", err, zap.String("caller", stored.Caller), zap.String("scope", stored.Scope),
		zap.String("rate", stored.Rate), zap.String("expires", stored.Expires))
	note := joinNotes(spellingNote, a.otherScopesNote(o.Caller, o.Scope), a.volatileNote())
	return Changed{Spec: stored, Note: note}, err
}

func (a *API) removeOverride(r *http.Request, removal Removal) (Changed, error) {
	caller := a.Engine.Policy().FormerCaller(removal.Caller)
	err := a.Overrides.Remove(r.Context(), caller, removal.Scope)
	err = markStoreError(err)
	note := a.otherScopesNote(caller, removal.Scope)
	if errors.Is(err, override.ErrNotFound) {
		advice := joinNotes("give the caller and scope as extauthz override --list shows them", note)
		return Changed{}, fmt.Errorf("%w; %s", err, advice)
	}
	a.audit(r, "override removed", err, zap.Stringer("caller", caller), zap.String("scope", removal.Scope))
	removed := override.Spec{Caller: caller.String(), Scope: removal.Scope}
	return Changed{Spec: removed, Note: note}, err
}

func (a *API) importOverrides(r *http.Request, q ImportQuery) (Imported, error) {
	name := cmp.Or(q.Name, "body")
	defaults := override.Spec{Scope: q.Scope, For: q.For}
	sheet, err := override.ReadCSV(name, r.Body, defaults, a.Engine.Policy())
	if err != nil {
		return Imported{}, err
	}
	if sheet.Problems != nil {
		return Imported{}, &APIError{
			Message: "the file has mistakes, so no override was set",
			Lines:   sheet.Problems,
			status:  http.StatusUnprocessableEntity,
		}
	}
	err = a.Overrides.Set(r.Context(), sheet.Overrides...)
	err = markStoreError(err)
	a.audit(r, "overrides imported", err, zap.String("file", name), zap.Int("overrides", len(sheet.Overrides)))
	return Imported{Set: len(sheet.Overrides), Ignored: sheet.Ignored, Note: a.volatileNote()}, err
}
