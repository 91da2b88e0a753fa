package throttle

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"
)

// DefaultStore is the name of the store of a limit that names none.
const DefaultStore = ""

// Config sets up a Limiter.
type Config struct {
	// Stores has DefaultStore, and every store that a limit names.
	Stores map[string]Store
	// Local counts while a store is failing. It never fails, and its Reach is AnyCounts.
	Local Store
	// Timeout is the longest that a check waits for stores.
	Timeout time.Duration
}

// Limiter charges a request to all its limits or to none, whichever stores
// they are in, and answers for a store that cannot.
type Limiter struct {
	Config
	refusals *refusals
	only     Store // the default store, if there is no other
}

// NewLimiter returns a Limiter over the stores in config.
func NewLimiter(config Config) *Limiter {
	l := &Limiter{Config: config, refusals: newRefusals()}
	if len(config.Stores) == 1 {
		l.only = config.Stores[DefaultStore]
	}
	return l
}

// alwaysOneStep reports whether one atomic step decides every request.
func (l *Limiter) alwaysOneStep() bool { return l.only != nil && l.only.Reach() == AnyCounts }

// Outcome is how a request fared. The details are in its claims.
type Outcome struct {
	Refused     bool // a limit has no room
	Degraded    bool // a store gave no answer, so OnError spoke for it
	Unavailable bool // and OnError was Deny
}

func (o Outcome) stopped() bool { return o.Refused || o.Unavailable }

// Take decides a request that arrived at now, waiting for stores until the
// deadline at most, and fills in each claim's Result.
func (l *Limiter) Take(now, deadline time.Time, claims []Claim) Outcome {
	if len(claims) == 0 {
		return Outcome{}
	}
	if blocked(claims) {
		return Outcome{Refused: true}
	}
	recalled, known := l.refusals.recall(now, claims)
	if recalled {
		return Outcome{Refused: true}
	}
	t := taking{Limiter: l, now: now, deadline: deadline}
	if l.alwaysOneStep() || l.together(claims) {
		t.ask(claims)
	} else {
		t.askInTurn(claims, l.partition(claims))
	}
	if t.stopped() && len(t.held) > 0 {
		t.giveBack(claims)
	}
	switch {
	case t.Degraded:
	case t.Refused:
		l.refusals.remember(now, time.Now(), claims, l.settled(claims))
	case known:
		l.refusals.forget(claims)
	}
	return t.Outcome
}

// blocked refuses a request under a rate of 0, which needs no store.
func blocked(claims []Claim) bool {
	at := slices.IndexFunc(claims, func(c Claim) bool { return c.Limit.N == 0 && !c.Limit.Shadow })
	if at < 0 {
		return false
	}
	for i := range claims {
		claims[i].Result = Result{Unknown: true}
	}
	claims[at].Result = Result{Retry: Never}
	return true
}

// settled reports whether a refusal is firm: not caused by room that another
// request holds for the moment and may give back.
func (l *Limiter) settled(claims []Claim) bool {
	mayBeGivenBack := Micros(2 * l.Timeout / time.Microsecond)
	return l.alwaysOneStep() || !slices.ContainsFunc(claims, func(c Claim) bool {
		return c.Refuses() && c.Retry != Never && c.Idle < mayBeGivenBack
	})
}

// Peek fills in each claim's Result from its store, and spends nothing.
func (l *Limiter) Peek(deadline time.Time, claims []Claim) error {
	return l.each(Peek, deadline, claims)
}

// Reset forgets the claims' counts, in their stores and on this replica.
func (l *Limiter) Reset(deadline time.Time, claims []Claim) error {
	defer l.refusals.forget(claims)
	return errors.Join(l.Local.Do(Reset, deadline, claims), l.each(Reset, deadline, claims))
}

// each asks for the claims one by one, but many at a time, so that the stores can batch them.
func (l *Limiter) each(op Op, deadline time.Time, claims []Claim) error {
	for some := range slices.Chunk(claims, 256) {
		failures := make([]error, len(some))
		var calls sync.WaitGroup
		for i := range some {
			calls.Go(func() { failures[i] = l.Stores[some[i].Limit.Store].Do(op, deadline, some[i:i+1]) })
		}
		calls.Wait()
		if err := cmp.Or(failures...); err != nil {
			return err
		}
	}
	return nil
}

// Probe asks a store about a count that nobody uses, so that it connects
// before the first check, and its health is known between checks.
func Probe(store Store, deadline time.Time) error {
	limit := &Limit{Algorithm: Window, Rate: Rate{N: 1, Period: Second}, name: "probe"}
	claims := []Claim{{Limit: limit}}
	if store.Reach() == AnyCounts {
		// A second caller shows whether the store turns out to keep callers apart.
		claims = append(claims, Claim{Limit: limit, Caller: Digest{1}})
	}
	return store.Do(Peek, deadline, claims)
}
