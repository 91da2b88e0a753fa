package redis

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"extauthz/internal/throttle"
	"extauthz/internal/throttle/batch"
)

const (
	// maxCallsInScript keeps one run from holding up Redis's other clients.
	maxCallsInScript = 64
	// maxAttempts allows one each to learn that the server shards, to load the
	// script, and to learn the clock.
	maxAttempts = 4
	// clockTrustedFor is short enough for two clocks not to drift apart.
	clockTrustedFor = time.Minute
)

// node sends batches to one Redis server. Only its lane's goroutine uses it.
type node struct {
	*Store
	// The server's clock read storeTime no later than localTime here. Deadlines
	// worked out from the pair err early, and lie in 1970 before the first reply.
	storeTime throttle.Micros
	localTime time.Time

	key []byte // scratch
}

// scriptRun is one run of the script, and the calls that it decides.
type scriptRun struct {
	*goredis.StringCmd
	calls []*batch.Call
}

// NoRetry stops go-redis from sending again what may have run.
func (scriptRun) NoRetry() bool { return true }

// send is the lane's batch.Send. It repeats only what Redis says it did not
// run: a script that it lacks, and calls that it judged late while their
// callers still wait, which is how its clock is learnt.
func (n *node) send(ctx context.Context, calls []*batch.Call) error {
	if time.Since(n.localTime) > clockTrustedFor {
		n.storeTime, n.localTime = 0, time.Now()
	}
	command, body := "evalsha", n.script.Hash()
	served := false
	var failure error
	for attempt := 0; attempt < maxAttempts && len(calls) > 0; attempt++ {
		runs := n.pipeline(ctx, command, body, calls)
		calls = nil
		for _, run := range runs {
			err := run.Err()
			switch {
			case err == nil:
				served, calls = true, append(calls, n.read(run)...)
				continue
			case goredis.IsTryAgainError(err): // the keys' slot is on the move
				served, err = true, throttle.ErrApart
			case goredis.HasErrorPrefix(err, "CROSSSLOT"): // a proxy in front of several shards
				n.sharded.Store(true)
				served, err = true, throttle.ErrApart
				if len(run.calls) > 1 {
					calls = append(calls, run.calls...)
				}
			case goredis.HasErrorPrefix(err, "NOSCRIPT"):
				command, body, calls = "eval", n.source, append(calls, run.calls...)
			default:
				err = withAdvice(err)
				failure = err
			}
			for _, call := range run.calls {
				call.Err = err
			}
		}
	}
	if served {
		return nil
	}
	return failure
}

// withAdvice adds the fix to the errors of a URL that names another kind of server.
func withAdvice(err error) error {
	_, moved := goredis.IsMovedError(err)
	switch {
	case moved:
		return fmt.Errorf("%w; if the server is part of a Cluster, start the URL with redis+cluster://", err)
	case goredis.HasErrorPrefix(err, "unknown command"):
		return fmt.Errorf("%.40s; allow scripts, or if the server is a Sentinel, start the URL with redis+sentinel://", err.Error())
	case goredis.HasErrorPrefix(err, "Error compiling script"):
		return fmt.Errorf("%w; use Redis 7 or later, or Valkey", err)
	}
	return err
}

// pipeline runs the script as often as the calls need, in one round trip.
func (n *node) pipeline(ctx context.Context, command, body string, calls []*batch.Call) []scriptRun {
	sharded := n.sharded.Load()
	if sharded {
		slices.SortStableFunc(calls, compareCounts)
	}
	var runs []scriptRun
	pipe := n.client.Pipeline()
	for len(calls) > 0 {
		// Over shards, calls share a run only if they have the same keys: that
		// keeps to one slot, and to what a slot on the move can serve.
		size := 1
		for size < min(len(calls), maxCallsInScript) && (!sharded || compareCounts(calls[0], calls[size]) == 0) {
			size++
		}
		run := n.newRun(ctx, command, body, calls[:size])
		_ = pipe.Process(ctx, run) // only queues
		runs, calls = append(runs, run), calls[size:]
	}
	_, _ = pipe.Exec(ctx) // each run has its own error
	return runs
}

func compareCounts(a, b *batch.Call) int {
	return slices.CompareFunc(a.Claims, b.Claims, func(a, b throttle.Claim) int {
		if a.Caller != b.Caller {
			return bytes.Compare(a.Caller[:], b.Caller[:])
		}
		return cmp.Compare(a.Limit.Name(), b.Limit.Name())
	})
}

func (n *node) newRun(ctx context.Context, command, body string, calls []*batch.Call) scriptRun {
	keys := 0
	for _, call := range calls {
		keys += len(call.Claims)
	}
	args := append(make([]any, 0, keys+4), command, body, keys)
	packed := make([]byte, 0, len(calls)*callSize+keys*claimSize)
	for _, call := range calls {
		for i := range call.Claims {
			n.key = call.Claims[i].Count().AppendKey(n.key[:0], n.prefix)
			args = append(args, string(n.key))
		}
		packed = appendCall(packed, call, n.storeTime+throttle.Micros(call.Deadline.Sub(n.localTime).Microseconds()))
	}
	return scriptRun{goredis.NewStringCmd(ctx, append(args, packed)...), calls}
}

// read hands a run's reply to its calls, and returns those to send again.
func (n *node) read(run scriptRun) (again []*batch.Call) {
	r := reply{rest: run.Val()}
	n.storeTime, n.localTime = r.number(), time.Now()
	for _, call := range run.calls {
		call.Err = r.readCall(call)
		switch {
		case r.short:
			call.Err = errors.New("the script's reply is cut short")
		case errors.Is(call.Err, errLate):
			if call.Deadline.After(n.localTime) {
				again = append(again, call)
			}
		}
	}
	return again
}
