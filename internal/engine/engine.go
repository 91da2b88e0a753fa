// Package engine decides requests. It holds the current policy, asks package
// scope which limits apply and package throttle whether they have room, and
// tells its observers. Serving, explaining and the admin API all go through it.
package engine

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"extauthz/internal/scope"
	"extauthz/internal/sign"
	"extauthz/internal/throttle"
)

// Observer hears of every decision. It must be quick, and keep no reference to it.
type Observer interface {
	Decided(d *Decision)
}

// Config sets up an Engine.
type Config struct {
	Limiter   *throttle.Limiter
	Shadow    bool            // count as usual, but stop nothing and send no headers
	Overrides scope.Overrides // may be nil
	Signs     *sign.Reporter
	Observers []Observer
}

// Engine is safe for concurrent use.
type Engine struct {
	Config
	current atomic.Pointer[inForce]
}

// inForce is a policy, and what has been seen under it.
type inForce struct {
	policy *scope.Policy
	checks atomic.Uint64 // counted only while some identity has had no value
	unseen atomic.Uint64 // a bit for each such identity

	unforwarded atomic.Uint64 // checks so far, while none has come through a trusted proxy
	forwarded   atomic.Bool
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
	next := &inForce{policy: policy}
	next.unseen.Store(1<<len(policy.Identities) - 1)
	e.current.Store(next)
}

// Check decides req, and writes the answer to d. If the proxy gives up at a
// known time, the stores get at most half of what is left until then.
func (e *Engine) Check(req scope.Request, proxyDeadline time.Time, d *Decision) {
	now, current := time.Now(), e.current.Load()
	current.policy.Resolve(req, e.Overrides, &d.Selection)

	patience := e.Limiter.Timeout
	if !proxyDeadline.IsZero() {
		patience = min(patience, proxyDeadline.Sub(now)/2)
	}
	d.conclude(now, e.Limiter.Take(now, now.Add(patience), d.Claims), e.Shadow)

	for _, s := range d.Signs {
		e.Signs.Report(s.Kind, s.Detail)
	}
	e.watchIdentities(current, d.Facts)
	e.watchProxies(current, d.Forwarded)
	e.tell(d)
}

// Reject writes to an empty d the answer to a request that cannot be judged.
func (e *Engine) Reject(fault scope.Fault, d *Decision) {
	d.Fault = fault
	d.conclude(time.Now(), throttle.Outcome{}, e.Shadow)
	e.tell(d)
}

func (e *Engine) tell(d *Decision) {
	for _, observer := range e.Observers {
		observer.Decided(d)
	}
}

// anonymousChecks is how many checks may pass before an identity that none of
// them had is reported.
const anonymousChecks = 100

func (e *Engine) watchIdentities(current *inForce, facts []scope.Known) {
	unseen := current.unseen.Load()
	if unseen == 0 {
		return
	}
	for i, fact := range facts {
		if bit := uint64(1) << i; fact.Value != "" && unseen&bit != 0 {
			unseen = current.unseen.And(^bit) &^ bit
		}
	}
	if current.checks.Add(1)%anonymousChecks != 0 || unseen == 0 {
		return
	}
	var names []string
	for i, identity := range current.policy.Identities {
		if unseen&(1<<i) != 0 {
			names = append(names, fmt.Sprintf("%s (%s)", identity.Name, &identity.Sources[0]))
		}
	}
	e.Signs.Report(sign.IdentityNeverSet, strings.Join(names, ", "))
}

// watchProxies reports trusted proxies that never name a client.
func (e *Engine) watchProxies(current *inForce, forwarded bool) {
	if !current.policy.Proxies.Trusted() || current.forwarded.Load() {
		return
	}
	if forwarded {
		current.forwarded.Store(true)
	} else if current.unforwarded.Add(1)%anonymousChecks == 0 {
		e.Signs.Report(sign.NoForwardedFor, "")
	}
}
