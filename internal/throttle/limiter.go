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
	// Local counts while a store is failing. It must never fail, and its Atomicity must be AnyCounts.
	Local Store
	// Timeout is the longest that a check waits for stores.
	Timeout time.Duration
}

// Limiter makes all of a request's charges or none, whichever stores they are
// in. If a store gives no answer, the Limiter answers for it.
type Limiter struct {
	Config
	refusals *refusalCache
	// onlyStore is the default store if there is no other, and otherwise nil.
	onlyStore Store
}

// NewLimiter returns a Limiter over the stores in config.
func NewLimiter(config Config) *Limiter {
	l := &Limiter{Config: config, refusals: newRefusalCache()}
	if len(config.Stores) == 1 {
		l.onlyStore = config.Stores[DefaultStore]
	}
	return l
}

// Outcome is how a request fared. The details are in its charges.
type Outcome struct {
	Refused     bool // a limit has no room
	Degraded    bool // a store gave no answer, so a limit's OnError decided
	Unavailable bool // that OnError was Deny
}

func (o Outcome) stopped() bool { return o.Refused || o.Unavailable }

// Take decides a request that arrived at now, and fills in each charge's Result.
// It waits for stores until the deadline at most.
func (l *Limiter) Take(now, deadline time.Time, charges []Charge) Outcome {
	if len(charges) == 0 {
		return Outcome{}
	}
	if refuseIfBlocked(charges) {
		return Outcome{Refused: true}
	}
	refused, cached := l.refusals.answer(now, charges)
	if refused {
		return Outcome{Refused: true}
	}

	tx := transaction{limiter: l, now: now, deadline: deadline}
	outcome := tx.run(charges)
	if outcome.Degraded {
		return outcome
	}
	if outcome.Refused {
		l.refusals.remember(now, time.Now(), charges, l.isFinal(charges))
	} else if cached {
		l.refusals.forget(charges)
	}
	return outcome
}

// refuseIfBlocked answers a request that is under a rate of 0. That needs no store.
func refuseIfBlocked(charges []Charge) bool {
	block := slices.IndexFunc(charges, func(c Charge) bool { return c.Limit.Blocks() })
	if block < 0 {
		return false
	}
	for i := range charges {
		charges[i].Result = Result{Unknown: true}
	}
	charges[block].Result = Result{Retry: Never}
	return true
}

// alwaysOneStep reports whether one atomic step decides every request. If so,
// no charge is ever given back.
func (l *Limiter) alwaysOneStep() bool {
	return l.onlyStore != nil && l.onlyStore.Atomicity() == AnyCounts
}

// giveBackWithin is how long after its check a charge may still be given back.
func (l *Limiter) giveBackWithin() time.Duration { return 2 * l.Timeout }

// isFinal reports whether a refusal will hold. It may not, if the room was
// taken so lately that another request may still give it back.
func (l *Limiter) isFinal(charges []Charge) bool {
	if l.alwaysOneStep() {
		return true
	}
	recent := Micros(l.giveBackWithin().Microseconds())
	for i := range charges {
		c := &charges[i]
		if c.Refuses() && c.Retry != Never && c.SinceCharge < recent {
			return false
		}
	}
	return true
}

// Peek fills in each charge's Result from its store, and spends nothing.
func (l *Limiter) Peek(deadline time.Time, charges []Charge) error {
	return l.doEach(Peek, deadline, charges)
}

// Reset forgets the charges' counts, in their stores and on this replica.
func (l *Limiter) Reset(deadline time.Time, charges []Charge) error {
	localErr := l.Local.Do(Reset, deadline, charges)
	storeErr := l.doEach(Reset, deadline, charges)
	l.refusals.forget(charges)
	return errors.Join(localErr, storeErr)
}

// doEach makes one call for each charge. It makes many at a time, so that the stores can batch them.
func (l *Limiter) doEach(op Op, deadline time.Time, charges []Charge) error {
	const atATime = 256
	for some := range slices.Chunk(charges, atATime) {
		failures := make([]error, len(some))
		var calls sync.WaitGroup
		for i := range some {
			store := l.Stores[some[i].Limit.Store]
			calls.Go(func() { failures[i] = store.Do(op, deadline, some[i:i+1]) })
		}
		calls.Wait()
		if err := cmp.Or(failures...); err != nil {
			return err
		}
	}
	return nil
}
