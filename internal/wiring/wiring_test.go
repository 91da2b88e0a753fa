package wiring_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"extauthz/internal/policy"
	"extauthz/internal/wiring"
	"extauthz/test/rig"
)

const policyText = `
identity: {user: {header: x-user-id}, plan: {claim: plan}}
trusted_proxies: 1
default: contact
scopes: {contact: 1/s, upload: 1/s}`

func check(t *testing.T, envoy string) string {
	t.Helper()
	p, _ := policy.Parse("policy.yaml", []byte(policyText))
	return wiring.Check(rig.New(t).File("envoy.yaml", envoy), p).String()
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
		{
			hostSetting, hostSetting + inFilter + "typed_per_filter_config: {envoy.filters.http.ext_authz: {check_settings: {context_extensions: {scope: x, other: y, cost: '[redacted]'}}}}",
			`error: the policy has no scope "x"`,
		},
		{" metadata_context_namespaces: [envoy.filters.http.jwt_authn]", "", "error: identity plan is a claim, and this filter never sends claims"},
		{"payload_in_metadata: jwt_payload", "", "error: identity plan is a claim, and this filter passes on no claims"},
		{"v3.JwtAuthentication", "v3.Other", "error: identity plan is a claim, and no jwt_authn filter runs before"},
		{"- remove: x-user-id", "- remove: x-other", "error: a client can forge x-user-id"},
		{"- remove: x-user-id", "- remove_on_match: {key_matcher: {prefix: x-user-}}", ""},
		{filterSetting, "allowed_headers: {patterns: [{exact: x-forwarded-for}, {exact: X-User-ID}]}", "error: allowed_headers drops x-user-id"},
		{filterSetting, "allowed_headers: {patterns: [{exact: x-forwarded-for}, {exact: X-User-ID, ignore_case: true}]}", ""},
		{filterSetting, "disallowed_headers: {patterns: [{safe_regex: {regex: 'x-u.*'}}]}", "error: disallowed_headers drops x-user-id"},
		{"explicit_http_config: {http2_protocol_options: {}}", "explicit_http_config: {http_protocol_options: {}}", "does not use HTTP/2"},
		{"envoy_grpc: {cluster_name: extauthz}", "envoy_grpc: {cluster_name: limiter}", `error: there is no cluster "limiter"`},
		{"v3.ExtAuthz", "v3.Other", "error: no listener has an ext_authz filter"},
		{"{filter_metadata: {extauthz: {scope: upload}}}", "{extauthz: {scope: upload}}", "error: this lacks a level"},
		{"retry_on: connect-failure,", "retry_on: 5xx,", "warning: a retry on 5xx"},
		{", max_interval: 60s", "", "warning: Envoy ends each try after the back-off's max_interval, here 100ms"},
		{"normalize_path: true", "", "warning: a request for /x/../a/b"},
		{"merge_slashes: true", "", "warning: a request for /a//b"},
		{"UNESCAPE_AND_REDIRECT", "KEEP_UNCHANGED", "warning: a request for /a%2Fb"},
		{"max_requests:", "max_connections:", "warning: past 1,024 checks in flight"},
		{"failure_mode_allow: true", "", "warning: while extauthz is unreachable"},
		{"failure_mode_allow: true", "status_on_error: {code: 503}", ""},
	} {
		if !strings.Contains(shipped(t), c.old) {
			t.Fatalf("deploy/envoy.yaml no longer has %q", c.old)
		}
		got := check(t, strings.Replace(shipped(t), c.old, c.new, 1))
		if !strings.Contains(got, c.want) || strings.Contains(got, "\n") || c.want == "" && got != "" {
			t.Errorf("with %q for %q:\n got %s\nwant %s", c.new, c.old, got, c.want)
		}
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

func TestAHeaderThatIsSetTooLateIsFound(t *testing.T) {
	envoy := shipped(t)
	from, to := strings.Index(envoy, "- name: envoy.filters.http.jwt_authn"), strings.Index(envoy, "- name: envoy.filters.http.ext_authz")
	router := strings.Index(envoy, "- name: envoy.filters.http.router")
	if got := check(t, envoy[:from]+envoy[to:router]+envoy[from:to]+envoy[router:]); !strings.Contains(got, "jwt_authn sets x-user-id only after") {
		t.Error(got)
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
