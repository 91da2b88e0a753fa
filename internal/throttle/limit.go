// Package throttle answers one question: is there room for this request?
//
// A request has one Charge for each Limit that applies to it. The Limiter sends
// the charges to their stores, and either all of them are made or none is.
//
// The package holds the rates, the algorithms and the Store contract. It imports
// only the standard library. The stores themselves are under package store.
package throttle

import (
	"fmt"
	"strconv"
)

// Algorithm is a way of counting.
type Algorithm uint8

// The algorithms. Unset leaves the choice to the period; see For.
const (
	Unset Algorithm = iota
	Window
	Allowance
	Calendar
)

func (a Algorithm) String() string {
	return [...]string{"", "window", "allowance", "calendar"}[a]
}

// For returns the algorithm that counts period p when a is the one asked for.
func (a Algorithm) For(p Period) (Algorithm, error) {
	_, isUnit := unitNames[p]
	switch {
	case p == Month && (a == Unset || a == Calendar):
		return Calendar, nil
	case p == Month:
		return a, fmt.Errorf("%s needs a period of fixed length; write 30d, or use algorithm: calendar", a)
	case a == Calendar && !isUnit:
		return a, fmt.Errorf("calendar cannot restart every %s; write s, min, hour, day, week or month, or use algorithm: window", p)
	case a == Unset:
		return Window, nil
	}
	return a, nil
}

// OnError is what a limit does while its store gives no answer.
type OnError uint8

// The choices of on_store_error.
const (
	CountLocally OnError = iota
	Allow
	Deny
)

func (o OnError) String() string {
	return [...]string{"local", "allow", "deny"}[o]
}

// Limit is a rate and a way of counting it. It is the same for every caller.
// Make one with WithRate, and do not change it afterwards.
type Limit struct {
	Scope     string
	By        string // what tells callers apart, such as "user", "org+user" or "all"
	Algorithm Algorithm
	Shadow    bool  // it reports what it would refuse, and refuses nothing
	FixedCost int64 // what each request counts as; 0 leaves that to the route
	Store     string
	OnError   OnError
	// Breadth ranks limits by how many requests share one count. If one atomic
	// step cannot decide all of a request's limits, the narrowest goes first.
	Breadth int

	Rate
	name string
}

// WithRate returns a copy of l that counts at rate r.
func (l Limit) WithRate(r Rate) (*Limit, error) {
	l.Rate = r
	if r == Unlimited {
		return &l, nil
	}
	algorithm, err := l.Algorithm.For(r.Period)
	if err != nil {
		return nil, err
	}
	l.Algorithm = algorithm

	period := "month"
	if r.Period != Month {
		period = strconv.FormatInt(int64(r.Period), 10)
	}
	l.name = l.Scope + ":" + l.By + ":" + l.Algorithm.String() + period
	if l.Shadow {
		l.name += ":shadow"
	}
	if l.FixedCost != 0 {
		l.name += ":cost" + strconv.FormatInt(l.FixedCost, 10)
	}
	return &l, nil
}

// Name tells this limit's counts from all others. It leaves out N, so that a
// caller's history survives a change of rate or plan. It is part of the stored format.
func (l *Limit) Name() string { return l.name }

// Blocks reports whether the limit refuses every request.
func (l *Limit) Blocks() bool { return l.N == 0 && !l.Shadow }
