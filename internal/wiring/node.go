package wiring

import (
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"extauthz/internal/yamlfile"
)

// node is a part of Envoy's configuration. The zero node is one that is absent,
// and every method takes it.
type node struct{ *yaml.Node }

func (n node) present() bool { return n.Node != nil }

func (n node) text() string {
	if !n.present() {
		return ""
	}
	return n.Value
}

func (n node) isTrue() bool { return strings.EqualFold(n.text(), "true") }

// pairs yields a mapping's keys and values.
func (n node) pairs() iter.Seq2[node, node] {
	return func(yield func(key, value node) bool) {
		if !n.present() || n.Kind != yaml.MappingNode {
			return
		}
		for _, pair := range yamlfile.Pairs(n.Node) {
			if !yield(node{pair.Key}, node{pair.Value}) {
				return
			}
		}
	}
}

// items returns a list's items. Envoy takes one alone as a list too.
func (n node) items() []node {
	if !n.present() || yamlfile.IsEmpty(n.Node) {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []node{n}
	}
	items := make([]node, len(n.Content))
	for i, item := range n.Content {
		items[i] = node{yamlfile.Follow(item)}
	}
	return items
}

func (n node) texts() []string {
	var texts []string
	for _, item := range n.items() {
		texts = append(texts, item.text())
	}
	return texts
}

// joined writes a list as a route's key may: with commas between.
func (n node) joined() string { return strings.Join(n.texts(), ",") }

func (n node) lists(text string) bool { return slices.Contains(n.texts(), text) }

// at follows field names, which Envoy takes as snake_case or camelCase.
func (n node) at(path ...string) node {
	for _, name := range path {
		parent := n
		n = node{}
		for key, value := range parent.pairs() {
			if key.Value == name || strings.EqualFold(key.Value, strings.ReplaceAll(name, "_", "")) {
				n = value
			}
		}
	}
	return n
}

// is reports whether n is a typed configuration whose type has that last name.
func (n node) is(typeName string) bool {
	return strings.HasSuffix(n.at("@type").text(), "."+typeName)
}

// find returns the mappings at or under n that are wanted, but none inside another.
func (n node) find(wanted func(node) bool) (found []node) {
	var walk func(node)
	walk = func(n node) {
		if n.Kind == yaml.MappingNode && wanted(n) {
			found = append(found, n)
			return
		}
		for _, child := range n.Content {
			walk(node{yamlfile.Follow(child)})
		}
	}
	if n.present() {
		walk(n)
	}
	return found
}

// has is a test, for find, of whether a mapping has a field.
func has(field string) func(node) bool {
	return func(n node) bool { return n.at(field).present() }
}
