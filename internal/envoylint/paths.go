package envoylint

import (
	"cmp"
	"slices"

	"extauthz/internal/scope"
)

var safeSlashActions = []string{"REJECT_REQUEST", "UNESCAPE_AND_REDIRECT", "UNESCAPE_AND_FORWARD"}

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
	if !slices.Contains(safeSlashActions, m.at("path_with_escaped_slashes_action").text()) {
		c.warn(m.node, advice, "/a%2Fb", "path_with_escaped_slashes_action: UNESCAPE_AND_REDIRECT")
	}
	c.checkParameters(m, r, scopeNames(said["scope"].value.joined()))
}

// checkParameters checks that a ; parameter cannot take a request away from the route's scopes.
func (c *checker) checkParameters(m *manager, r route, names []string) {
	if c.policy.PathParameters == scope.Nowhere {
		return
	}
	if c.policy.PathParameters == scope.Anywhere {
		if !c.policyRepeats(r, usualPaths(r.at("match")), names) {
			c.warn(m.node, "a request for /;x/a/b may reach the application's /a/b under another route's scope; "+
				"set path_parameters: last in the policy, or repeat every scoped route under the policy's routes")
		}
		return
	}
	ignored := r.table.at("ignore_path_parameters_in_path_matching").isTrue()
	if !ignored && c.parameterEscapes(r, names) {
		c.warn(r.node, "Java's servers ignore a ; parameter, but a path that ends in one misses this route and its scope; "+
			"set ignore_path_parameters_in_path_matching: true on the route table, or repeat the route under the policy's routes")
	}
}

// parameterEscapes reports whether /a;x gets fewer scopes than the route for /a gives.
func (c *checker) parameterEscapes(r route, names []string) bool {
	match := r.at("match")
	if len(names) == 0 || match.at("prefix").present() {
		return false
	}
	path := cmp.Or(match.at("path").text(), match.at("path_separated_prefix").text())
	if path == "" {
		// The route has a pattern, which the policy's routes may or may not cover.
		return len(c.policy.Routes.All()) == 0
	}
	return !c.policyRepeats(r, []string{path}, names)
}

// policyRepeats reports whether the policy gives each of the paths these scopes without Envoy's help.
func (c *checker) policyRepeats(r route, paths, names []string) bool {
	gives := func(request *scope.Described) bool { return c.policyGives(request, names) }
	for _, path := range paths {
		if !slices.ContainsFunc(r.requestsFor(path), gives) {
			return false
		}
	}
	return len(paths) > 0
}

func (c *checker) policyGives(request *scope.Described, names []string) bool {
	var s scope.Resolution
	c.policy.Resolve(request, nil, &s)
	// With no names to compare, any route of the policy counts.
	if len(names) == 0 || slices.Equal(names, []string{redacted}) {
		return s.Routing.Route().Says()
	}
	for _, name := range names {
		if !slices.ContainsFunc(s.Routing.Scopes, func(chosen scope.Chosen) bool { return chosen.Name == name }) {
			return false
		}
	}
	return true
}
