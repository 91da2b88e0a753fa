// Package engine decides requests. It holds the policy in force. It asks package
// scope which limits apply, asks package throttle whether they have room, and
// tells its observers. Every protocol goes through it, and so does the admin API.
package engine

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/symptom"
	"extauthz/internal/throttle"
)

// Observer is told of every decision. Metrics, traces and `top` are observers.
// It must be quick, and must keep no reference to the decision.
type Observer interface {
	Decided(ctx context.Context, d *Decision)
}

// Config sets up an Engine.
type Config struct {
	Limiter   *throttle.Limiter
	Shadow    bool            // count as usual, but refuse nothing and send no headers
	Overrides scope.Overrides // may be nil
	Symptoms  *symptom.Reporter
	Observers []Observer
}

// Engine is safe for concurrent use.
type Engine struct {
	Config
	current atomic.Pointer[policyInForce]
}

type policyInForce struct {
	policy *scope.Policy
	watch  *watch
}

// New returns an Engine with policy in force.
func New(policy *scope.Policy, config Config) *Engine {
	e := &Engine{Config: config}
	e.SetPolicy(policy)
	return e
}

// Policy returns the policy in force.
func (e *Engine) Policy() *scope.Policy { return e.current.Load().policy }

// SetPolicy puts policy in force. Counts are kept, since the stores name them
// by what they count.
func (e *Engine) SetPolicy(policy *scope.Policy) {
	e.current.Store(&policyInForce{policy: policy, watch: newWatch(policy, e.Symptoms)})
}

// PanicFault is the answer to a request whose check panicked.
var PanicFault = scope.Fault{Status: http.StatusInternalServerError, Detail: "The rate limiter failed on this request."}

// Check decides req, and writes the answer to d. It always gives an answer,
// since an error would let the request through a proxy that fails open.
//
// If ctx has a deadline, the stores get at most half of the time until then.
func (e *Engine) Check(ctx context.Context, req scope.Request, d *Decision) {
	decided := e.Recover(func() { e.decide(ctx, req, d) })
	if !decided {
		e.Reject(ctx, PanicFault, d)
		return
	}
	e.finish(ctx, d)
}

// Reject writes to d the answer to a request that cannot be judged.
func (e *Engine) Reject(ctx context.Context, fault scope.Fault, d *Decision) {
	*d = Decision{At: time.Now()}
	d.Fault = fault
	d.conclude(throttle.Outcome{})
	e.finish(ctx, d)
}

// Recover runs work, and reports whether it ended without a panic. A panic is
// reported as a symptom. A protocol can use this around its own translation.
func (e *Engine) Recover(work func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			e.Symptoms.Report(symptom.Panic, fmt.Sprintf("%v\n%s", cause, debug.Stack()))
		}
	}()
	work()
	return true
}

func (e *Engine) decide(ctx context.Context, req scope.Request, d *Decision) {
	d.At = time.Now()
	current := e.current.Load()
	current.policy.Resolve(req, e.Overrides, &d.Resolution)

	timeout := throttle.MaxWait(e.Limiter.Timeout)
	if proxyDeadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, proxyDeadline.Sub(d.At)/2)
	}
	outcome := e.Limiter.Take(d.At, d.At.Add(timeout), d.Limits.Charges)
	d.conclude(outcome)

	for _, found := range d.Symptoms {
		e.Symptoms.Report(found.Kind, found.Detail)
	}
	current.watch.observe(req, &d.Values)
}

func (e *Engine) finish(ctx context.Context, d *Decision) {
	if e.Shadow {
		d.passInShadow()
	}
	for _, observer := range e.Observers {
		// An observer's panic does not change the decision, whose charges have been made.
		e.Recover(func() { observer.Decided(ctx, d) })
	}
}
