package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"extauthz/test/load"
	"extauthz/test/rig"
)

// A turn is one entry's run, on a new server and a new Redis: it inherits no
// records, caches or heap, and no idle contestant takes CPU from it.
type turn struct {
	*rig.Rig
	work *work
	rate float64 // of an open loop

	// Set by the server's start.
	process               *rig.Process
	addr                  string
	tls                   *tls.Config // nil for plain text
	adminAddr, policyPath string
	call                  load.Call
	redis                 *rig.Redis // nil for a server that has none
	checks                []func()   // verify the turn once it is over

	called   []atomic.Bool // by caller
	sent     int           // calls, measured or not
	measured load.Result
	sample   sample
	problems []string
}

// A sample is what one turn measured.
type sample struct {
	calls, allowed, perSecond float64
	p50, p99, elapsed         time.Duration
	serverCPU, redisCPU       time.Duration
	resident                  float64 // the server's peak, in bytes
	recordBytes               float64 // of one record in Redis
	commands                  []time.Duration
}

// takeTurn runs an entry. Its sample counts only if there are no problems.
func takeTurn(r *rig.Rig, e entry, rate float64) (_ sample, problems []string) {
	life := &lifetime{T: r.T}
	r.Cleanup(life.end) // in case the program is stopped first
	defer life.end()

	t := &turn{Rig: rig.New(life), work: e.work, rate: rate, called: make([]atomic.Bool, e.work.callers)}
	e.server.start(t)
	e.work.prepare(t)
	t.measured, t.sample = load.Result{}, sample{} // preparing is no part of the figures
	e.work.drive(t)
	if len(t.problems) > 0 {
		return sample{}, t.problems // the server may be gone
	}
	t.completeSample()
	t.checkVerdicts()
	for _, check := range t.checks {
		check()
	}
	return t.sample, t.problems
}

func (t *turn) invalid(format string, args ...any) {
	t.problems = append(t.problems, fmt.Sprintf(format, args...))
}

// plan is the work's load.
func (t *turn) plan() load.Plan {
	w := t.work
	return load.Plan{
		Addr: t.addr, TLS: t.tls, Call: t.call, Callers: w.pick(w.callers),
		Conns: w.conns, InFlight: w.inFlight, Rate: t.rate, Count: w.count, For: rig.Patience,
	}
}

// inTurn is a load in which so many callers make so many calls each.
func (t *turn) inTurn(callers, calls int) load.Plan {
	plan := t.plan()
	plan.Callers, plan.Count, plan.Rate = load.InTurn(callers), callers*calls, 0
	return plan
}

// send runs a load without measuring it.
func (t *turn) send(plan load.Plan) load.Result {
	pick := plan.Callers
	plan.Callers = func(n int) int {
		caller := pick(n)
		t.called[caller].Store(true)
		return caller
	}
	result, err := load.Run(context.Background(), plan)
	if err != nil {
		t.invalid("%v", err)
	} else if result.Failed+result.Rejected > 0 {
		t.invalid("calls went wrong: %v", result)
	}
	t.sent += result.Calls()
	return result
}

// measure runs a load, and adds it to the turn's figures.
func (t *turn) measure(plan load.Plan) {
	server, redis := t.cpu()
	t.measured.Add(t.send(plan))
	serverAfter, redisAfter := t.cpu()
	t.sample.serverCPU += serverAfter - server
	t.sample.redisCPU += redisAfter - redis
}

func (t *turn) cpu() (server, redis time.Duration) {
	used := func(p *rig.Process) time.Duration {
		stat, err := t.proc(p).Stat()
		t.Must(err)
		return time.Duration(stat.CPUTime() * float64(time.Second))
	}
	if t.redis != nil {
		redis = used(t.redis.Process)
	}
	return used(t.process), redis
}

func (t *turn) proc(p *rig.Process) procfs.Proc {
	proc, err := procfs.NewProc(p.PID())
	t.Must(err)
	return proc
}

func (t *turn) completeSample() {
	s, m := &t.sample, t.measured
	s.calls, s.allowed, s.perSecond = float64(m.Calls()), float64(m.Allowed), m.PerSecond()
	s.p50, s.p99, s.elapsed = m.Percentile(50), m.Percentile(99), m.Elapsed

	status, err := t.proc(t.process).NewStatus()
	t.Must(err)
	s.resident = float64(status.VmHWM)

	if t.redis != nil {
		// An empty Redis reads as 0 bytes, and checkRecords reports it.
		ctx, client := context.Background(), t.redis.Client
		const everyEntry = 0
		s.recordBytes = float64(client.MemoryUsage(ctx, t.someCount(), everyEntry).Val())
	}
}

// A lifetime lets a Rig end before the program does.
type lifetime struct {
	rig.T
	mu       sync.Mutex
	cleanups []func()
}

func (l *lifetime) Cleanup(cleanup func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, cleanup)
}

func (l *lifetime) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	l.cleanups = nil
}
