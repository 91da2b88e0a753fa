package redis

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"extauthz/internal/store/batch"
	"extauthz/internal/throttle"
)

// The script takes one packed argument and returns one packed string. That
// costs both sides far less than a Redis value for each number. Numbers are
// little-endian doubles, unless a size in bytes is given.
//
//	argument 1:  for each call:      op (1), number of charges (2)
//	               for each charge:  algorithm (1), shadow (1), N, period, cost, stamp
//	argument 2:  the deadline
//	argument 3:  optional, as text: the time to use in place of Redis's own
//	reply:       for each charge, a status (1) and what goes with it; then the server's time
//
// A call that fails has one status for all its charges. After the deadline,
// the reply has only the server's time.
const (
	callSize   = 3
	chargeSize = 34
	numberSize = 8
)

// The statuses, and what goes with each.
const (
	statusDone      = iota // nothing
	statusFits             // Used, Next, Reset, Stamp
	statusNoRoom           // Used, Next, Reset, Retry, SinceCharge
	statusBadRecord        // the index of its charge (2), a length (1), and a text
	statusUnknownOp        // nothing
)

var (
	// errLate means that the script ran after its deadline, and did nothing.
	errLate     = errors.New("the store reached the check after its deadline")
	errCutShort = errors.New("the script's reply is cut short")
)

func appendNumber(packed []byte, number int64) []byte {
	return binary.LittleEndian.AppendUint64(packed, math.Float64bits(float64(number)))
}

func appendCall(packed []byte, call *batch.Call) []byte {
	packed = append(packed, byte(call.Op))
	packed = binary.LittleEndian.AppendUint16(packed, uint16(len(call.Charges)))
	for i := range call.Charges {
		c := &call.Charges[i]
		var shadow byte
		if c.Limit.Shadow {
			shadow = 1
		}
		packed = append(packed, byte(c.Limit.Algorithm), shadow)
		packed = appendNumber(packed, c.Limit.N)
		packed = appendNumber(packed, int64(c.Limit.Period.Length()))
		packed = appendNumber(packed, c.Cost)
		packed = appendNumber(packed, int64(c.Stamp))
	}
	return packed
}

// replyReader reads the script's reply. Past the end it yields zeros, and sets cutShort.
type replyReader struct {
	rest     string
	cutShort bool
}

func (r *replyReader) bytes(n int) string {
	if len(r.rest) < n {
		r.cutShort = true
		return string(make([]byte, n))
	}
	head := r.rest[:n]
	r.rest = r.rest[n:]
	return head
}

func (r *replyReader) byte() byte { return r.bytes(1)[0] }

func (r *replyReader) number() throttle.Micros {
	bits := binary.LittleEndian.Uint64([]byte(r.bytes(numberSize)))
	return throttle.Micros(math.Float64frombits(bits))
}

// newReplyReader also returns the server's time, which ends the reply.
func newReplyReader(reply string) (replyReader, throttle.Micros) {
	end := max(len(reply)-numberSize, 0)
	time := replyReader{rest: reply[end:]}
	return replyReader{rest: reply[:end]}, time.number()
}

// readCall fills in the call's results, or returns why it failed.
func (r *replyReader) readCall(call *batch.Call) error {
	for i := range call.Charges {
		switch status := r.byte(); status {
		case statusDone:
		case statusFits, statusNoRoom:
			call.Charges[i].Result = r.result(status, call.Charges[i].Limit.N)
		case statusBadRecord:
			index := int(binary.LittleEndian.Uint16([]byte(r.bytes(2))))
			damaged := call.Charges[min(index, len(call.Charges)-1)]
			cause := r.bytes(int(r.byte()))
			return fmt.Errorf("%w, in scope %s: %s", throttle.ErrBadRecord, damaged.Limit.Scope, cause)
		default:
			return throttle.ErrUnknownOp
		}
	}
	if r.cutShort {
		call.MayHaveRun = true
		return errCutShort
	}
	return nil
}

func (r *replyReader) result(status byte, n int64) throttle.Result {
	var result throttle.Result
	result.Used = int64(r.number())
	result.Remaining = max(n-result.Used, 0)
	result.Next = r.number()
	result.Reset = r.number()
	if status == statusFits {
		result.Stamp = r.number()
		return result
	}
	result.Retry = r.number()
	result.SinceCharge = r.number()
	if result.Retry < 0 {
		result.Retry = throttle.Never
	}
	return result
}
