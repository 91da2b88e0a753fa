package throttle

import (
	"encoding/base64"
	"math"
)

// CountsVersion is the version of the format of counts: their keys and their
// records. It is in every key, so releases that differ never touch each other's.
const CountsVersion = "1"

// Digest stands for a caller, so that no store holds an identity.
type Digest [16]byte

func (d Digest) String() string { return base64.RawURLEncoding.EncodeToString(d[:]) }

// Count names one caller's history under one limit.
type Count struct {
	Caller Digest
	Name   string
}

// AppendKey appends the count's key in a shared store. The braces put all of a
// caller's counts in one Redis Cluster slot.
func (c Count) AppendKey(key []byte, prefix string) []byte {
	key = append(key, prefix...)
	key = append(key, ":"+CountsVersion+":{"...)
	key = base64.RawURLEncoding.AppendEncode(key, c.Caller[:])
	key = append(key, "}:"...)
	return append(key, c.Name...)
}

// Charge is what one request asks of one count. The store fills in its Result.
type Charge struct {
	Limit  *Limit
	Caller Digest
	Cost   int64
	Result
}

// Count returns the count that the charge is on.
func (c *Charge) Count() Count { return Count{c.Caller, c.Limit.name} }

// Refuses reports whether this charge stops its request.
func (c *Charge) Refuses() bool { return c.Retry != 0 && !c.Limit.Shadow }

// Reportable reports whether the caller may be told how this count stands.
func (c *Charge) Reportable() bool {
	if c.Limit.Shadow {
		return false
	}
	return !c.Unknown || c.Retry != 0
}

func anyRefuses(charges []Charge) bool {
	for i := range charges {
		if charges[i].Refuses() {
			return true
		}
	}
	return false
}

// Never is the wait for a cost that is larger than N.
const Never Micros = math.MaxInt64

// Result is the state of a count. If a charge was made, it is the state after that.
type Result struct {
	// Used is above N if the rate was lowered, or after a write-back.
	Used      int64
	Remaining int64
	// Retry is the wait until the cost fits. It is 0 if it did, and Never if waiting cannot help.
	Retry Micros
	// Next is the wait until Remaining grows.
	Next Micros
	// Reset is the wait until all N are available.
	Reset Micros
	// SinceCharge is the time since the last charge. It is set only if the cost does not fit.
	SinceCharge Micros
	// Stamp lets GiveBack find the charge in the record. It is 0 if none was made.
	Stamp Micros
	// Unknown says that nothing counted this charge, so only Retry has a meaning.
	Unknown bool
	// Shared says that a full store put the charge on a count that newcomers share.
	Shared bool
}
