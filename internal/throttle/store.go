package throttle

import (
	"errors"
	"time"
)

// Op is what a store is asked to do. Its values are shared with the Redis script.
type Op uint8

// The operations of a store.
const (
	// Take fills in each claim's Result. Unless a claim refuses, it also
	// charges those that fit.
	Take Op = iota + 1
	// Peek fills in each claim's Result, and changes nothing.
	Peek
	// GiveBack undoes the charge that each claim's Receipt names.
	GiveBack
	// Reset forgets each claim's count.
	Reset
)

// Reach says which counts a store can decide in one atomic step.
type Reach uint8

// The reaches, widest first.
const (
	AnyCounts Reach = iota
	OneCaller
	OneCount
)

// Store keeps counts. It is safe for concurrent use, and passes the suite in
// package storetest.
type Store interface {
	// Do applies op to the claims as one atomic step, at the store's own time.
	// The claims are on different counts, all within the store's Reach.
	//
	// Do returns by the deadline, and keeps no reference to claims. After an
	// error the step has happened once or not at all.
	Do(op Op, deadline time.Time, claims []Claim) error
	// Reach may narrow, once Do has returned ErrApart.
	Reach() Reach
	Close() error
}

// ErrApart is Do's answer when the counts, though within the store's Reach,
// are apart for the moment. Nothing was done, and each can be asked alone.
var ErrApart = errors.New("the counts cannot be decided together just now")

// ErrBadRecord marks the failure of a call whose record cannot be read. The store itself is well.
var ErrBadRecord = errors.New("a record cannot be read")

// Discard is the store that counts nothing: every count is always empty.
type Discard struct{}

// Do answers as if each count were new.
func (Discard) Do(op Op, _ time.Time, claims []Claim) error {
	Apply(op, claims, make([]Record, len(claims)), Now())
	return nil
}

// Reach is AnyCounts.
func (Discard) Reach() Reach { return AnyCounts }

// Close does nothing.
func (Discard) Close() error { return nil }
