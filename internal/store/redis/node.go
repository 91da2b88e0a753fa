package redis

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"extauthz/internal/store/batch"
	"extauthz/internal/throttle"
)

const (
	// maxCallsInRun keeps one run of the script from holding up Redis's other clients.
	maxCallsInRun = 64
	// maxAttempts allows one attempt each to learn that the server has shards,
	// to load the script, and to learn the server's clock.
	maxAttempts = 4
)

// node sends batches to one Redis server.
type node struct {
	*Store
	clock serverClock
}

// scriptRun is one run of the script, and the calls that it decides.
type scriptRun struct {
	*goredis.StringCmd
	calls []*batch.Call
}

// NoRetry stops go-redis from sending again what may have run.
func (scriptRun) NoRetry() bool { return true }

// attempt is the result of one round trip.
type attempt struct {
	// again holds the calls that Redis did not run, and that may succeed next time.
	again       []*batch.Call
	lacksScript bool
	answered    bool  // some run showed that the server is well
	failure     error // of some other run
}

// send is the queue's batch.Send. It repeats only what Redis says it did not run.
func (n *node) send(ctx context.Context, calls []*batch.Call) error {
	var last attempt
	for tries := 0; tries < maxAttempts && len(calls) > 0; tries++ {
		deadline, ok := batch.BeginExchange(ctx)
		if !ok {
			for _, call := range calls {
				call.Err = batch.ErrTimeout
			}
			break
		}
		runs := n.pipeline(ctx, calls, deadline, last.lacksScript)
		last.again = nil
		for _, run := range runs {
			n.readRun(run, &last)
		}
		calls = last.again
	}
	if last.answered {
		return nil
	}
	return last.failure
}

func (n *node) readRun(run scriptRun, result *attempt) {
	err := run.Err()
	mayHaveRun := false
	switch {
	case err == nil:
		result.answered = true
		result.again = append(result.again, n.readReply(run)...)
		return
	case goredis.IsTryAgainError(err): // the keys' slot is moving
		result.answered = true
		err = throttle.ErrCrossSlot
	case goredis.HasErrorPrefix(err, "CROSSSLOT"): // a proxy in front of several shards
		n.sharded.Store(true)
		result.answered = true
		err = throttle.ErrCrossSlot
		if len(run.calls) > 1 {
			result.again = append(result.again, run.calls...)
		}
	case goredis.HasErrorPrefix(err, "NOSCRIPT"):
		result.lacksScript = true
		result.again = append(result.again, run.calls...)
	default:
		mayHaveRun = !surelyNotRun(err)
		err = withAdvice(err)
		result.failure = err
	}
	for _, call := range run.calls {
		call.Err = err
		call.MayHaveRun = mayHaveRun
	}
}

// surelyNotRun reports whether Redis itself refused the script, or was never reached.
func surelyNotRun(err error) bool {
	if _, refused := errors.AsType[goredis.Error](err); refused {
		return true
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Op == "dial"
	}
	return errors.Is(err, goredis.ErrPoolTimeout)
}

// readReply hands a run's reply to its calls.
//
// A run has the deadline of its round trip, or of its most urgent call. If the script took it for
// late, readReply returns the calls whose callers still wait. That also happens
// until the server's clock is known.
func (n *node) readReply(run scriptRun) (again []*batch.Call) {
	reply, serverTime := newReplyReader(run.Val())
	now := time.Now()
	n.clock.learn(serverTime, now)
	late := reply.rest == ""
	for _, call := range run.calls {
		if !late {
			call.Err = reply.readCall(call)
			continue
		}
		call.Err = errLate
		if call.Deadline.After(now) {
			again = append(again, call)
		}
	}
	return again
}

// withAdvice adds the fix to the errors that a wrong URL or a wrong ACL causes.
func withAdvice(err error) error {
	_, moved := goredis.IsMovedError(err)
	switch {
	case moved:
		return fmt.Errorf("%w; if the server is part of a Cluster, start the URL with redis+cluster://", err)
	case goredis.HasErrorPrefix(err, "OOM"):
		return fmt.Errorf("%w; Redis is full, so raise its maxmemory, and its container's memory with it", err)
	case goredis.IsPermissionError(err):
		return fmt.Errorf("%w; give the user the access rights in docs/stores.md, with the key pattern of --store-prefix", err)
	case goredis.HasErrorPrefix(err, "unknown command"):
		return fmt.Errorf("%.40s; allow scripts, or if the server is a Sentinel, start the URL with redis+sentinel://", err.Error())
	case goredis.HasErrorPrefix(err, "Error compiling script"):
		return fmt.Errorf("%w; use Redis 7 or later, or Valkey", err)
	}
	return err
}

// pipeline runs the script as often as the calls need, in one round trip.
func (n *node) pipeline(ctx context.Context, calls []*batch.Call, deadline time.Time, sendSource bool) []scriptRun {
	sharded := n.sharded.Load()
	if sharded {
		slices.SortStableFunc(calls, compareKeys)
	}
	var runs []scriptRun
	pipe := n.patientClient.Pipeline()
	for len(calls) > 0 {
		size := runSize(calls, sharded)
		run := n.newRun(ctx, calls[:size], deadline, sendSource)
		_ = pipe.Process(ctx, run) // this only queues the command
		runs = append(runs, run)
		calls = calls[size:]
	}
	_, _ = pipe.Exec(ctx) // each run has its own error
	return runs
}

// runSize returns how many of the first calls can share a run. Over shards,
// they must have the same keys. That keeps a run to one slot, and to what a
// slot can serve while it moves.
func runSize(calls []*batch.Call, sharded bool) int {
	most := min(len(calls), maxCallsInRun)
	if !sharded {
		return most
	}
	size := 1
	for size < most && compareKeys(calls[0], calls[size]) == 0 {
		size++
	}
	return size
}

func compareKeys(a, b *batch.Call) int {
	return slices.CompareFunc(a.Charges, b.Charges, func(a, b throttle.Charge) int {
		if a.Caller != b.Caller {
			return bytes.Compare(a.Caller[:], b.Caller[:])
		}
		return cmp.Compare(a.Limit.Name(), b.Limit.Name())
	})
}

func (n *node) newRun(ctx context.Context, calls []*batch.Call, deadline time.Time, sendSource bool) scriptRun {
	keys := 0
	variant := decideEvenIfFull
	for _, call := range calls {
		keys += len(call.Charges)
		if call.Op.AddsToCounts() {
			variant = decide
		}
		if call.Deadline.Before(deadline) {
			deadline = call.Deadline
		}
	}
	args := make([]any, 0, keys+6) // go-redis takes a command in no other form
	if sendSource {
		args = append(args, "eval", variant.source, keys)
	} else {
		args = append(args, "evalsha", variant.hash, keys)
	}

	packed := make([]byte, 0, len(calls)*callSize+keys*chargeSize)
	key := make([]byte, 0, 128)
	for _, call := range calls {
		for i := range call.Charges {
			key = call.Charges[i].Count().AppendKey(key[:0], n.options.Prefix)
			args = append(args, string(key))
		}
		packed = appendCall(packed, call)
	}
	args = append(args, packed, appendNumber(nil, int64(n.clock.onServer(deadline))))
	if n.options.Clock != nil {
		args = append(args, int64(n.options.Clock()))
	}
	return scriptRun{goredis.NewStringCmd(ctx, args...), calls}
}
