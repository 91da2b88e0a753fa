package main

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"extauthz/test/rig"
)

// steadily warms the server up, then measures it for the length of a turn.
func steadily(t *turn) {
	plan := t.plan()
	plan.For = warmUp
	t.send(plan)
	plan.For = time.Duration(*seconds * float64(time.Second))
	t.measure(plan)
}

// sendAll measures the work's count of calls, however long they take.
func sendAll(t *turn) {
	t.measure(t.plan())
}

// burstAcrossEdge sends the limit twice within a second, so a rolling window passes it once.
// A fixed window restarts between the bursts, whether it follows the clock or the first request.
func burstAcrossEdge(t *turn) {
	opener, burst := t.plan(), t.plan()
	opener.Count, burst.Count = 1, t.work.limit

	start := time.Now().Truncate(time.Second).Add(time.Second)
	sleepUntil := func(offset time.Duration) { time.Sleep(time.Until(start.Add(offset))) }
	sleepUntil(10 * time.Millisecond)
	t.send(opener)
	opened := time.Since(start)
	sleepUntil(700 * time.Millisecond)
	t.measure(burst)
	firstEnded := time.Since(start)
	sleepUntil(1200 * time.Millisecond)
	t.measure(burst)
	if opened > 200*time.Millisecond || firstEnded > time.Second || time.Since(start) > 1700*time.Millisecond {
		t.invalid("the machine was too busy to time the bursts")
	}
}

// useUpLimits leaves every caller without room.
func useUpLimits(t *turn) {
	t.send(t.inTurn(t.work.callers, t.work.limit))
}

// buildList has one caller make so many checks, and returns its key. They go one at
// a time, because checks that reach Redis together share an entry.
func buildList(t *turn, entries int) (key string) {
	plan := t.inTurn(1, entries)
	plan.Conns, plan.InFlight = 1, 1
	t.measure(plan)
	ctx := context.Background()
	key = t.someCount()
	if got := t.redis.Client.LLen(ctx, key).Val(); int(got) < entries {
		t.invalid("the list has %d entries, want %d", got, entries)
	}
	return key
}

// fillLists gives every caller a list of so many entries. Millions of checks would take
// minutes, so the server builds one list and Redis copies it.
func fillLists(t *turn, entries int) {
	original := buildList(t, entries)
	t.send(t.inTurn(t.work.callers, 1))
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	defer cancel()
	_, err := t.redis.Client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, key := range t.redis.Keys() {
			if key != original {
				pipe.Copy(ctx, original, key, 0, true)
			}
		}
		return nil
	})
	t.Must(err)
}
