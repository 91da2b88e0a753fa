// Package policyfile turns a policy file into a scope.Policy, or into the list of
// its mistakes, and watches the file for changes.
package policyfile

import (
	"reflect"

	"extauthz/internal/diagnostic"
	"extauthz/internal/scope"
	"extauthz/internal/throttle"
	"extauthz/internal/yamlfile"
)

// MaxBytes is the size of the largest policy file.
const MaxBytes = 16 << 20

// maxItems bounds its lines and list items.
const maxItems = 1_000_000

// Parse returns the policy in content, which is nil if the diagnostics have an error.
func Parse(name string, content []byte) (*scope.Policy, diagnostic.List) {
	root, problems := yamlfile.Parse(name, content, maxItems)
	if root == nil {
		return nil, problems
	}
	var doc document
	r := &report{file: name}
	(&reader{r, map[reflect.Type]map[string]int{}}).read(root, reflect.ValueOf(&doc).Elem(), "the policy")
	policy := compile(r, &doc)
	if r.list.Failed() {
		policy = nil
	}
	return policy, r.list.Sorted()
}

// ForRate returns the policy that holds every address to one rate.
func ForRate(rate throttle.Rate) *scope.Policy {
	policy, _ := Parse("--rate", []byte("{always: address, path_parameters: anywhere, scopes: {address: {by: address, rate: "+rate.String()+"}}}"))
	return policy
}
