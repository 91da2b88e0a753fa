package storetest

import (
	"cmp"
	"testing"
	"time"

	"extauthz/internal/throttle"
)

// A timeline is one caller under one limit.
type timeline struct {
	name      string
	algorithm throttle.Algorithm
	rate      string
	steps     []step
}

// A step is a moment, an operation, and the answer that is wanted, in seconds rounded up.
type step struct {
	at    time.Duration
	op    throttle.Op // default Take
	rate  string      // from this step on
	cost  int64       // default 1
	times int         // default 1; the last is checked

	left, retry, reset int64
}

const (
	sec   = time.Second
	day   = 24 * time.Hour
	free  = -1 // as a cost: 0
	never = -1 // as a retry

	window, allowance, calendar = throttle.Window, throttle.Allowance, throttle.Calendar
	peek, giveBack, reset       = throttle.Peek, throttle.GiveBack, throttle.Reset
)

var timelines = []timeline{
	{"a burst across a minute's edge", window, "10/min", []step{
		{at: 59 * sec, times: 10, left: 0, reset: 60},
		{at: 61 * sec, times: 10, retry: 58, reset: 58},
	}},
	{"an entry exactly one period old has expired", window, "3/90s", []step{
		{times: 3, left: 0, reset: 90},
		{at: 89 * sec, retry: 1, reset: 1},
		{at: 90*sec - time.Microsecond, retry: 1, reset: 1},
		{at: 90 * sec, left: 2, reset: 90},
	}},
	{"retrying does not lock a caller out", window, "2/120s", []step{
		{left: 1, reset: 120},
		{at: 59 * sec, reset: 120},
		{at: 118 * sec, retry: 2, reset: 61},
		{at: 177 * sec, reset: 120},
		{at: 236 * sec, reset: 120},
		{at: 295 * sec, retry: 2, reset: 61},
	}},
	{"waiting out the retry time is enough", window, "2/min", []step{
		{left: 1, reset: 60}, {at: 10 * sec, reset: 60}, {at: 20 * sec, retry: 40, reset: 50}, {at: 60 * sec, reset: 60},
	}},
	{"costs", window, "100/min", []step{
		{cost: 60, left: 40, reset: 60},
		{at: sec, cost: 60, left: 40, retry: 59, reset: 59},
		{at: 2 * sec, cost: 40, reset: 60},
		{at: 3 * sec, cost: 61, retry: 59, reset: 59},
		{at: 3 * sec, cost: 101, retry: never, reset: 59},
		{at: 3 * sec, cost: free, reset: 59},
	}},
	{"history survives a change of N", window, "5/min", []step{
		{left: 4, reset: 60},
		{at: 10 * sec, left: 3, reset: 60},
		{at: 20 * sec, left: 2, reset: 60},
		{at: 30 * sec, rate: "2/min", retry: 40, reset: 50},
		{at: 30 * sec, rate: "4/min", reset: 60},
	}},
	{"a large N rounds times up", window, "1_000_000_000_000/10000s", []step{
		{at: sec / 2, cost: throttle.MaxN - 1, left: 1, reset: 10001},
		{at: 10000*sec + sec/2, cost: 2, left: 1, retry: 1, reset: 1},
		{at: 10001 * sec, cost: throttle.MaxN, reset: 10000},
	}},
	{"a clock set back adds no room, unless by far", window, "2/min", []step{
		{at: time.Hour, left: 1, reset: 60},
		{at: time.Hour - 10*sec, reset: 70},
		{at: time.Hour - 10*sec, retry: 70, reset: 70},
		{left: 1, reset: 60},
	}},
	{"polling does not starve an allowance", allowance, "2/120s", []step{
		{times: 2, reset: 120},
		{at: 59 * sec, retry: 1, reset: 61},
		{at: 118 * sec, reset: 62},
		{at: 177 * sec, reset: 63},
		{at: 236 * sec, reset: 64},
	}},
	{"an allowance keeps fractions", allowance, "100/600s", []step{
		{cost: 100, reset: 600},
		{at: 5 * sec, retry: 1, reset: 595},
		{at: 11 * sec, reset: 595},
		{at: 12 * sec, reset: 600},
	}},
	{"a lowered allowance waits one period at most", allowance, "1_000_000/min", []step{
		{cost: 1_000_000, reset: 60},
		{at: sec, rate: "10/min", retry: 59, reset: 59},
		{at: 60 * sec, left: 9, reset: 6},
	}},
	{"a month follows the calendar", calendar, "3/month", []step{
		{times: 3, reset: 31 * 86400},
		{at: 31*day - time.Minute, retry: 60, reset: 60},
		{at: 31 * day, left: 2, reset: 28 * 86400},
		{at: (3*365 + 31) * day, left: 2, reset: 29 * 86400},
	}},
	{"a week starts on Monday", calendar, "1/week", []step{
		{reset: 2 * 86400}, {at: 2*day - sec, retry: 1, reset: 1}, {at: 2 * day, reset: 7 * 86400},
	}},
	upkeep(window, 60, 60), upkeep(allowance, 24, 36), upkeep(calendar, 60, 60),
}

func upkeep(algorithm throttle.Algorithm, resetAfterTwo, resetAfterThree int64) timeline {
	return timeline{"peek, give back and reset on " + algorithm.String(), algorithm, "5/min", []step{
		{op: peek, left: 5},
		{times: 3, left: 2, reset: resetAfterThree},
		{op: giveBack},
		{op: peek, times: 10, left: 3, reset: resetAfterTwo},
		{op: reset},
		{op: peek, left: 5},
	}}
}

func (s Subject) play(t *testing.T, line timeline) {
	charge, rate := throttle.Charge{Caller: NewCaller()}, line.rate
	for i, step := range line.steps {
		s.Clock.Set(step.at)
		rate = cmp.Or(step.rate, rate)
		charge.Limit, charge.Cost = Limit(throttle.Limit{Algorithm: line.algorithm}, rate), max(cmp.Or(step.cost, 1), 0)
		for range cmp.Or(step.times, 1) {
			charge = Do(t, s.Store, cmp.Or(step.op, throttle.Take), charge)[0]
		}
		if step.op == giveBack || step.op == reset {
			continue
		}
		retry := int64(never)
		if charge.Retry != throttle.Never {
			retry = charge.Retry.Seconds()
		}
		if charge.Remaining != step.left || retry != step.retry || charge.Reset.Seconds() != step.reset {
			t.Fatalf("step %d, at %v: left %d, retry %d, reset %d; want %d, %d, %d",
				i, step.at, charge.Remaining, retry, charge.Reset.Seconds(), step.left, step.retry, step.reset)
		}
	}
}
