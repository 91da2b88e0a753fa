package envoylint_test

import (
	"fmt"
	"strings"
	"testing"

	"extauthz/test/rig"
)

type edit func(*rig.YAML)

func edited(t *testing.T, edits ...edit) string {
	y := rig.New(t).YAML("deploy/envoy.yaml")
	for _, e := range edits {
		e(y)
	}
	return y.String()
}

func add(path, entries string) edit { return func(y *rig.YAML) { y.Add(path, entries) } }
func set(path, value string) edit   { return func(y *rig.YAML) { y.Set(path, value) } }

const (
	ours          = "envoy.filters.http.ext_authz"
	filters       = rig.EnvoyHTTP + "/http_filters"
	uploadRoute   = rig.EnvoyRoutes + "/1"
	catchAll      = rig.EnvoyRoutes + "/2"
	hostFilters   = rig.EnvoyHost + "/typed_per_filter_config"
	earlyMutation = rig.EnvoyHTTP + "/early_header_mutation_extensions/0/typed_config/mutations"
	leftOut       = `{"@type": x.FilterConfig, disabled: true}`
	ownAuth       = `{name: auth, typed_config: {"@type": x.ExtAuthz, grpc_service: {envoy_grpc: {cluster_name: auth}}}}`
)

func extensions(keys string) string {
	return `{"@type": x.ExtAuthzPerRoute, check_settings: {context_extensions: {` + keys + `}}}`
}

func onRoute(route, filter, config string) edit {
	return add(route, fmt.Sprintf("{typed_per_filter_config: {%s: %s}}", filter, config))
}

func onHost(config string) edit { return add(hostFilters, "{"+ours+": "+config+"}") }

func firstRoute(match string) edit {
	return add(rig.EnvoyRoutes, "- {match: {"+match+"}, route: {cluster: app}}")
}

// later puts a filter after the check, in the router's place.
func later(filter string) edit { return set(filters+"/envoy.filters.http.router", filter) }

func earlier(filter string) edit { return add(filters, "["+filter+"]") }

func TestAScopeThatCannotApplyIsFound(t *testing.T) {
	const disabled = "error: this scope never applies, since the filter is disabled"
	exactUpload := set(uploadRoute+"/match", "{path_separated_prefix: /upload}")
	parametersCount := set(rig.EnvoyHTTP+"/route_config/ignore_path_parameters_in_path_matching", "false")
	for name, c := range map[string]struct {
		want  string
		edits []edit
	}{
		"a key that names no filter":  {`error: no filter is named "envoy.ext_authz"`, []edit{onRoute(catchAll, "envoy.ext_authz", extensions("scope: upload"))}},
		"the key of another filter":   {"warning: this names a scope of the policy, but \"auth\"", []edit{earlier(ownAuth), onRoute(catchAll, "auth", extensions("scope: upload"))}},
		"another filter's own scope":  {"", []edit{earlier(ownAuth), onRoute(catchAll, "auth", extensions("scope: write"))}},
		"an unknown scope on a host":  {`error: the policy has no scope "x"`, []edit{onHost(extensions("scope: x, other: y"))}},
		"disabled on the route":       {disabled, []edit{onRoute(uploadRoute, ours, "{disabled: true}")}},
		"left out on the route":       {disabled, []edit{onRoute(uploadRoute, ours, leftOut)}},
		"disabled where none is said": {"", []edit{onRoute(catchAll, ours, "{disabled: true}")}},
		"disabled on the host":        {disabled, []edit{onHost("{disabled: true}"), onRoute(rig.EnvoyRoutes+"/0", ours, extensions(""))}},
		"off until a route names it":  {disabled, []edit{add(filters+"/"+ours, "{disabled: true}"), onRoute(rig.EnvoyRoutes+"/0", ours, `{"@type": x.FilterConfig, config: {}}`)}},
		"disabled for one cluster only": {"", []edit{set(uploadRoute+"/route",
			"{weighted_clusters: {clusters: [{name: a}, {name: b, typed_per_filter_config: {"+ours+": "+leftOut+"}}]}}")}},
		"a host's scope, disabled on one route": {"", []edit{onHost(extensions("scope: upload")), firstRoute("path: /a"), onRoute(rig.EnvoyRoutes+"/0", ours, leftOut)}},
		"a cost that outranks a host's scope": {"does not apply here, since extauthz takes every key from the route's metadata", []edit{
			onHost(extensions("scope: upload")), add(catchAll, "{metadata: {filter_metadata: {extauthz: {cost: 2}}}}"),
		}},
		"behind a wider route":                  {"takes all its requests", []edit{exactUpload, firstRoute("prefix: /up")}},
		"behind the same route":                 {"takes all its requests", []edit{exactUpload, firstRoute("path_separated_prefix: /upload")}},
		"behind a narrower route":               {"", []edit{exactUpload, firstRoute("path: /upload")}},
		"behind a conditional route":            {"", []edit{firstRoute("prefix: /, headers: [{name: x-canary}]")}},
		"routes from elsewhere":                 {"warning: this listener's routes are not in the file", []edit{set(rig.EnvoyHTTP+"/route_config", "~"), add(rig.EnvoyHTTP, "{rds: {route_config_name: a}}")}},
		"a parameter misses it":                 {"warning: Java's servers ignore a ; parameter", []edit{exactUpload, parametersCount}},
		"the policy's routes catch a parameter": {"", []edit{set(uploadRoute+"/match", "{path: /files}"), parametersCount}},
		"cors after the check":                  {"warning: the cors filter comes after", []edit{later(`{typed_config: {"@type": x.Cors}}`)}},
	} {
		expectOne(t, name, check(t, edited(t, c.edits...)), c.want)
	}
}

func TestWhatThePolicyAndTheProxyDisagreeOn(t *testing.T) {
	const base = "default: contact\nscopes: {contact: 1/s, upload: 1/s"
	expectOne(t, "a scope with no route", checkFor(t, base+", search: 1/s}", edited(t)), "limit nothing on this proxy: search;")
	expectOne(t, "parameters anywhere", checkFor(t, base+"}\npath_parameters: anywhere", edited(t)), "warning: a request for /;x/a/b")
	expectOne(t, "hops", checkFor(t, base+"}", edited(t, add(rig.EnvoyHTTP, "{xff_num_trusted_hops: 1}"))), "warning: Envoy expects a proxy in front")
}

func TestAnIdentitysHeaderIsFollowedThroughTheFilters(t *testing.T) {
	const (
		key           = "key: {header: x-api-key}"
		authorization = "key: {header: authorization}"
		plan          = "key: {claim: sub}, plan: {header: x-plan}"
		invented      = "warning: no filter before this one verifies"
		tooLate       = "error: x-plan is set only after this filter"
		httpAuth      = `{name: auth, typed_config: {"@type": x.ExtAuthz, http_service: {authorization_response: {allowed_upstream_headers: {patterns: [{exact: x-plan}]}}}}}`
	)
	strip := add(earlyMutation, "[{remove: x-plan}]")
	for name, c := range map[string]struct {
		identity, want string
		edits          []edit
	}{
		"a key behind an auth filter":       {key, "", []edit{earlier(ownAuth)}},
		"a token behind an auth filter":     {authorization, "", []edit{earlier(ownAuth)}},
		"a key that nothing verifies":       {key, invented, nil},
		"a token that nothing verifies":     {authorization, invented, nil},
		"a key that is verified too late":   {key, invented, []edit{later(ownAuth)}},
		"a key that is removed":             {key, "keep it if clients are meant to send it", []edit{add(earlyMutation, "[{remove: x-api-key}]")}},
		"a token that jwt_authn removes":    {authorization, "set forward: true", []edit{earlier(ownAuth), set(rig.EnvoyJWT+"/providers/issuer/forward", "false")}},
		"a plan from an earlier filter":     {plan, "", []edit{strip, earlier(ownAuth)}},
		"a plan from a later filter":        {plan, tooLate, []edit{strip, later(ownAuth)}},
		"a plan from a later HTTP service":  {plan, tooLate, []edit{strip, later(httpAuth)}},
		"a plan from a later script":        {plan, tooLate, []edit{strip, later(`{typed_config: {"@type": x.Lua, inline_code: "h:replace('X-Plan', p)"}}`)}},
		"a plan from a later jwt_authn":     {plan, tooLate, []edit{strip, later(`{typed_config: {"@type": x.JwtAuthentication, providers: {a: {claim_to_headers: [{header_name: x-plan}]}}}}`)}},
		"a plan that a route adds":          {plan, tooLate, []edit{strip, add(catchAll, "{request_headers_to_add: [{header: {key: x-plan, value: pro}}]}")}},
		"a plan that nothing sets":          {plan, "error: x-plan is removed, and nothing sets it", []edit{strip}},
		"a plan that a client may send":     {plan, "error: a client can forge x-plan", nil},
		"a plan that a filter may not set":  {plan, "warning: a client can forge x-plan", []edit{earlier(ownAuth)}},
		"a plan whose bytes may be mangled": {plan, "set encode_raw_headers: true", []edit{strip, earlier(httpAuth), set(rig.EnvoyExtAuthz+"/encode_raw_headers", "false")}},
	} {
		got := checkFor(t, "identity: {"+c.identity+"}\ndefault: contact\nscopes: {contact: 1/s, upload: {rate: 1/s, by: key}}", edited(t, c.edits...))
		expectOne(t, name, got, c.want)
		if c.identity != plan && strings.Contains(got, "early_header_mutation") {
			t.Errorf("%s: removing a credential would break the login: %s", name, got)
		}
	}
}
