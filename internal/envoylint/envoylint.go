// Package envoylint finds the mistakes by which an Envoy configuration would
// fail a policy without a word. It reads a bootstrap file or an admin
// config_dump, works out what Envoy would do on each route, and compares that
// with what the file and the policy say. It links none of Envoy's types.
package envoylint

import (
	"fmt"

	"extauthz/internal/diagnostic"
	"extauthz/internal/scope"
	"extauthz/internal/yamlfile"
)

// A large mesh's dump has tens of megabytes.
const (
	maxBytes = 256 << 20
	maxItems = 6_000_000
)

// Check lists what the Envoy configuration at path gets wrong for policy.
func Check(path string, policy *scope.Policy) diagnostic.List {
	content, problems := yamlfile.Read(path, maxBytes)
	if problems != nil {
		return problems
	}
	root, problems := yamlfile.Parse(path, content, maxItems)
	if root == nil {
		return problems
	}
	c := &checker{file: path, policy: policy, config: readConfig(node{root})}
	c.check()
	return c.list.Sorted()
}

type checker struct {
	file   string
	policy *scope.Policy
	config config
	list   diagnostic.List
}

func (c *checker) fail(at node, format string, args ...any) {
	c.report(diagnostic.Error, at, format, args...)
}

func (c *checker) warn(at node, format string, args ...any) {
	c.report(diagnostic.Warning, at, format, args...)
}

func (c *checker) report(severity diagnostic.Severity, at node, format string, args ...any) {
	if !at.present() {
		at = c.config.root
	}
	c.list.Add(c.file, at.Line, at.Column, severity, fmt.Sprintf(format, args...))
}

func (c *checker) check() {
	callsUs := false
	for _, m := range c.config.managers {
		for _, f := range m.ourFilters() {
			callsUs = true
			c.checkFilter(f)
			c.checkIdentities(m, f)
			c.checkAddress(m, f)
			c.checkBrowsers(m, f)
		}
	}
	if !callsUs {
		c.fail(c.config.root, "no listener has an ext_authz filter over gRPC, so nothing is limited; "+
			"add one, or if the listeners come from a control plane, give Envoy's /config_dump")
		return
	}
	c.checkScopes()
}
