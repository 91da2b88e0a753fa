package envoylint

import (
	"cmp"
	"net/http"
	"slices"

	"extauthz/internal/scope"
)

// checkPaths checks that no other spelling of a path escapes what a route says.
// The policy's own routes need no such help, since they try every reading.
func (c *checker) checkPaths(m *manager, r route, said statements) {
	const advice = "a request for %s may reach the application's /a/b under another route's scope; set %s"
	if !m.at("normalize_path").isTrue() {
		c.warn(m.node, advice, "/x/../a/b", "normalize_path: true")
	}
	if !m.at("merge_slashes").isTrue() {
		c.warn(m.node, advice, "/a//b", "merge_slashes: true")
	}
	if !slices.Contains([]string{"REJECT_REQUEST", "UNESCAPE_AND_REDIRECT", "UNESCAPE_AND_FORWARD"}, m.at("path_with_escaped_slashes_action").text()) {
		c.warn(m.node, advice, "/a%2Fb", "path_with_escaped_slashes_action: UNESCAPE_AND_REDIRECT")
	}
	switch {
	case c.policy.PathParameters == scope.Anywhere:
		c.warn(m.node, advice, "/;x/a/b", "path_parameters: last in the policy")
	case c.policy.PathParameters == scope.Nowhere || r.table.at("ignore_path_parameters_in_path_matching").isTrue():
	case c.parameterEscapes(r, said["scope"].value):
		c.warn(r.node, "Java's servers ignore a ; parameter, but a path that ends in one misses this route and its scope; "+
			"set ignore_path_parameters_in_path_matching: true on the route table, or repeat the route under the policy's routes")
	}
}

var usualMethods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// parameterEscapes reports whether /a;x gets fewer scopes than the route for /a gives.
func (c *checker) parameterEscapes(r route, scopes node) bool {
	match := r.at("match")
	names := scopeNames(scopes.joined())
	if len(names) == 0 || match.at("prefix").present() {
		return false
	}
	path := cmp.Or(match.at("path").text(), match.at("path_separated_prefix").text())
	if path == "" { // a pattern, which the policy's routes may or may not cover
		return len(c.policy.Routes.All()) == 0
	}
	for _, host := range r.host.at("domains").texts() {
		for _, method := range usualMethods {
			if c.policyGives(&scope.Described{Verb: method, Authority: host, Resource: path}, names) {
				return false
			}
		}
	}
	return true
}

func (c *checker) policyGives(request *scope.Described, names []string) bool {
	var s scope.Resolution
	c.policy.Resolve(request, nil, &s)
	if slices.Equal(names, []string{redacted}) {
		return s.Routing.Route().Says()
	}
	for _, name := range names {
		if !slices.ContainsFunc(s.Routing.Scopes, func(chosen scope.Chosen) bool { return chosen.Name == name }) {
			return false
		}
	}
	return true
}
