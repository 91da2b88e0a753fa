package scope_test

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"extauthz/internal/policyfile"
	"extauthz/internal/scope"
)

func load(tb testing.TB, text string) *scope.Policy {
	tb.Helper()
	p, problems := policyfile.Parse("policy.yaml", []byte(text))
	if p == nil {
		tb.Fatal(problems)
	}
	return p
}

// describe reads a request from words such as "from=192.0.2.1 scope=a x-user-id=alice claim:plan=pro".
func describe(words string) *scope.Described {
	d := &scope.Described{From: "203.0.113.9", Verb: "GET", Resource: "/", Headers: map[string][]string{}, Claims: map[string]string{}, RouteKeys: map[string]string{}}
	fields := map[string]*string{
		"from": &d.From, "principal": &d.Certificate, "method": &d.Verb, "host": &d.Authority, "path": &d.Resource,
	}
	for word := range strings.FieldsSeq(words) {
		key, value, _ := strings.Cut(word, "=")
		if claim, isClaim := strings.CutPrefix(key, "claim:"); isClaim {
			d.Claims[claim] = value
		} else if slices.Contains(scope.RouteKeys, key) {
			d.RouteKeys[key] = value
		} else if field := fields[key]; field != nil {
			*field = value
		} else {
			d.Headers[key] = append(d.Headers[key], value)
		}
	}
	return d
}

// summary has each charge, then any symptoms and fault.
func summary(s *scope.Resolution) string {
	var parts []string
	for _, evaluation := range s.Limits.Evaluations {
		if c := s.Limits.ChargeOf(evaluation); c != nil {
			parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s %s %s x%d", c.Limit.Scope, c.Limit.Rate, evaluation.CallerName(), c.Cost), " x1"))
		}
	}
	for _, found := range s.Symptoms {
		parts = append(parts, "!"+found.Kind.String())
	}
	if s.Fault.Status != 0 {
		parts = append(parts, fmt.Sprint(s.Fault.Status))
	}
	return cmp.Or(strings.Join(parts, "; "), "nothing")
}

// expect takes lines of "request -> summary". One Resolution serves them all, as in the server.
func expect(t *testing.T, policyText, lines string, overrides ...scope.Override) {
	t.Helper()
	p := load(t, policyText)
	var s scope.Resolution
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		request, want, _ := strings.Cut(line, "->")
		if p.Resolve(describe(request), table(overrides), &s); summary(&s) != strings.TrimSpace(want) {
			t.Errorf("%s\n got %s\nwant%s", strings.TrimSpace(request), summary(&s), want)
		}
	}
}

const users = "identity: {user: {header: X-User-ID}, plan: {claim: plan}, org: [{claim: org}, {header: x-org}], quota: {claim: quota}}\n"

func TestScopesOfARoute(t *testing.T) {
	const scopes = users + "always: anon\ndefault: user\nscopes: {anon: {rate: 1/s, by: anon}, user: 2/s, a: 3/s, b: {rate: 4/s, cost: 1}}\n"
	expect(t, scopes, `
		x-user-id=al                     -> user 2/s user=al
		x-user-id=                       -> user 2/s address=203.0.113.9; anon 1/s address=203.0.113.9
		x-user-id=al scope=a,default,a   -> a 3/s user=al; user 2/s user=al
		x-user-id=al scope=a,b cost=2    -> a 3/s user=al x2; b 4/s user=al
		scope=none                       -> nothing
		x-user-id=al scope=none,a        -> user 2/s user=al; a 3/s user=al; !malformed_route
		x-user-id=al scope=typo          -> user 2/s user=al; !unknown_scope
		x-user-id=al scope=a cost=-1     -> a 3/s user=al; !malformed_route
		x-user-id=al scope=a cost=1e13   -> a 3/s user=al x1000000000001; !malformed_route
		x-user-id=al scope=a cost=1_000_000_000_001 -> a 3/s user=al x1000000000001; !malformed_route
		x-user-id=al scope=a headers=big -> a 3/s user=al; !malformed_route
		x-user-id=al scope=anon          -> !no_limit
		x-user-id=al x-user-id=bo        -> 400`)
	expect(t, scopes+"unknown_scope: deny", `
		scope=typo       -> !unknown_scope; 500
		scope=a cost=1.5 -> !malformed_route; 500`)
}

func TestOnlyTheIdentitiesThatARouteNeedsAreRead(t *testing.T) {
	const policy = users + "scopes: {org: {rate: 1/s, by: org}, door: {rate: 1/s, by: address}}"
	expect(t, policy, `
		scope=org x-org=a x-org=b  -> 400
		scope=door x-org=a x-org=b -> door 1/s address=203.0.113.9`)
	expect(t, policy, `scope=none x-org=a -> (override) 0/s org=a`, override("org", "a", "", "0/s"))
}

func TestANewKindOfSourceIsUntrustedAndSecret(t *testing.T) {
	kind := &scope.SourceKind{Name: "new"}
	if source := scope.NewSource(kind, "name"); kind.Trusted || !source.Secret {
		t.Errorf("it is trusted: %v, and secret: %v", kind.Trusted, source.Secret)
	}
}

func TestWhoIsCounted(t *testing.T) {
	expect(t, users+`scopes: {org: {rate: 1/s, by: org}, skip: {rate: 1/s, by: org, if_missing: skip}, pair: {rate: 1/s, by: [user, org]}, all: {rate: 1/s, by: all}}`, `
		scope=org claim:org=acme x-org=other  -> org 1/s org=acme
		scope=org x-org=other                 -> org 1/s org=other
		scope=org,skip                        -> org 1/s address=203.0.113.9
		scope=pair x-user-id=al x-org=acme    -> pair 1/s org=acme user=al
		scope=pair x-user-id=al               -> pair 1/s address=203.0.113.9 user=al
		scope=all x-user-id=al                -> all 1/s everyone`)
}

func TestAUserNamedLikeAnAddressHasACountOfTheirOwn(t *testing.T) {
	p := load(t, users+"default: user\nscopes: {user: 1/s}")
	var named, anonymous scope.Resolution
	p.Resolve(describe("x-user-id=203.0.113.9"), nil, &named)
	p.Resolve(describe(""), nil, &anonymous)
	if named.Limits.Charges[0].Count() == anonymous.Limits.Charges[0].Count() {
		t.Error("they share one")
	}
}

func TestDigestsKeepTheirFormat(t *testing.T) {
	if got := scope.Digest(scope.Caller{Identity: "user", Value: "alice"}).String(); got != "WwOXjsf9nwwIkwD-ZyBy9g" {
		t.Errorf("user=alice is %s, so stored counts would be lost", got)
	}
}

func TestWhichRateApplies(t *testing.T) {
	expect(t, users+`
exempt: {address: 192.0.2.0/24, user: [probe], preflight: true}
default: api
scopes:
  api: {rate: 1/min, plans: {pro: 2/min, top: None}, rate_from: quota, callers: {vip: 4/min, bad: 0/s}}
  net: {rate: 1/min, by: address, callers: {10.0.0.0/8: 2/min, 10.1.0.0/16: 3/min}}
  two: [{rate: 5/s, rate_from: quota}, 9/min]`, `
		x-user-id=al claim:plan=pro                      -> api 2/min user=al
		x-user-id=al claim:plan=top                      -> nothing
		x-user-id=al claim:plan=gold                     -> api 1/min user=al; !unknown_plan
		x-user-id=al claim:plan=pro claim:quota=3/10m    -> api 3/10m user=al
		x-user-id=al claim:plan=pro claim:quota=lots     -> api 2/min user=al; !malformed_rate
		x-user-id=vip claim:quota=3/min                  -> api 4/min user=vip
		x-user-id=bad                                    -> api 0/s user=bad
		x-user-id=bad from=192.0.2.7                     -> nothing
		x-user-id=probe                                  -> nothing
		method=OPTIONS origin=o access-control-request-method=GET -> nothing
		method=OPTIONS origin=o                          -> api 1/min address=203.0.113.9
		scope=net from=10.2.0.1                          -> net 2/min address=10.2.0.1
		scope=net from=10.1.0.1                          -> net 3/min address=10.1.0.1
		scope=two x-user-id=al claim:quota=20/min        -> two 9/min user=al`)
}

func TestIdentitySources(t *testing.T) {
	sources := func(source string) string {
		return "identity: {id: {secret: false, " + source + "}}\ndefault: s\nscopes: {s: {rate: 1/s, by: id, if_missing: skip}}"
	}
	expect(t, sources("query: key"), `
		path=/?a=;&%6bey=a+b%21 -> s 1/s id=a b!
		path=/?key=a&key=a      -> s 1/s id=a
		path=/?key=a&key=b      -> 400
		path=/?key=%61%zz       -> s 1/s id=a%zz
		path=/key=a             -> !no_limit`)
	expect(t, sources("cookie: sid"), `
		cookie=xsid=1;sid="a"       -> s 1/s id=a
		cookie=sid=%61%3a           -> s 1/s id=a:
		cookie=sid="\141\:"         -> s 1/s id=a:
		cookie=sid=;sid=a;sid=a     -> s 1/s id=a
		cookie=sid=a;sid=b;sid=a    -> s 1/s id=a; s 1/s id=b
		cookie=sid=a;sid=b;sid=c    -> 400
		cookie=x=1 cookie=sid=b     -> s 1/s id=b`)
	expect(t, sources("principal: peer"), `principal=spiffe://a x-forwarded-client-cert=URI=forged -> s 1/s id=spiffe://a`)
	expect(t, sources("principal: xfcc"), `
		x-forwarded-client-cert=URI=forged,By=b;Subject="CN=x,URI=y;\"";URI=spiffe://a -> s 1/s id=spiffe://a
		x-forwarded-client-cert=URI=forged,Hash=1;Subject="CN=x,O=y"                   -> s 1/s id=CN=x,O=y
		x-forwarded-client-cert=URI=forged x-forwarded-client-cert=DNS=a;DNS=b         -> s 1/s id=a`)
}

func TestSecretValuesAreNotShown(t *testing.T) {
	p := load(t, "identity: {a: {header: X-API-Key}, b: {query: k}, c: {claim: c, secret: yes}, d: {header: x-author}}\nscopes: {s: 1/s}")
	for identity, secret := range map[string]bool{"a": true, "b": true, "c": true, "d": false, "address": false} {
		if shown := p.Shown(scope.Caller{Identity: identity, Value: "hunter2"}); (shown.Value != "hunter2") != secret {
			t.Errorf("%s is shown as %s", identity, shown)
		}
	}
}

func TestTheCallersAddress(t *testing.T) {
	const scopes = "\ndefault: s\nscopes: {s: {rate: 1/s, by: address}}"
	expect(t, scopes, `
		x-forwarded-for=198.51.100.1,203.0.113.9               -> s 1/s address=203.0.113.9
		from=10.0.0.1 x-forwarded-for=10.0.0.1                 -> s 1/s address=10.0.0.1
		from=10.0.0.1 x-forwarded-for=198.51.100.1,10.0.0.1    -> s 1/s address=10.0.0.1; !ignored_forwarded_for
		from=10.0.0.1 x-forwarded-for=198.51.100.1             -> s 1/s address=10.0.0.1; !ignored_forwarded_for
		from=100.64.0.1 x-forwarded-for=198.51.100.1           -> s 1/s address=100.64.0.1; !ignored_forwarded_for
		from=127.0.0.1 x-forwarded-for=10.9.9.9                -> s 1/s address=127.0.0.1; !ignored_forwarded_for
		from=/run/envoy.sock x-forwarded-for=198.51.100.1      -> s 1/s address=local; !ignored_forwarded_for
		from=127.0.0.1 x-forwarded-for=10.9.9.9 x-envoy-external-address=127.0.0.1 -> s 1/s address=127.0.0.1
		from=2001:db8:1:2:3:4:5:6                              -> s 1/s address=2001:db8:1:2::/64
		from=::ffff:198.51.100.1                               -> s 1/s address=198.51.100.1
		from=/run/envoy.sock                                   -> s 1/s address=local`)
	expect(t, "ipv6_prefix: 48"+scopes, `from=2001:db8:1:2::1 -> s 1/s address=2001:db8:1::/48`)
	expect(t, "trusted_proxies: [10.0.0.0/8]"+scopes, `
		from=10.0.0.1 x-forwarded-for=1.1.1.1,198.51.100.1:55,10.0.0.2,10.0.0.1 -> s 1/s address=198.51.100.1
		from=10.0.0.1 x-forwarded-for=1.1.1.1 x-forwarded-for=[2001:db8::1]:55  -> s 1/s address=2001:db8::/64
		from=10.0.0.1 x-forwarded-for=1.1.1.1,junk,10.0.0.2                     -> s 1/s address=10.0.0.2
		from=10.0.0.1                                                           -> s 1/s address=10.0.0.1
		x-forwarded-for=1.1.1.1,10.0.0.2                                        -> s 1/s address=203.0.113.9`)
	expect(t, "trusted_proxies: 1"+scopes, `
		from=10.0.0.1 x-forwarded-for=1.1.1.1,198.51.100.1,10.0.0.1   -> s 1/s address=198.51.100.1
		from=10.0.0.1 x-forwarded-for=1.1.1.1,198.51.100.1            -> s 1/s address=198.51.100.1
		from=127.0.0.1 x-forwarded-for=1.1.1.1,198.51.100.1,10.9.9.9  -> s 1/s address=198.51.100.1
		from=127.0.0.1 x-forwarded-for=1.1.1.1,198.51.100.1           -> s 1/s address=198.51.100.1
		from=10.0.0.1 x-forwarded-for=10.0.0.1                        -> s 1/s address=10.0.0.1`)
	expect(t, "trusted_proxies: 2"+scopes, `
		from=10.0.0.1 x-forwarded-for=1.1.1.1,198.51.100.1,10.0.0.2 -> s 1/s address=198.51.100.1
		from=10.0.0.1 x-forwarded-for=1.1.1.1                       -> s 1/s address=10.0.0.1`)
}

func TestALocalClientIsNotTakenForThisHost(t *testing.T) {
	p := load(t, "trusted_proxies: 1\ndefault: s\nscopes: {s: {rate: 1/s, by: address}}")
	p.Proxies.ThisHost = []netip.Addr{netip.MustParseAddr("192.0.2.2")}
	var s scope.Resolution
	if p.Resolve(describe("from=127.0.0.1 x-forwarded-for=192.0.2.2"), nil, &s); summary(&s) != "s 1/s address=127.0.0.1" {
		t.Error(summary(&s))
	}
}

const routed = `
default: rest
scopes: {rest: {rate: 1/s, by: all}, login: {rate: 2/s, by: all}, upload: {rate: 9/s, by: all}}
routes:
- {host: API.example.com, method: post, path: /login/, scope: login}
- {path: /users/me/uploads, scope: none}
- {path: /export, method: GET, scope: upload}
- {prefix: /users/*/uploads, scope: [default, upload], cost: 5}
- {prefix: /users/root, method: [PUT, DELETE], scope: login}`

func TestThePolicysRoutes(t *testing.T) {
	expect(t, routed, `
		method=POST host=api.example.com path=/login                    -> login 2/s everyone
		method=POST host=Api.Example.com.:443 path=/%6cogin/?x=/y       -> login 2/s everyone
		method=GET host=api.example.com path=/login                     -> rest 1/s everyone
		method=POST host=www.example.com path=/login                    -> rest 1/s everyone
		method=POST host=api.example.com path=/login/more               -> rest 1/s everyone
		path=/users/me/uploads                                          -> nothing
		path=/users/me/uploads/7                                        -> rest 1/s everyone x5; upload 9/s everyone x5
		path=/users/me/uploadsx                                         -> rest 1/s everyone
		method=PUT path=/users/root/uploads                             -> rest 1/s everyone x5; upload 9/s everyone x5
		method=PUT path=/users/root/name                                -> login 2/s everyone
		method=HEAD path=/export                                        -> upload 9/s everyone
		path=/users/me/uploads/7 cost=2                                 -> rest 1/s everyone x2`)
}

func FuzzResolve(f *testing.F) {
	p := load(f, "trusted_proxies: 10.0.0.0/8\nidentity: {a: {principal: xfcc}, b: {query: k}, c: {cookie: k}}"+routed)
	f.Add("10.0.0.1", "/users/%2e/a/uploads?k=1", `1.1.1.1, [::1]:5;URI="a\`, "upload,none")
	f.Fuzz(func(t *testing.T, peer, path, header, route string) {
		values := []string{header}
		var s scope.Resolution
		p.Resolve(&scope.Described{
			From: peer, Resource: path, Authority: header, RouteKeys: map[string]string{"scope": route, "cost": route},
			Headers: map[string][]string{"x-forwarded-for": values, "x-forwarded-client-cert": values, "cookie": values},
		}, nil, &s)
		if len(s.Limits.Charges) == 0 && s.Fault.Status == 0 && !s.Routing.Off {
			t.Fatal("the request escapes every limit")
		}
	})
}
