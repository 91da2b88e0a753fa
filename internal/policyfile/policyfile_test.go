package policyfile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"extauthz/internal/scope"
)

func TestEveryMistakeIsListedWithItsPlaceAndFix(t *testing.T) {
	t.Setenv("UNSET_RATE", "")
	_, problems := Parse("p.yaml", []byte(`identity:
  user: {heder: x-user-id}
  key: {query: key}
alwys: [anon]
default: [uplod]
scopes:
  upload: 20/mo
  empty:
  env: ${UNSET_RATE}
  twice: [1/min, 2/60s]
  upload: 1/s
  api: {rate: 9/month, algorithm: window, by: kye, rate_from: key}
routes:
- {path: /a*, scope: api}
`))
	const want = `p.yaml:2:10: error: "heder" is not a key of user; did you mean "header"?
p.yaml:4:1: error: "alwys" is not a key of the policy; did you mean "always"?
p.yaml:5:11: error: there is no scope "uplod"; did you mean "upload"?
p.yaml:7:11: error: "20/mo" is not a rate: "mo" could mean more than one unit; write min or month (the shortest period is 1s)
p.yaml:8:3: error: scope empty has no rate; give one, such as 100/min, or write unlimited
p.yaml:9:8: error: ${UNSET_RATE} is unset or empty; set that environment variable
p.yaml:10:18: error: this limit and the one on line 10 name the same count; keep the lower, or give them different periods
p.yaml:11:3: error: "upload" is already set on line 7; keep one, or merge the two
p.yaml:12:15: error: window needs a period of fixed length; write 30d, or use algorithm: calendar
p.yaml:12:47: error: by names "kye", which is not an identity; did you mean "key"?
p.yaml:12:63: error: a client writes its own query, so that may not feed rate_from; use a claim, a principal, or a header that the proxy sets
p.yaml:14:10: error: "/a*" has a pattern that routes do not support; write * for one whole segment, and prefix for all that lies under a path`
	if got := problems.String(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestEachMistakeIsToldOnce(t *testing.T) {
	const base = "default: s\nscopes: {s: 1/s}\n"
	limit := func(spec string) string {
		return "identity: {user: {claim: sub}, plan: {claim: plan}, key: {cookie: k}}\ndefault: s\nscopes: {s: " + spec + "}"
	}
	for text, want := range map[string]string{
		"":                    "error: the file is empty",
		"- a":                 "error: the policy takes a mapping",
		"headers: ietf":       "error: the policy has no scopes",
		"scopes:\n\ts: 1/s":   "not tabs",
		"scopes: {s: \xff}":   "UTF-8",
		base + "---\n" + base: "a second document",
		"scopes: {s: 1/s}":    "warning: a request whose route names no scope",
		"default: s\nscopes: {s: 1/s, none: 1/s}":                        "a reserved word",
		"default: s\nscopes: {s: 1/s, 'a b': 1/s}":                       "cannot name a scope",
		base + "headers: [none, ietf]":                                   "none stands beside",
		base + "headers: gihtub":                                         `did you mean "github"`,
		base + "unknown_scope: allow":                                    "(default, deny)",
		base + "ipv6_prefix: 0":                                          "from 1 to 128",
		base + "trusted_proxies: 0.0.0.0/0":                              "trusting every address",
		base + "trusted_proxies: [10.0.0/8]":                             "not an address or a range",
		base + "exempt: {user: a}":                                       "which is not an identity",
		base + "identity: {user: {query: u}}":                            "may not feed user",
		base + "identity: {user: x-user-id}":                             "such as {header: ...}",
		base + "identity: {a: {header: a, claim: b}}":                    "exactly one",
		base + "identity: {a: {cookie: a}}\nexempt: {a: x}":              "may not feed exempt",
		base + "stores: {b: 'redis://:a/b@h'}":                           "store b: it cannot be read",
		base + "routes: [{path: /a}]":                                    "sets nothing",
		base + "routes: [{path: /a, prefix: /b, scope: s}]":              "both path and prefix",
		base + "routes: [{host: '*.a.test', scope: s}]":                  "is not a host",
		base + "routes: [{prefix: /a, scope: s}, {path: /a/b, cost: 2}]": "warning: requests for this route match the route at line 3",
		base + "routes: [{path: '/u/:id', scope: s}]":                    "write * for one whole segment",
		base + "routes: [{path: /a.*, scope: s}]":                        "add format_suffix: true",
		base + "path_parameters: never":                                  "(anywhere, last, refuse)",
		base + "routes: [{method: PSOT, scope: s}]":                      `warning: "PSOT" is an unusual method; did you mean "POST"`,
		base + "routes: [{scope: s, cost: 2}]":                           "warning: a cost of 2 never fits",
		base + "exempt: {path: /health}":                                 "scope: none",
		base + "identity: {a: {header: HTTP_X_A}}":                       "warning: HTTP_X_A is how Django",
		"default: anon\nscopes: {anon: 1/s}":                             "warning: in spite of its scope's name",
		"default: s\nscopes: {s: {rate: 1/s, by: anon}}":                 "warning: no caller has a user, so this limit applies to signed-in ones too",
		limit("30/semester"):                                             `warning: "semester" is read by its first letter, which makes this 30/s`,
		base + "routes: [{path: /a, scope: None}]":                       `did you mean "none"`,
		limit("{by: user}"):                                              "has no rate",
		limit("{rat: 1/s}"):                                              `did you mean "rate"`,
		limit("{rate: null}"):                                            "write unlimited",
		limit("{rate: 1/s, by: }"):                                       "by has no value",
		limit("{rate: 1/s, by: [all, user]}"):                            "stands alone",
		limit("{rate: 1/s, cost: 2}"):                                    "never fits",
		limit("{rate: 1/s, cost: 0}"):                                    "would count nothing",
		limit("{rate: 1/s, shadow: maybe}"):                              "true or false",
		limit("{rate: 1/s, store: billing}"):                             "no store",
		limit("{rate: 1/5m, algorithm: calendar}"):                       "cannot restart every 5m",
		limit("{rate: '${A:-1/s}'}"):                                     "no default value",
		limit("{rate: 1/s, by: all, callers: {a: 2/s}}"):                 "callers needs",
		limit("{rate: 1/s, by: address, callers: {a: 2/s}}"):             "not an address",
		limit("{rate: 1/s, plans: {pro: 9/min}}"):                        "warning: 9/min has a different period",
		limit("{rate: 1/s, by: key}"):                                    "warning: a client writes its own key",
		limit("[{rate: 1/s, plans: {pro: 0/min}}, 5/min]"):               "the same count",
	} {
		p, problems := Parse("p.yaml", []byte(text))
		if len(problems) != 1 || !strings.Contains(problems.String(), want) || problems[0].Line == 0 || (p == nil) != problems.Failed() {
			t.Errorf("%q:\n got %s\nwant one line with %q", text, problems, want)
		}
	}
}

const clean = `identity:
  user: {header: x-user-id}
default: [a, b]
scopes:
  a: {rate: 100/10m, by: address, algorithm: allowance}
  b: {rate: 5/min, by: address, algorithm: allowance}
routes: [{method: POST, path: /login, scope: a}]
`

func routeOf(p *scope.Policy) string {
	var s scope.Resolution
	p.Resolve(&scope.Described{Verb: "POST", Resource: "/login"}, nil, &s)
	return strings.Join(s.Routing.Route().Scopes, ",")
}

func TestAFileAsPeopleSaveOrTypeIt(t *testing.T) {
	t.Setenv("B_RATE", " 5/min\n")
	utf16LE := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		utf16LE = append(utf16LE, byte(unit), byte(unit>>8))
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	want, _ := Parse("p", []byte(clean))
	for name, text := range map[string]string{
		"BOM and CRLF":   "\ufeff" + edit("\n", "\r\n"),
		"UTF-16":         string(utf16LE),
		"letter case":    edit("x-user-id", "X-User-ID", "POST", "post", "10m", "10 MIN", "allowance", "Allowance"),
		"quotes":         edit("100/10m", `"100/10m"`, "x-user-id", "' x-user-id'", "  a:", `  "a":`),
		"no brackets":    edit("[a, b]", "a, b"),
		"a variable":     edit("5/min", `"${B_RATE}"`),
		"markers":        "---\n" + clean + "exempt:\n# always: a\n---\n",
		"anchor, merged": edit("a: {", "a: &a {", "b: {rate: 5/min, by: address, algorithm: allowance}", "b: {<<: *a, rate: 5/min}"),
		"JSON": "{\n\t" + `"identity":{"user":{"header":"x-user-id"}},"default":["a","b"],"routes":[{"method":"POST","path":"\/login","scope":"a"}],"scopes":{` +
			`"a":{"rate":"100\/10m","by":"address","algorithm":"allowance"},"b":{"rate":"5/min","by":"address","algorithm":"allowance"}}}`,
	} {
		got, problems := Parse("p", []byte(text))
		if len(problems) > 0 {
			t.Errorf("%s has problems: %s", name, problems)
			continue
		}
		sameScopes := reflect.DeepEqual(got.Default, want.Default)
		sameIdentities := reflect.DeepEqual(got.Identities, want.Identities)
		if !sameScopes || !sameIdentities || routeOf(got) != "a" {
			t.Errorf("%s reads differently", name)
		}
	}
}

func TestHostileFilesAreRefused(t *testing.T) {
	bomb := func(levels, width int) string {
		var text strings.Builder
		text.WriteString("l0: &l0 [x]\n")
		for i := range levels {
			fmt.Fprintf(&text, "l%d: &l%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d,", i), width))
		}
		return text.String()
	}
	for want, texts := range map[string][]string{
		"aliases nest": {bomb(9, 1), bomb(7, 20), "scopes: &a {<<: *a}"},
		"list items":   {"always: [" + strings.Repeat("a,", 7<<20) + "]", "always:\n" + strings.Repeat("- a\n", 3<<20), strings.Repeat("a:\r", 5<<20)},
		"depth":        {strings.Repeat("[", 100_000)},
	} {
		for _, text := range texts {
			if _, problems := Parse("p", []byte(text)); len(problems) != 1 || !strings.Contains(problems.String(), want) {
				t.Errorf("%.40q: got %.200s, want %q", text, problems, want)
			}
		}
	}
	if _, problems := Read("/dev/zero").Policy(); !strings.Contains(problems.String(), "larger than 16 MiB") {
		t.Errorf("an endless file: %s", problems)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte("{identity: {plan: [{claim: p}]}, exempt: {plan: x}, scopes: {s: &s [{rate: 1/s, plans: {a: None}, callers: {b: 0/s}}], t: *s}}"))
	f.Fuzz(func(t *testing.T, content []byte) {
		p, problems := Parse("p", content)
		if (p == nil) != problems.Failed() {
			t.Fatalf("the policy is %v, with %s", p, problems)
		}
		if p == nil {
			return
		}
		for _, s := range p.Scopes {
			for _, rule := range s.Rules {
				if rule.Limit == nil {
					t.Fatalf("scope %s has a limit with no rate", s.Name)
				}
			}
		}
	})
}

func TestVeryManyMistakesAreCutShort(t *testing.T) {
	_, problems := Parse("p", []byte("default: s\nscopes: {s: 1/s}\nexempt: {address: ["+strings.Repeat("x,", 5000)+"]}"))
	if last := problems[len(problems)-1].String(); len(problems) != 1001 || !strings.Contains(last, "error: 4000 more") {
		t.Errorf("%d mistakes are listed, and the last is: %s", len(problems), last)
	}
}
