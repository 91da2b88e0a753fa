package scope_test

import (
	"strings"
	"testing"

	"extauthz/internal/scope"
	"extauthz/internal/throttle"
)

const spelt = `
default: rest
scopes: {rest: {rate: 9/s, by: all}, up: {rate: 5/s, by: all}, api: {rate: 7/s, by: all}}
routes:
- {path: /upload.js, scope: api}
- {prefix: /upload, format_suffix: true, scope: up}
- {path: /users/*/uploads, format_suffix: true, scope: up, cost: 2}
- {path: /health, scope: none}
- {path: /Report, scope: api}
`

func TestEveryReadingOfAPathIsCharged(t *testing.T) {
	expect(t, spelt+"path_parameters: anywhere", `
		path=/%75pload/             -> up 5/s everyone
		path=/upload/a%2Fb;c//D     -> up 5/s everyone
		path=//upload               -> rest 9/s everyone; up 5/s everyone
		path=/%zz/%2e%2e/upload     -> rest 9/s everyone; up 5/s everyone
		path=/upload/../health      -> up 5/s everyone
		path=/;x/upload             -> rest 9/s everyone; up 5/s everyone
		path=/a/..;/upload          -> rest 9/s everyone; up 5/s everyone
		path=/upload%3Bx            -> rest 9/s everyone; up 5/s everyone
		path=/upload\a              -> rest 9/s everyone; up 5/s everyone
		path=/UPLOAD                -> rest 9/s everyone; up 5/s everyone
		path=/report                -> rest 9/s everyone; api 7/s everyone
		path=/users/a%2Fb/uploads   -> up 5/s everyone x2; rest 9/s everyone x2
		path=/files/..%2Fhealth     -> rest 9/s everyone
		path=/health;x              -> rest 9/s everyone
		path=/%252Fupload           -> rest 9/s everyone
		path=/health/               -> nothing
		path=//a;b/../c%2F/d%3Be/./ -> 400`)
}

func TestFormatSuffixes(t *testing.T) {
	expect(t, spelt, `
		path=/upload.json           -> up 5/s everyone
		path=/upload%2Etar.gz/?a=b  -> up 5/s everyone
		path=/users/7/uploads.xml   -> up 5/s everyone x2
		path=/upload.js             -> api 7/s everyone
		path=/upload.d/other        -> rest 9/s everyone
		path=/uploads.json          -> rest 9/s everyone
		path=/health.json           -> rest 9/s everyone`)
}

func TestAProxysRouteStandsForTheLiteralReadingOnly(t *testing.T) {
	expect(t, spelt, `
		scope=api path=/upload       -> api 7/s everyone
		scope=api path=/a%2Fb        -> api 7/s everyone
		scope=api path=/upload.json  -> api 7/s everyone; up 5/s everyone
		scope=api path=/Upload       -> api 7/s everyone; up 5/s everyone
		scope=api path=/upload;x     -> api 7/s everyone; rest 9/s everyone; up 5/s everyone
		scope=none path=/free;x      -> rest 9/s everyone`)
}

func TestWhereAPathMayHaveParameters(t *testing.T) {
	const policy = "default: s\nscopes: {s: {rate: 1/s, by: all}}\n"
	expect(t, policy, `
		path=/cart;jsessionid=1     -> s 1/s everyone
		path=/cart;a=1/?next=/x;y/z -> s 1/s everyone
		path=/a%3Bb/c               -> s 1/s everyone
		path=/;x/upload             -> 400
		path=/a;x%2fupload          -> 400
		path=/a/b/%2e.;x            -> 400`)
	expect(t, policy+"path_parameters: refuse", `path=/cart;jsessionid=1 -> 400`)
	expect(t, policy+"path_parameters: anywhere", `path=/cars;color=red/doors -> s 1/s everyone`)
}

const byCredential = `
identity: {token: {header: Authorization, secret: false}}
default: s
scopes: {s: {rate: 1/s, by: token, callers: {"bearer vip": 5/s}}}`

func withAuthorization(p *scope.Policy, value string, overrides ...scope.Override) string {
	request := describe("")
	request.Headers["authorization"] = []string{value}
	var s scope.Resolution
	p.Resolve(request, table(overrides), &s)
	return summary(&s)
}

func TestSpellingsOfACredentialShareOneCount(t *testing.T) {
	p := load(t, byCredential)
	for usual, others := range map[string][]string{
		"Token abc":            {"token abc", "TOKEN \t abc ", `Token token="abc", nonce=1`, "Token token=abc", "Token abc x"},
		"Bearer a.b-c==":       {"bEARER  a.b-c=="},
		"Basic YTpiYw==":       {"basic YTpiYw", "Basic YTpi Yw==", "Basic YT!piYx==="},
		"JWT abc":              {"jwt abc"},
		"Custom a B":           {"CUSTOM   a B"},
		"Token v=1, token=abc": nil,
		"bareKey":              nil,
	} {
		for _, spelling := range append(others, usual) {
			if got := withAuthorization(p, spelling); got != "s 1/s token="+usual {
				t.Errorf("%q is counted as %s, want %s", spelling, got, usual)
			}
			if caller, _ := p.ParseCaller("token=" + spelling); caller.Value != usual {
				t.Errorf("an operator's %q is %s, want %s", spelling, caller, usual)
			}
		}
	}
	if got := withAuthorization(p, "BEARER vip"); !strings.HasPrefix(got, "s 5/s") {
		t.Errorf("a caller with a rate of their own gets %s", got)
	}
}

func TestAStoredOverrideOfAnUnusualSpellingHolds(t *testing.T) {
	block := scope.Override{Caller: scope.Caller{Identity: "token", Value: "token abc"}, Rate: throttle.Rate{Period: throttle.Second}}
	if got := withAuthorization(load(t, byCredential), "token abc", block); !strings.Contains(got, "0/s") {
		t.Errorf("the blocked caller gets %s", got)
	}
}

func TestAJWTThatTheProxyMissedIsRefused(t *testing.T) {
	p := load(t, users+"default: s\nscopes: {s: 1/s}")
	for value, refused := range map[string]bool{"bEarer a.b.c": true, "Bearer\ta.b.c": true, "bearer a.b.c": false, "bEarer opaque": false} {
		if got := withAuthorization(p, value); (got == "400") != refused {
			t.Errorf("%q gets %s", value, got)
		}
	}
}

func TestPreflightsAreCountedApart(t *testing.T) {
	const policy = users + `
always: anon
default: user
scopes:
  anon: {rate: 1/s, by: anon, callers: {192.0.2.66: 0/s}}
  user: 2/s
  door: [{rate: 8/s, by: address}, {rate: 9/s, by: all}]
  closed: 0/s
`
	preflights := func(lines string) string {
		return strings.ReplaceAll(lines, "OPTIONS", "method=OPTIONS origin=o access-control-request-method=GET")
	}
	const anonymous = "user 2/s address=203.0.113.9; anon 1/s address=203.0.113.9"
	expect(t, policy, preflights(`
		OPTIONS content-length=0 -> preflight 600/min address=203.0.113.9
		OPTIONS scope=door cost=3 -> door 8/s address=203.0.113.9 x3; door 9/s everyone x3; preflight 600/min address=203.0.113.9
		OPTIONS scope=closed     -> closed 0/s address=203.0.113.9; preflight 600/min address=203.0.113.9
		OPTIONS from=192.0.2.66  -> anon 0/s address=192.0.2.66; preflight 600/min address=192.0.2.66
		OPTIONS scope=none       -> nothing
		OPTIONS x-user-id=al     -> user 2/s user=al
		OPTIONS x-org=acme       -> `+anonymous+`
		OPTIONS cookie=a=b       -> `+anonymous+`
		OPTIONS authorization=x  -> `+anonymous+`
		OPTIONS content-length=1 -> `+anonymous+`
		OPTIONS content-type=a/b -> `+anonymous))
	expect(t, policy+"  preflight: 5/s", preflights(`OPTIONS -> preflight 5/s address=203.0.113.9`))

	address := scope.Caller{Identity: scope.ByAddress, Value: "203.0.113.9"}
	expect(t, policy, preflights(`OPTIONS -> (override) 0/s address=203.0.113.9`),
		scope.Override{Caller: address, Rate: throttle.Rate{Period: throttle.Second}})
	expect(t, policy, preflights(`OPTIONS -> preflight 600/min address=203.0.113.9`),
		scope.Override{Caller: address, Scope: "anon", Rate: throttle.Rate{N: 50, Period: throttle.Second}})
}
