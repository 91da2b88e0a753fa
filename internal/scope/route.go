package scope

import (
	"errors"
	"fmt"
	"strings"

	"extauthz/internal/throttle"
)

// MaxScopesInList bounds the scopes of one route, of `always` and of `default`.
const MaxScopesInList = 32

// RouteKeys are the keys that a route can have.
var RouteKeys = []string{"scope", "cost", "headers"}

// Route is what a route says of its requests. The zero Route says nothing, so
// its requests get the default scopes.
type Route struct {
	// Scopes are names, which may be DefaultScopes or NoScopes.
	Scopes []string

	Cost    int64
	HasCost bool

	Headers    Styles
	HasHeaders bool

	// Origin says where the route was found, for people.
	Origin string
	// Malformed says what is wrong with the values that Set was given.
	Malformed []string
	// StrayKey is a key that the proxy's route has, and that is none of RouteKeys.
	StrayKey string
}

// Says reports whether the route has any of its keys.
func (r *Route) Says() bool {
	return len(r.Scopes) > 0 || r.HasCost || r.HasHeaders || len(r.Malformed) > 0
}

// switchesOff reports whether the route's one scope is NoScopes.
func (r *Route) switchesOff() bool {
	return len(r.Scopes) == 1 && r.Scopes[0] == NoScopes
}

// clear empties the route, and keeps its memory.
func (r *Route) clear() {
	*r = Route{Scopes: r.Scopes[:0]}
}

// Set reads one key as a proxy gives it: as text, with commas between a list's
// items. It reports whether there is such a key. An empty text sets nothing.
func (r *Route) Set(key, text string) bool {
	var set func(*Route, string)
	switch key {
	case "scope":
		set = (*Route).setScopes
	case "cost":
		set = (*Route).setCost
	case "headers":
		set = (*Route).setHeaders
	default:
		return false
	}
	if text != "" {
		set(r, text)
	}
	return true
}

func (r *Route) setScopes(text string) {
	if strings.Count(text, ",") >= MaxScopesInList {
		r.Malformed = append(r.Malformed, fmt.Sprintf("scope has more than %d names", MaxScopesInList))
		return
	}
	for name := range strings.SplitSeq(text, ",") {
		r.Scopes = append(r.Scopes, strings.TrimSpace(name))
	}
}

func (r *Route) setCost(text string) {
	cost, err := throttle.ParseAmount(strings.TrimSpace(text))
	if err != nil {
		r.Malformed = append(r.Malformed, "cost: "+err.Error())
	}
	if errors.Is(err, throttle.ErrTooLarge) {
		cost = throttle.MaxN + 1 // no limit has room for it
	} else if err != nil {
		return
	}
	r.Cost = cost
	r.HasCost = true
}

func (r *Route) setHeaders(text string) {
	styles, err := ParseStyles(text)
	if err != nil {
		r.Malformed = append(r.Malformed, "headers: "+err.Error())
		return
	}
	r.Headers = styles
	r.HasHeaders = true
}
