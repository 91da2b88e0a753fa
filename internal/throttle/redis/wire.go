package redis

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"extauthz/internal/throttle"
	"extauthz/internal/throttle/batch"
)

// The script takes one packed argument and returns one packed string, which
// costs both sides far less than a Redis value for each number. Numbers are
// big-endian doubles unless a size is given.
//
//	argument: for each call:  op (1), claims (2), deadline
//	            for each claim: algorithm (1), shadow (1), N, period, cost, receipt
//	reply:    now; for each call: status (1), and then
//	            done:   for each claim of a Take or Peek: the six numbers of a Result
//	            failed: length (1), text
const (
	statusDone = iota
	statusLate
	statusFailed

	callSize, claimSize = 11, 34 // in the argument
)

// errLate means that the script met a call after its deadline, and skipped it.
var errLate = errors.New("the store reached the check after its deadline")

func appendNumbers(b []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		b = binary.BigEndian.AppendUint64(b, math.Float64bits(float64(n)))
	}
	return b
}

func appendCall(b []byte, call *batch.Call, deadline throttle.Micros) []byte {
	b = binary.BigEndian.AppendUint16(append(b, byte(call.Op)), uint16(len(call.Claims)))
	b = appendNumbers(b, int64(deadline))
	for i := range call.Claims {
		c := &call.Claims[i]
		var shadow byte
		if c.Limit.Shadow {
			shadow = 1
		}
		b = append(b, byte(c.Limit.Algorithm), shadow)
		b = appendNumbers(b, c.Limit.N, int64(c.Limit.Period.Length()), c.Cost, int64(c.Receipt))
	}
	return b
}

// reply reads the script's answer. Past its end it yields zeros, and sets short.
type reply struct {
	rest  string
	short bool
}

func (r *reply) next(n int) string {
	if len(r.rest) < n {
		r.short = true
		return string(make([]byte, n))
	}
	head := r.rest[:n]
	r.rest = r.rest[n:]
	return head
}

func (r *reply) number() throttle.Micros {
	return throttle.Micros(math.Float64frombits(binary.BigEndian.Uint64([]byte(r.next(8)))))
}

// readCall fills in the call's results, and returns its failure.
func (r *reply) readCall(call *batch.Call) error {
	switch r.next(1)[0] {
	case statusLate:
		return errLate
	case statusFailed:
		cause := r.next(int(r.next(1)[0]))
		return fmt.Errorf("%w, in scope %s: %s", throttle.ErrBadRecord, call.Claims[0].Limit.Scope, cause)
	}
	if call.Op != throttle.Take && call.Op != throttle.Peek {
		return nil
	}
	for i := range call.Claims {
		c := &call.Claims[i]
		c.Result = throttle.Result{
			Remaining: int64(r.number()), Retry: r.number(), Next: r.number(),
			Reset: r.number(), Idle: r.number(), Receipt: r.number(),
		}
		if c.Retry < 0 {
			c.Retry = throttle.Never
		}
	}
	return nil
}
