package e2e

// The harness: assertions.

import (
	"strings"

	"extauthz/test/rig"
)

const checksTotal, signsTotal = "extauthz_checks_total", "extauthz_setup_signs_total"

func equal[V comparable](r *rig.Rig, what string, got, want V) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(r *rig.Rig, text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func lacks(r *rig.Rig, text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			r.Fatalf("%q shows in:\n%s", part, text)
		}
	}
}

// noCheckFailed checks that Envoy got an answer to every check, and so let nothing by unasked.
func noCheckFailed(r *rig.Rig, envoy *rig.Envoy) {
	r.Helper()
	equal(r, "checks that failed", envoy.Stat("http.public.ext_authz.error"), 0)
}
