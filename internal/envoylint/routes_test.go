package envoylint_test

import (
	"testing"

	"extauthz/test/rig"
)

type finding struct {
	want  string
	edits []edit
}

func TestARouteThatARegexHidesOrIsHiddenByIsFound(t *testing.T) {
	const missed = "error: this scope misses its usual requests"
	upload := func(match string) edit { return set(uploadRoute+"/match", "{"+match+"}") }
	regex := func(text string) string { return "safe_regex: {regex: '" + text + "'}" }
	sameScope := add(rig.EnvoyRoutes, "- {match: {prefix: /upload}, metadata: {filter_metadata: {extauthz: {scope: upload}}}}")
	for name, c := range map[string]finding{
		"a path under a regex":          {"takes all its requests", []edit{upload("path: /contact/big")}},
		"a path beside a regex":         {"", []edit{upload("path: /contacts")}},
		"a prefix under a regex":        {missed, []edit{upload("prefix: /contact/big")}},
		"a regex under a regex":         {missed, []edit{upload(regex("(?i)/contact/big([./].*)?"))}},
		"under a shorter prefix":        {missed + `, such as "/upload"`, []edit{firstRoute("prefix: /up")}},
		"under its own prefix":          {missed, []edit{firstRoute("prefix: /upload")}},
		"under a separated prefix":      {missed, []edit{firstRoute("path_separated_prefix: /upload")}},
		"under a prefix in any case":    {missed, []edit{firstRoute("prefix: /UP, case_sensitive: false")}},
		"under the same scope":          {"", []edit{sameScope}},
		"under one of its paths":        {"", []edit{firstRoute("path: /upload")}},
		"under a longer prefix":         {"", []edit{firstRoute("prefix: /upload/")}},
		"under a conditional prefix":    {"", []edit{firstRoute("prefix: /up, headers: [{name: x-canary}]")}},
		"under a regex for one segment": {"", []edit{firstRoute(regex("/upload(/[^/]*)?"))}},
		"one choice is left":            {"", []edit{upload(regex("/v[12]/(a|bc)")), firstRoute("prefix: /v1")}},
		"one number is taken":           {"", []edit{upload(regex(`/a/\d+`)), firstRoute("path: /a/0")}},
		"every number is taken":         {missed, []edit{upload(regex(`^/a/\d{2,4}$`)), firstRoute(regex("/a/[^/]+"))}},
		"a malformed regex":             {"", []edit{firstRoute(regex("("))}},
	} {
		expectOne(t, name, check(t, edited(t, c.edits...)), c.want)
	}
}

func TestParametersMayBeAnywhereIfThePolicyRepeatsTheRoutes(t *testing.T) {
	const base = "path_parameters: anywhere\nscopes: {contact: 1/s, upload: 1/s}\nroutes: [{prefix: /contact, scope: contact}, "
	const escapes = "warning: a request for /;x/a/b"
	for route, want := range map[string]string{
		"{prefix: /upload, scope: upload}":  "",
		"{path: /upload, scope: upload}":    escapes,
		"{prefix: /upload, scope: contact}": escapes,
	} {
		expectOne(t, route, checkFor(t, base+route+"]", edited(t)), want)
	}
}

func TestACorsPolicyNeedsItsFilter(t *testing.T) {
	noFilter := set(filters+"/envoy.filters.http.cors", `{name: buffer, typed_config: {"@type": x.Buffer}}`)
	expectOne(t, "a policy", check(t, edited(t, noFilter)), "warning: the listener has no cors filter")
	expectOne(t, "no policy", check(t, edited(t, noFilter, set(hostFilters, "{}"))), "")
}
