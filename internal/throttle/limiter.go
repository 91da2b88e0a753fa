package throttle

import (
	"cmp"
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
	// Timeout is how long a store may take over one round trip.
	Timeout time.Duration
	Outage  Outage
	// NoStoreFails spares the work of remembering counts for an outage.
	NoStoreFails bool
}

// MaxWait returns the longest that a check waits for stores, queues included.
func MaxWait(timeout time.Duration) time.Duration { return max(time.Second, 2*timeout) }

// Limiter makes all of a request's charges or none, whichever stores they are
// in. If a store gives no answer, the Limiter answers for it.
type Limiter struct {
	Config
	refusals *refusalCache
	ledgers  map[string]*ledger // by the name of the store
	// onlyStore is the default store if there is no other, and otherwise nil.
	onlyStore Store
}

// NewLimiter returns a Limiter over the stores in config. The caller runs KeepWritingBack.
func NewLimiter(config Config) *Limiter {
	l := &Limiter{Config: config, refusals: newRefusalCache(), ledgers: map[string]*ledger{}}
	if len(config.Stores) == 1 {
		l.onlyStore = config.Stores[DefaultStore]
	}
	known := newLastKnown()
	for name, store := range config.Stores {
		l.ledgers[name] = &ledger{Outage: config.Outage.withDefaults(), store: store, known: known}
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
		l.refusals.forgetRefusals(charges)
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

// isFinal reports whether a refusal will hold. It may not, if the room was
// taken so lately that another request may still give it back.
func (l *Limiter) isFinal(charges []Charge) bool {
	if l.alwaysOneStep() {
		return true
	}
	recent := Micros(2 * l.Timeout.Microseconds()) // the other step, and the give-back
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

// Reset forgets the charges' counts in their stores. If that works, this replica forgets them too.
func (l *Limiter) Reset(deadline time.Time, charges []Charge) error {
	for i := range charges {
		// A write-back must not come after the reset. If it fails, what it had to say is dropped below.
		_ = l.ledgers[charges[i].Limit.Store].writeBackFirst(charges[i:i+1], deadline)
	}
	if err := l.doEach(Reset, deadline, charges); err != nil {
		return err
	}
	for i := range charges {
		l.ledgers[charges[i].Limit.Store].forget(&charges[i])
		l.refusals.forget(&charges[i])
	}
	return nil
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
