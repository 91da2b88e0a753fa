package envoylint_test

import (
	"strings"
	"testing"

	"extauthz/test/rig"
)

func script(code string) edit {
	return earlier(`{name: lua, typed_config: {"@type": x.Lua, default_source_code: {inline_string: "` + code + `"}}}`)
}

func httpService(sent, returned string) edit {
	return earlier(`{name: auth, typed_config: {"@type": x.ExtAuthz, allowed_headers: {patterns: [` + sent + `]},
		http_service: {authorization_response: {allowed_upstream_headers: {patterns: [` + returned + `]}}}}}`)
}

func keyAuth(source, forwarding string) edit {
	return earlier(`{name: keys, typed_config: {"@type": x.ApiKeyAuth, key_sources: [` + source + `], forwarding: {` + forwarding + `}}}`)
}

// checkUser checks the edited file against a policy in which only uploads are counted by user.
func checkUser(t *testing.T, source string, edits ...edit) string {
	t.Helper()
	policy := "identity: {user: " + source + "}\nscopes: {contact: {rate: 1/s, by: address}, upload: 1/s}"
	return checkFor(t, policy, edited(t, edits...))
}

func TestACredentialIsKeptAndVerified(t *testing.T) {
	const (
		invented = "warning: no filter before this one verifies x-api-key"
		hidden   = "error: hide_credentials removes x-api-key"
		source   = "{header: x-api-key}"
	)
	reads := script("h:get('x-api-key')")
	matcher := earlier(`{typed_config: {"@type": x.RBAC, matcher: {input: {header_name: x-api-key}}}}`)
	for name, c := range map[string]finding{
		"a script reads it":            {"", []edit{reads}},
		"a script tidies it":           {"", []edit{script("h:replace('x-api-key', trim(key))")}},
		"a script's key is removed":    {"keep it if clients are meant to send it", []edit{reads, add(earlyMutation, "[{remove: x-api-key}]")}},
		"a matcher names it":           {invented, []edit{matcher}},
		"a server may return it":       {"", []edit{httpService("{prefix: x-}", "{prefix: x-}")}},
		"a server never gets it":       {invented, []edit{httpService("", "")}},
		"api_key_auth keeps it":        {"", []edit{keyAuth(source, "")}},
		"api_key_auth hides it":        {hidden, []edit{keyAuth(source, "hide_credentials: true")}},
		"a route hides it":             {hidden, []edit{keyAuth(source, ""), onRoute(uploadRoute, "keys", "{forwarding: {hide_credentials: true}}")}},
		"api_key_auth has another key": {invented, []edit{keyAuth("{header: x-other}", "hide_credentials: true")}},
	} {
		got := checkUser(t, source, c.edits...)
		expectOne(t, name, got, c.want)
		if strings.Contains(got, "early_header_mutation") {
			t.Errorf("%s: removing a credential would break the login: %s", name, got)
		}
	}
	for _, source := range []string{"{query: key}", "{cookie: key}"} {
		policy := "identity: {key: " + source + "}\nscopes: {contact: 1/s, upload: {rate: 1/s, by: key}}"
		got := checkFor(t, policy, edited(t, keyAuth(source, "hide_credentials: true")))
		expectOne(t, source, got, "error: hide_credentials removes key")
	}
	fromClaim := add(rig.EnvoyJWT+"/providers/issuer/claim_to_headers", "[{claim_name: key, header_name: x-api-key}]")
	expectOne(t, "set from a claim", checkUser(t, source, fromClaim), "error: a client can forge x-api-key")
}

func TestOnlyTheUserIsAdvisedAnotherName(t *testing.T) {
	const key = "identity: {key: {header: x-api-key}}\nscopes: {contact: 1/s, upload: {rate: 1/s, by: key}}"
	expectOne(t, "key", checkFor(t, key, edited(t)), "first, or add a limit by address")
	expectOne(t, "user", checkUser(t, "{header: x-api-key}"), "name the identity other than user")
}

func TestAHeaderThatMayBeVerifiedIsOnlyAWarning(t *testing.T) {
	const (
		forged = "error: a client can forge x-client-id"
		maybe  = "warning: a client can forge x-client-id"
		listed = "{exact: x-client-id}"
	)
	for name, c := range map[string]finding{
		"a server gets it":             {maybe, []edit{httpService(listed, "")}},
		"a server gets and returns it": {maybe, []edit{httpService(listed, listed)}},
		"a server never gets it":       {forged, []edit{httpService("", "")}},
		"it is api_key_auth's key":     {maybe, []edit{keyAuth("{header: x-client-id}", "")}},
		"a script reads it":            {maybe, []edit{script("h:get('x-client-id')")}},
		"a script sets it":             {forged, []edit{script("h:add('X-Client-ID', id)")}},
	} {
		expectOne(t, name, checkUser(t, "{header: x-client-id}", c.edits...), c.want)
	}
}

func TestAScopedRouteWithoutItsAuthFilterIsFound(t *testing.T) {
	const (
		jwt       = "envoy.filters.http.jwt_authn"
		off       = "{disabled: true}"
		required  = "requires: {provider_name: issuer}"
		disabled  = `warning: this route's scope needs the identity user, which is not verified here, since the filter "`
		uncovered = "no rule of jwt_authn looks for a token on "
	)
	rules := func(list string) edit { return set(rig.EnvoyJWT+"/rules", "["+list+"]") }
	firstRule := func(match string) edit { return add(rig.EnvoyJWT+"/rules", "[{match: {"+match+"}}]") }
	offOnHost := add(hostFilters, "{"+jwt+": "+off+"}")
	named := onRoute(uploadRoute, jwt, "{requirement_name: a}")
	for name, c := range map[string]finding{
		"disabled":                   {disabled, []edit{onRoute(uploadRoute, jwt, off)}},
		"left out":                   {disabled, []edit{onRoute(uploadRoute, jwt, leftOut)}},
		"disabled on the host":       {disabled, []edit{offOnHost}},
		"enabled again on the route": {"", []edit{offOnHost, named}},
		"disabled where no scope is": {"", []edit{onRoute(catchAll, jwt, off)}},
		"a rule for other paths":     {uncovered + `"/upload"`, []edit{rules("{match: {prefix: /api}, " + required + "}")}},
		"a rule for one spelling":    {uncovered + `"/UPLOAD"`, []edit{rules("{match: {prefix: /upload}, " + required + "}")}},
		"a rule for every spelling":  {"", []edit{rules("{match: {prefix: /upload, case_sensitive: false}, " + required + "}")}},
		"a rule that asks nothing":   {uncovered, []edit{firstRule("prefix: /up")}},
		"a rule for preflights":      {"", []edit{firstRule("prefix: /, headers: [{name: ':method'}]")}},
		"the route's requirement":    {"", []edit{rules(""), named}},
	} {
		for _, source := range []string{"{header: x-user-id}", "{claim: sub}"} {
			expectOne(t, name+" for "+source, checkUser(t, source, c.edits...), c.want)
		}
	}
	ownOff := onRoute(uploadRoute, "auth", off)
	expectOne(t, "an own filter", checkUser(t, "{header: x-api-key}", earlier(ownAuth), ownOff), disabled)

	files := []edit{firstRoute("prefix: /files"), onRoute(rig.EnvoyRoutes+"/0", jwt, off)}
	expectOne(t, "scoped by the policy", check(t, edited(t, files...)), disabled)
}
