// Package storetest is the suite that every throttle.Store passes.
package storetest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"extauthz/internal/store/batch"
	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

// Start is a Saturday, 1 January 2101, 00:00 UTC. It lies ahead so that no
// server expires a record by its real clock.
var Start = throttle.Micros(time.Date(2101, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())

// Clock is a clock that a test sets. Its zero value reads Start.
type Clock struct{ offset atomic.Int64 }

// Now reads the clock.
func (c *Clock) Now() throttle.Micros { return Start + throttle.Micros(c.offset.Load()) }

// Set puts the clock at so long after Start.
func (c *Clock) Set(after time.Duration) { c.offset.Store(after.Microseconds()) }

// Subject is a store under test, which takes its time from Clock.
type Subject struct {
	Store throttle.Store
	Clock *Clock
	// Forgets is set for a store that drops expired records as it goes, and so
	// need not find them again when the clock is set back.
	Forgets bool
	// Charged, if set, may check more of a count that has just been charged.
	Charged func(t *testing.T, charge *throttle.Charge)
}

// Run holds a store to the contract.
func Run(t *testing.T, s Subject) {
	t.Helper()
	for _, line := range timelines {
		t.Run(line.name, func(t *testing.T) { s.play(t, line) })
	}
	t.Run("all or nothing", s.allOrNothing)
	t.Run("parallel takes", s.parallelTakes)
	t.Run("agrees with Apply", s.agreesWithApply)
	t.Run("giving back", s.givingBack)
	t.Run("giving back what has drained", s.givingBackWhatHasDrained)
	t.Run("writing back", s.writingBack)
	t.Run("heartbeats", s.heartbeats)
	t.Run("an unknown operation", s.unknownOperation)
	t.Run("round moments", s.roundMoments)
}

// Deadline is long, as it only has to catch a hang.
func Deadline() time.Time { return time.Now().Add(time.Minute) }

// Options returns the options for a remote store whose health nobody watches.
func Options() batch.Options {
	return batch.Options{Prefix: "extauthz", Timeout: time.Minute, Monitor: unwatched{}, Symptoms: symptom.NewReporter(zap.NewNop())}
}

type unwatched struct{}

func (unwatched) RoundTrip(int, time.Duration, error) {}
func (unwatched) CallFailed(error)                    {}
func (unwatched) NodeChanged(string, error)           {}

// Limit returns template at a rate such as "2/min". It panics on a wrong one.
func Limit(template throttle.Limit, rate string) *throttle.Limit {
	parsed, err := throttle.ParseRate(rate)
	if err != nil {
		panic(err)
	}
	limit, err := template.WithRate(parsed)
	if err != nil {
		panic(err)
	}
	return limit
}

var callers atomic.Int64

// NewCaller returns a caller with no history.
func NewCaller() throttle.Digest {
	sum := sha256.Sum256(fmt.Append(nil, callers.Add(1)))
	return throttle.Digest(sum[:])
}

// Do applies op to the charges, fails the test on an error, and returns them.
func Do(t *testing.T, store throttle.Store, op throttle.Op, charges ...throttle.Charge) []throttle.Charge {
	t.Helper()
	if err := store.Do(op, Deadline(), charges); err != nil {
		t.Fatalf("operation %d: %v", op, err)
	}
	return charges
}

func (s Subject) unknownOperation(t *testing.T) {
	charge := throttle.Charge{Limit: Limit(throttle.Limit{}, "5/min"), Caller: NewCaller(), Cost: 1}
	if err := s.Store.Do(99, Deadline(), []throttle.Charge{charge}); !errors.Is(err, throttle.ErrUnknownOp) {
		t.Errorf("got %v, want %v", err, throttle.ErrUnknownOp)
	}
}
