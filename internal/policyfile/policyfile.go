// Package policyfile turns a policy file into a scope.Policy, or into the list of
// its mistakes, and watches the file for changes.
package policyfile

import (
	"extauthz/internal/diagnostic"
	"extauthz/internal/scope"
	"extauthz/internal/throttle"
	"extauthz/internal/yamlfile"
)

// MaxBytes is the size of the largest policy file.
const MaxBytes = 16 << 20

// maxItems bounds a policy file's lines and list items.
const maxItems = 1_000_000

// Parse returns the policy in content, which is nil if the diagnostics have an error.
func Parse(name string, content []byte) (*scope.Policy, diagnostic.List) {
	root, problems := yamlfile.Parse(name, content, maxItems)
	if root == nil {
		return nil, problems
	}
	r := &report{file: name}
	doc := readDocument(r, root)
	policy := compile(r, doc)
	if r.list.Failed() {
		policy = nil
	}
	return policy, r.list.Sorted()
}

// ForRate returns the policy that limits every address to one rate.
func ForRate(rate throttle.Rate) *scope.Policy {
	content := "{always: address, path_parameters: anywhere, scopes: {address: {by: address, rate: " + rate.String() + "}}}"
	policy, _ := Parse("--rate", []byte(content))
	return policy
}
