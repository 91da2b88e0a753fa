package scope_test

import (
	"slices"
	"testing"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

type table []scope.Override

func (t table) Of(caller scope.Caller) []scope.Override {
	return slices.DeleteFunc(slices.Clone(t), func(o scope.Override) bool { return o.Caller != caller })
}

func (t table) HasIdentity(name string) bool {
	return slices.ContainsFunc(t, func(o scope.Override) bool { return o.Caller.Identity == name })
}

func override(identity, value, scopeName, rateText string) scope.Override {
	rate, _ := throttle.ParseRate(rateText)
	return scope.Override{Caller: scope.Caller{Identity: identity, Value: value}, Scope: scopeName, Rate: rate}
}

const overridable = users + `
exempt: {user: probe}
always: anon
default: api
scopes:
  anon: {rate: 1/s, by: anon}
  api: [2/s, 9/day, {rate: 50/s, by: all}]
  report: {rate: 3/month, algorithm: calendar}`

func TestOverridesReplaceOnlyTheCallersOwnLimits(t *testing.T) {
	expired := override("user", "late", "", "0/s")
	expired.Expires = 1
	expect(t, overridable, `
		x-user-id=al                   -> api 50/s everyone; api 7/min user=al
		x-user-id=al scope=report      -> report 3/month user=al
		x-user-id=bo scope=api,report  -> api 50/s everyone; (override) 8/min user=bo
		x-user-id=bo scope=none        -> nothing
		x-user-id=cy scope=report      -> report 4/10m user=cy
		x-user-id=cy scope=report,api  -> report 4/10m user=cy; api 50/s everyone; (override) 8/min user=cy
		x-user-id=free                 -> api 50/s everyone
		x-user-id=bad scope=none       -> (override) 0/s user=bad
		x-user-id=probe                -> api 1/hour user=probe
		x-user-id=late scope=report    -> report 3/month user=late
		x-user-id=di claim:org=acme scope=report -> report 3/month user=di; (override) 6/s org=acme
		from=192.0.2.7                 -> api 50/s everyone; (override) 5/s address=192.0.2.7`,
		override("user", "al", "api", "7/min"), override("user", "bo", "", "8/min"), override("user", "free", "", "unlimited"),
		override("user", "cy", "report", "4/10m"), override("user", "cy", "", "8/min"), override("user", "bad", "", "0/s"),
		override("user", "probe", "api", "1/hour"), expired, override("org", "acme", "", "6/s"), override("address", "192.0.2.7", "", "5/s"))
}

func TestAnOverrideAtALimitsPeriodKeepsItsHistory(t *testing.T) {
	p := load(t, overridable)
	var before, after scope.Resolution
	p.Resolve(describe("x-user-id=al"), nil, &before)
	p.Resolve(describe("x-user-id=al"), table{override("user", "al", "api", "99/day")}, &after)
	if daily := before.Limits.Charges[1]; after.Limits.Charges[1].Count() != daily.Count() {
		t.Errorf("the count was %v, and is %v", daily.Count(), after.Limits.Charges[1].Count())
	}
}

func TestASecretCallerIsNamedByWhatIsShown(t *testing.T) {
	p := load(t, "identity: {key: {header: x-api-key}}\ndefault: s\nscopes: {s: {rate: 1/s, by: key}}")
	var request, impostor scope.Resolution
	p.Resolve(describe("x-api-key=hunter2"), nil, &request)
	shown := request.Limits.Evaluations[0].CallerName()
	caller, err := p.ParseCaller(shown)
	if err != nil || p.LookUp([]scope.Caller{caller}, nil).Charges[0].Count() != request.Limits.Charges[0].Count() {
		t.Errorf("%s names another count (%v)", shown, err)
	}
	if p.Resolve(describe("x-api-key="+caller.Value), nil, &impostor); impostor.Limits.Charges[0].Count() == request.Limits.Charges[0].Count() {
		t.Error("a client who sends the digest shares the count")
	}
}
