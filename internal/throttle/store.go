package throttle

import (
	"errors"
	"time"
)

// Op is what a store is asked to do.
type Op uint8

// The operations of a store.
const (
	// Take fills in each charge's Result. Unless a charge refuses, it also
	// makes those that fit.
	Take Op = iota + 1
	// Peek fills in each charge's Result, and changes nothing.
	Peek
	// GiveBack undoes each charge that a Take has just made.
	GiveBack
	// Reset forgets each charge's count.
	Reset
)

// Atomicity says which counts a store can decide in one atomic step.
type Atomicity uint8

// The levels of atomicity, the widest first.
const (
	AnyCounts Atomicity = iota
	OneCaller
	OneCount
)

// Store keeps counts. It is safe for concurrent use. Every store passes the
// suite in package storetest.
type Store interface {
	// Do applies op to the charges as one atomic step, at the store's own time.
	// The charges are on different counts, which the store's Atomicity covers.
	//
	// Do returns by the deadline, and keeps no reference to charges. After an
	// error, the step has happened either once or not at all.
	Do(op Op, deadline time.Time, charges []Charge) error
	// Atomicity may become narrower after Do has returned ErrCrossSlot.
	Atomicity() Atomicity
	Close() error
}

// The errors of Do that say nothing against the store's health.
var (
	// ErrCrossSlot means that the counts lie on different shards, as they do
	// while a Cluster slot moves. Nothing was done, and each can be sent alone.
	ErrCrossSlot = errors.New("the counts are on different shards; send each alone")
	// ErrBadRecord means that the record of one of the counts is damaged.
	ErrBadRecord = errors.New("a record cannot be read")
	// ErrUnknownOp means that the caller has a bug.
	ErrUnknownOp = errors.New("the operation is unknown")
)

// Discard is the store that counts nothing. Every count is always empty.
type Discard struct{}

// Do answers as if each count were new.
func (Discard) Do(op Op, _ time.Time, charges []Charge) error {
	_, err := Apply(op, charges, make([]Record, len(charges)), Now())
	return err
}

// Atomicity is AnyCounts.
func (Discard) Atomicity() Atomicity { return AnyCounts }

// Close does nothing.
func (Discard) Close() error { return nil }

// Probe asks a store about a count that nobody uses. That connects it before
// the first check, and shows its health between checks.
func Probe(store Store, deadline time.Time) error {
	limit := &Limit{Algorithm: Window, Rate: Rate{N: 1, Period: Second}, name: "probe"}
	charges := []Charge{{Limit: limit}}
	if store.Atomicity() == AnyCounts {
		// A second caller shows whether the server turns out to have shards.
		charges = append(charges, Charge{Limit: limit, Caller: Digest{1}})
	}
	return store.Do(Peek, deadline, charges)
}
