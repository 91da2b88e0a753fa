package docs

import (
	"regexp"
	"strings"
	"testing"

	"extauthz/internal/policyfile"
	"extauthz/internal/yamlfile"
	"extauthz/test/rig"
)

// envoyParts says, by how it starts, where a fragment goes in deploy/envoy.yaml.
var envoyParts = map[string]func(y *rig.YAML, block string){
	"- match:":                 func(y *rig.YAML, block string) { y.Add(rig.EnvoyRoutes, block) },
	"typed_per_filter_config:": func(y *rig.YAML, block string) { y.Add(rig.EnvoyRoutes+"/0", block) },
	"- name: envoy.filters.http.ext_authz": func(y *rig.YAML, block string) {
		y.Set(rig.EnvoyHTTP+"/http_filters/envoy.filters.http.ext_authz", " "+block[1:])
	},
	"- name: envoy.filters.http.jwt_authn": func(y *rig.YAML, block string) {
		y.Set(rig.EnvoyHTTP+"/http_filters/envoy.filters.http.jwt_authn", " "+block[1:])
	},
	"- name: extauthz": func(y *rig.YAML, block string) { y.Set(rig.EnvoyClusters+"/extauthz", " "+block[1:]) },
	"layered_runtime:": func(y *rig.YAML, block string) {
		_, fields, _ := strings.Cut(block, "\n")
		y.Set("layered_runtime", fields)
	},
	"normalize_path:": func(y *rig.YAML, block string) {
		for line := range strings.Lines(block) {
			key, value, _ := strings.Cut(line, ":")
			y.Set(rig.EnvoyHTTP+"/"+key, value)
		}
	},
	"early_header_mutation_extensions:": func(y *rig.YAML, block string) {
		_, list, _ := strings.Cut(block, "\n")
		y.Set(rig.EnvoyHTTP+"/early_header_mutation_extensions", list)
	},
}

func TestPoliciesLoadAndEnvoyRunsTheFragments(t *testing.T) {
	t.Setenv("BILLING_STORE_URL", "memory:")
	r := rig.New(t)
	var fragments []func(*rig.YAML)
	policies := 0
	for _, page := range pages(r) {
		for _, block := range blocks(r, page, "yaml") {
			_, problems := yamlfile.Parse(page, []byte(strings.ReplaceAll(block, "\n---\n", "\n#")), 1000)
			if regexp.MustCompile(`(?m)^scopes:`).MatchString(block) {
				_, problems = policyfile.Parse(page, []byte(block))
				policies++
			}
			if len(problems) > 0 {
				t.Errorf("%s\nin:\n%s", problems, block)
			}
			for start, splice := range envoyParts {
				if strings.HasPrefix(block, start) {
					fragments = append(fragments, func(y *rig.YAML) { splice(y, block) })
				}
			}
		}
	}
	if policies < 3 || len(fragments) < len(envoyParts) {
		t.Fatalf("only %d policies and %d fragments were found", policies, len(fragments))
	}

	limiter := r.Extauthz("--policy", r.Path("deploy/policy.yaml"))
	envoy := r.EnvoyWith(rig.EnvoyConfig{Limiters: []string{limiter.Addr}, Edit: func(y *rig.YAML) {
		for _, splice := range fragments {
			splice(y)
		}
		rig.SetEndpoints(y, "extauthz", limiter.Addr)
	}})
	dump := r.File("dump.json", r.Client(envoy.AdminAddr).Get("/config_dump").Body)
	if said := shell(r, r.Path("."), "extauthz validate --policy "+r.File("policy.yaml", read(r, r.Path("deploy/policy.yaml"))+"  search: 9/s")+" --envoy "+dump); strings.Contains(said, "warning") {
		t.Errorf("validate warns of the docs' own settings:\n%s", said)
	}
	if got := envoy.User("alice").Get("/upload").Header.Get("X-Rate-Limit-Limit"); got != "20" {
		t.Errorf("with the docs' filter, cluster and routes, /upload has a limit of %q", got)
	}
}
