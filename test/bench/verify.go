package main

import (
	"extauthz/test/load"
)

// What a work may expect of its measured calls.
func allAllowed(r load.Result) bool  { return r.Allowed > 0 && r.Refused == 0 }
func allRefused(r load.Result) bool  { return r.Refused > 0 && r.Allowed == 0 }
func someAllowed(r load.Result) bool { return r.Allowed > 0 }

// checkVerdicts holds every server to the work's verdicts, and to describing the limit in each reply.
func (t *turn) checkVerdicts() {
	m := t.measured
	if !t.work.expect(m) {
		t.invalid("unexpected verdicts: %v", m)
	}
	want := m.Calls()
	if len(t.work.headers) == 0 {
		want = 0
	}
	if m.WithHeaders != want {
		t.invalid("%d replies had rate-limit headers, want %d", m.WithHeaders, want)
	}
}

// checkHeaderNames is for the servers that reply as extauthz does.
func (t *turn) checkHeaderNames() {
	for _, name := range t.work.headers {
		if t.measured.Headers[name] == "" {
			t.invalid("no %s among the headers %v", name, t.measured.Headers)
		}
	}
}

// checkRecords shows that Redis was written, and that callers were told apart.
func (t *turn) checkRecords() {
	want := 0
	for i := range t.called {
		if t.called[i].Load() {
			want += t.work.records
		}
	}
	if got := len(t.redis.Keys()); got < want {
		t.invalid("Redis holds %d records, want at least %d", got, want)
	}
}

// someCount returns the key of one count in Redis, or "".
func (t *turn) someCount() string {
	keys := t.redis.Keys()
	if len(keys) == 0 {
		return ""
	}
	return keys[0]
}

// checkCounting shows that a store that cannot be looked into keeps a count.
func (t *turn) checkCounting() {
	remaining := func() string { return t.send(t.inTurn(1, 1)).Headers["x-rate-limit-remaining"] }
	if before, after := remaining(), remaining(); before == after && t.work.period == day { // a short period refills between the two
		t.invalid("a check left the remaining count at %q", before)
	}
}

// checkMetrics shows that extauthz decided every call, and none without its store.
func (t *turn) checkMetrics(addr string) {
	const checks = "extauthz_checks_total"
	page := t.Client(addr).Get("/metrics").Body
	if degraded := t.Metric(page, checks, "verdict=degraded"); degraded > 0 {
		t.invalid("%.0f checks were degraded", degraded)
	}
	if counted := int(t.Metric(page, checks)); counted != t.sent {
		t.invalid("%s is %d after %d calls", checks, counted, t.sent)
	}
}
