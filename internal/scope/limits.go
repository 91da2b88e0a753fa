package scope

import (
	"slices"

	"extauthz/internal/throttle"
)

// Limits is the third step of a Resolution: the limits that count a request.
type Limits struct {
	// Charges has one charge for each limit that applies.
	Charges []throttle.Charge
	// Evaluations says what became of every rule of the request's scopes, and of its overrides.
	Evaluations []Evaluation
}

// Evaluation is what became of one rule.
type Evaluation struct {
	Rule   *Rule
	Reason Reason
	// Charge is an index into Limits.Charges, or NoCharge.
	Charge int

	values *Values
}

// NoCharge is the Charge of a rule that does not count this request.
const NoCharge = -1

// Reason says where a rule's rate came from, or why the rule has none.
type Reason string

// The places that a rate can come from.
const (
	PlainRate    Reason = "rate"
	PlanRate     Reason = "plans"
	GivenRate    Reason = "rate_from"
	CallerRate   Reason = "callers"
	OverrideRate Reason = "an override"
)

// The reasons for having no rate.
const (
	Overridden    Reason = "an override replaces it"
	Unresolved    Reason = "the given identities do not name its count"
	Exempt        Reason = "exempt"
	Authenticated Reason = "the caller is not anonymous"
	Preflight     Reason = "a CORS preflight is counted in the scope preflight"
	Missing       Reason = "an identity has no value, and if_missing is skip"
	SameCount     Reason = "another limit names the same count"
)

// GivesRate reports whether the reason is a place that a rate came from.
func (r Reason) GivesRate() bool {
	return r == PlainRate || r == PlanRate || r == GivenRate || r == CallerRate || r == OverrideRate
}

func (l *Limits) reset() {
	l.Charges = l.Charges[:0]
	l.Evaluations = l.Evaluations[:0]
}

// ChargeOf returns an evaluation's charge, or nil if its rule does not count the request.
func (l *Limits) ChargeOf(e Evaluation) *throttle.Charge {
	if e.Charge == NoCharge {
		return nil
	}
	return &l.Charges[e.Charge]
}

func (l *Limits) hasReason(reason Reason) bool {
	return slices.ContainsFunc(l.Evaluations, func(e Evaluation) bool { return e.Reason == reason })
}

// unlimitedOnPurpose reports whether the policy's author meant a request with no charge to have none.
func (l *Limits) unlimitedOnPurpose() bool {
	return slices.ContainsFunc(l.Evaluations, func(e Evaluation) bool {
		return e.Reason != Authenticated && e.Reason != Missing
	})
}

// addCharges adds the charges of other that are on further counts.
func (l *Limits) addCharges(other *Limits) {
	for _, evaluation := range other.Evaluations {
		charge := other.ChargeOf(evaluation)
		if charge == nil || indexOfCount(l.Charges, charge.Count()) >= 0 {
			continue
		}
		evaluation.Charge = len(l.Charges)
		l.Evaluations = append(l.Evaluations, evaluation)
		l.Charges = append(l.Charges, *charge)
	}
}

func indexOfCount(charges []throttle.Charge, count throttle.Count) int {
	for i := range charges {
		if charges[i].Count() == count {
			return i
		}
	}
	return -1
}

// Everyone is the CallerName of a count that all callers share.
const Everyone = "everyone"

// CallerName names the rule's count for people, as in "org=acme user=alice".
func (e Evaluation) CallerName() string {
	if len(e.Rule.By) == 0 {
		return Everyone
	}
	return e.ShownCaller().String()
}

// ShownCaller is CallerName as a Caller, for a rule that is not by all. If the
// rule goes by several identities, the further ones are in the first one's value.
func (e Evaluation) ShownCaller() Caller {
	show := func(id IdentityID) Caller {
		return e.values.policy.Shown(e.values.caller(e.values.orAddress(id)))
	}
	shown := show(e.Rule.By[0])
	for _, id := range e.Rule.By[1:] {
		shown.Value += " " + show(id).String()
	}
	return shown
}

// digestFor returns what stands for the caller in the rule's count.
func (v *Values) digestFor(rule *Rule) throttle.Digest {
	if len(rule.By) == 0 {
		// The scope goes in so that shared counts spread over a Cluster.
		return Digest(Caller{Identity: ByAll, Value: rule.Template.Scope})
	}
	callers := make([]Caller, 0, 4)
	for _, id := range rule.By {
		callers = append(callers, v.caller(v.orAddress(id)))
	}
	return Digest(callers...)
}
