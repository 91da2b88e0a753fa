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
	// WriteBack makes each charge even if it does not fit, since its requests
	// have passed already. Each Result is then that of a Peek at no cost.
	WriteBack
)

// AddsToCounts reports whether op needs room in the store.
func (op Op) AddsToCounts() bool { return op == Take || op == WriteBack }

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
	// error the step has not happened, unless the error is a *DoubtError.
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

// DoubtError is an error of Do after which the step may have happened, once.
type DoubtError struct {
	Cause error
	// Fate returns what is known of the step by now.
	Fate func() Fate
}

func (d *DoubtError) Error() string { return d.Cause.Error() }
func (d *DoubtError) Unwrap() error { return d.Cause }

// Fate is what became of a step whose call failed.
type Fate uint8

// The fates.
const (
	// Pending means that a late reply may still tell.
	Pending Fate = iota
	// NotApplied means that no count has changed, and none will.
	NotApplied
	// MaybeApplied means that a count has changed, or that nobody can tell.
	MaybeApplied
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
