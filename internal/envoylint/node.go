package envoylint

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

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

// is reports whether the node has this text, in either case.
func (n node) is(text string) bool { return strings.EqualFold(n.text(), text) }

func (n node) isTrue() bool { return n.is("true") }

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

// key is at for the key of a map, such as a filter's name, which has one spelling.
func (n node) key(name string) node {
	for key, value := range n.pairs() {
		if key.Value == name {
			return value
		}
	}
	return node{}
}

func (n node) number() float64 {
	number, _ := strconv.ParseFloat(n.text(), 64) // an absent field is 0
	return number
}

// duration reads a duration such as 0.25s, or returns otherwise if there is none.
func (n node) duration(otherwise time.Duration) time.Duration {
	if n.at("seconds").present() || n.at("nanos").present() {
		return time.Duration(n.at("seconds").number()*1e9 + n.at("nanos").number())
	}
	parsed, err := time.ParseDuration(n.text())
	if err != nil {
		return otherwise
	}
	return parsed
}

// unwrap returns a typed configuration's fields, and the last part of its type's name.
// A TypedStruct holds both one level down.
func (n node) unwrap() (fields node, typeName string) {
	fields = n
	url := n.at("@type").text()
	if strings.HasSuffix(url, ".TypedStruct") {
		fields = n.at("value")
		url = n.at("type_url").text()
	}
	return fields, url[strings.LastIndexByte(url, '.')+1:]
}

// mentions reports whether any value at or under n contains text, which is in lower case.
func (n node) mentions(text string) bool {
	if !n.present() {
		return false
	}
	if strings.Contains(strings.ToLower(n.Value), text) {
		return true
	}
	return slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return node{yamlfile.Follow(child)}.mentions(text) })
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
