package envoylint_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"extauthz/internal/envoylint"
	"extauthz/internal/policyfile"
	"extauthz/test/rig"
)

const policyText = `
identity: {user: {header: x-user-id}, plan: {claim: plan}}
trusted_proxies: 1
default: contact
scopes: {contact: 1/s, upload: 1/s}
routes: [{prefix: /files, scope: upload}]`

func check(t *testing.T, envoy string) string {
	t.Helper()
	return checkFor(t, policyText, envoy)
}

func checkFor(t *testing.T, policyText, envoy string) string {
	t.Helper()
	p, problems := policyfile.Parse("policy.yaml", []byte(policyText))
	if p == nil {
		t.Fatal(problems)
	}
	return envoylint.Check(rig.New(t).File("envoy.yaml", envoy), p).String()
}

// expectOne checks that there is one finding, which has want in it, or none if want is empty.
func expectOne(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || strings.Contains(got, "\n") || want == "" && got != "" {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func shipped(tb testing.TB) string {
	tb.Helper()
	content, err := os.ReadFile("../../deploy/envoy.yaml")
	if err != nil {
		tb.Fatal(err)
	}
	return string(content)
}

func TestTheShippedFileIsRightInEitherSpelling(t *testing.T) {
	camelCase := regexp.MustCompile(`\b[a-z0-9]+(_[a-z0-9]+)+:`).ReplaceAllStringFunc(shipped(t), func(key string) string {
		return regexp.MustCompile(`_.`).ReplaceAllStringFunc(key, func(s string) string { return strings.ToUpper(s[1:]) })
	})
	for _, envoy := range []string{shipped(t), camelCase} {
		if problems := check(t, envoy); problems != "" {
			t.Error(problems)
		}
	}
}

func TestEachMistakeIsFound(t *testing.T) {
	const filterSetting, hostSetting = "encode_raw_headers: true", `domains: ["*"]`
	const inFilter = "\n              "
	for _, c := range []struct{ old, new, want string }{
		{"scope: upload", "scope: [contact, uplod]", `error: the policy has no scope "uplod"; did you mean "upload"?`},
		{"scope: upload", "scopes: upload", `error: "scopes" is not a key of a route; did you mean "scope"?`},
		{"scope: upload", "cost: 1.5", `error: cost: "1.5" could be a fraction`},
		{"{extauthz: {scope: upload", "{ext_authz: {scope: upload", `error: extauthz reads no metadata under "ext_authz"`},
		{"{extauthz: {scope: upload", "{envoy.filters.http.ext_authz: {scope: upload", `error: extauthz reads no metadata under "envoy.filters`},
		{"{extauthz: {scope: upload", "{ratelimit: {scope: 'default, upload'", `warning: this names a scope of the policy, but extauthz reads no metadata under "ratelimit"`},
		{"{extauthz: {scope: upload", "{oauth: {scope: write", ""},
		{"{extauthz: {scope: upload", "{oauth: {scope: upload}, extauthz: {scope: upload", ""},
		{"scope: upload", "scope: None", `did you mean "none"?`},
		{"use_remote_address: true", "", "warning: behind a proxy at 127.0.0.1"},
		{"route_metadata_context_namespaces: [extauthz]", "", "error: routes have extauthz metadata, which this filter never sends"},
		{hostSetting, hostSetting + inFilter + "metadata: {filter_metadata: {extauthz: {scope: upload}}}", "error: Envoy does not send a virtual host's"},
		{" metadata_context_namespaces: [envoy.filters.http.jwt_authn]", "", "error: identity plan is a claim, and this filter never sends claims"},
		{"payload_in_metadata: jwt_payload", "", "error: identity plan is a claim, and this filter passes on no claims"},
		{"v3.JwtAuthentication", "v3.Other", "error: identity plan is a claim, and no jwt_authn filter runs before"},
		{"- remove: x-user-id", "- remove: x-other", "error: a client can forge x-user-id"},
		{"- remove: x-user-id", "- remove_on_match: {key_matcher: {prefix: x-user-}}", ""},
		{filterSetting, "allowed_headers: {patterns: [{exact: x-forwarded-for}, {exact: X-User-ID}]}", "error: this list keeps x-user-id from extauthz"},
		{filterSetting, "allowed_headers: {patterns: [{exact: x-forwarded-for}, {exact: X-User-ID, ignore_case: true}]}", ""},
		{filterSetting, "disallowed_headers: {patterns: [{safe_regex: {regex: 'x-u.*'}}]}", "error: this list keeps x-user-id from extauthz"},
		{filterSetting, "disallowed_headers: {patterns: [{exact: cookie}]}", "warning: extauthz may take a call with credentials"},
		{filterSetting, "shadow_mode: true", "warning: in shadow_mode"},
		{filterSetting, "filter_enabled: {default_value: {numerator: 100, denominator: MILLION}}", "warning: filter_enabled lets"},
		{filterSetting, "filter_enabled: {default_value: {numerator: 100}}", ""},
		{filterSetting, "with_request_body: {max_request_bytes: 30000000}", "warning: extauthz reads no body"},
		{"http2_protocol_options:", "http_protocol_options:", "does not use HTTP/2"},
		{"timeout: 600s", "timeout: 0.25s", "warning: a flood makes Envoy fall behind by more than this timeout of 250ms"},
		{"timeout: 600s", "", "this timeout of 200ms"},
		{"timeout: 600s", "timeout: 0s", ""},
		{"connect_timeout: 2s", "connect_timeout: 0.1s", "warning: a busy Envoy takes longer"},
		{"retry_host_predicate:", "other:", "warning: when a replica stops"},
		{"connection_keepalive:", "other:", "warning: with so long a timeout"},
		{"    health_checks:", "    other:", "warning: Envoy goes on sending checks to a frozen replica"},
		{"{value: 0}", "{value: 50}", "warning: when most replicas are unhealthy"},
		{"max_outbound_control_frames:", "other:", "warning: a client that cancels"},
		{`value_prefix: "bearer "`, `value_prefix: "Token "`, "warning: Envoy misses a token whose scheme is written bearer"},
		{"    per_connection_buffer_limit_bytes: 32768", "    listener_filters: [{name: envoy.filters.listener.proxy_protocol}]", "warning: the PROXY protocol already"},
		{"envoy_grpc: {cluster_name: extauthz}", "envoy_grpc: {cluster_name: limiter}", `error: there is no cluster "limiter"`},
		{"v3.ExtAuthz", "v3.Other", "error: no listener has an ext_authz filter"},
		{"{filter_metadata: {extauthz: {scope: upload}}}", "{extauthz: {scope: upload}}", "error: this lacks a level"},
		{"retry_on: connect-failure,", "retry_on: 5xx,", "warning: a retry on 5xx"},
		{", max_interval: 600s", "", "warning: Envoy ends each try after the back-off's max_interval, here 100ms"},
		{"normalize_path: true", "", "warning: a request for /x/../a/b"},
		{"merge_slashes: true", "", "warning: a request for /a//b"},
		{"UNESCAPE_AND_REDIRECT", "KEEP_UNCHANGED", "warning: a request for /a%2Fb"},
		{"max_requests: 4294967295", "max_requests: 1024", "set max_requests to 4294967295"},
		{"max_retries:", "other:", "set max_retries to"},
		{"failure_mode_allow: true", "", "warning: while extauthz is unreachable"},
		{"failure_mode_allow: true", "status_on_error: {code: 503}", ""},
	} {
		if !strings.Contains(shipped(t), c.old) {
			t.Fatalf("deploy/envoy.yaml no longer has %q", c.old)
		}
		expectOne(t, c.new+" for "+c.old, check(t, strings.Replace(shipped(t), c.old, c.new, 1)), c.want)
	}
}

func TestPathSettingsMatterOnlyWhereRoutesNameScopes(t *testing.T) {
	envoy := regexp.MustCompile(`merge_slashes: true|metadata: \{filter_metadata.*`).ReplaceAllString(shipped(t), "")
	if got := check(t, envoy); got != "" {
		t.Error(got)
	}
}

func TestAProxyOnThisHostNeedsTheRemoteAddress(t *testing.T) {
	envoy := strings.Replace(shipped(t), "use_remote_address: true", "use_remote_address: false", 1)
	if got := check(t, envoy); got != "" {
		t.Errorf("on every address: %s", got)
	}
	if got := check(t, strings.Replace(envoy, "0.0.0.0", "127.0.0.1", 1)); !strings.HasSuffix(got, "set use_remote_address: true") {
		t.Errorf("on loopback: %q", got)
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(shipped(f))
	f.Add(`{http_filters: {name: a, typed_config: {"@type": a.ExtAuthz, grpc_service: 1}}, route_config: {virtual_hosts: [[], {routes: ~}]}}`)
	f.Fuzz(func(t *testing.T, envoy string) {
		if !strings.Contains(envoy, "ExtAuthz") && !strings.Contains(envoy, `\`) && check(t, envoy) == "" {
			t.Fatal("a file with no filter passes")
		}
		check(t, envoy)
	})
}
