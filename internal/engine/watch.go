package engine

import (
	"fmt"
	"strings"
	"sync/atomic"

	"extauthz/internal/scope"
	"extauthz/internal/symptom"
)

// reportEvery is how many checks pass before something that none of them had is reported.
const reportEvery = 100

// watch reports what a policy expects and no request has had: a value for an
// identity, or a client that a trusted proxy names. Once it has seen them all,
// it costs a check one atomic load.
type watch struct {
	policy   *scope.Policy
	symptoms *symptom.Reporter
	// unseen has a bit for each identity. That of the address stands for a forwarded one.
	unseen atomic.Uint64
	checks atomic.Uint64
}

func bitOf(id scope.IdentityID) uint64 { return 1 << id }

func newWatch(policy *scope.Policy, symptoms *symptom.Reporter) *watch {
	w := &watch{policy: policy, symptoms: symptoms}
	unseen := uint64(1)<<len(policy.Identities) - 1
	if !policy.Proxies.Trusted() {
		unseen &^= bitOf(scope.Address)
	}
	w.unseen.Store(unseen)
	return w
}

func (w *watch) observe(req scope.Request, values *scope.Values) {
	unseen := w.unseen.Load()
	if unseen == 0 {
		return
	}
	for i := range w.policy.Identities {
		id := scope.IdentityID(i)
		if unseen&bitOf(id) != 0 && w.isIn(req, values, id) {
			w.unseen.And(^bitOf(id))
		}
	}
	checks := w.checks.Add(1)
	if checks%reportEvery == 0 {
		w.report(w.unseen.Load())
	}
}

func (w *watch) isIn(req scope.Request, values *scope.Values, id scope.IdentityID) bool {
	if id == scope.Address {
		return values.Forwarded
	}
	// The request's own limits may not have needed this identity, so it is read here.
	value, _ := w.policy.Identities[id].Read(req)
	return value.Text != ""
}

func (w *watch) report(unseen uint64) {
	if unseen&bitOf(scope.Address) != 0 {
		w.symptoms.Report(symptom.NoForwardedFor, "")
	}
	var names []string
	for i, identity := range w.policy.Identities {
		id := scope.IdentityID(i)
		if id != scope.Address && unseen&bitOf(id) != 0 {
			names = append(names, fmt.Sprintf("%s (%s)", identity.Name, &identity.Sources[0]))
		}
	}
	if len(names) > 0 {
		w.symptoms.Report(symptom.IdentityNeverSet, strings.Join(names, ", "))
	}
}
