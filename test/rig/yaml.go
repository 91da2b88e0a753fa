package rig

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// YAML is a document to edit, so that a test can run a shipped file with a few changes.
//
// A path has steps with "/" between them. A step is a key of a mapping, or for a list an index
// or the name of an item. A path that leads nowhere fails the test. Values are YAML text.
type YAML struct {
	rig  *Rig
	root *yaml.Node
}

// YAML reads a file of the checkout, such as "deploy/envoy.yaml".
func (r *Rig) YAML(name string) *YAML {
	r.Helper()
	text, err := os.ReadFile(r.Path(name))
	r.Must(err)
	y := &YAML{rig: r}
	y.root = y.parse(string(text))
	return y
}

// Set replaces the value at path.
func (y *YAML) Set(path, value string) {
	y.rig.Helper()
	*y.find(path) = *y.parse(value)
}

// Add puts the entries of a mapping, or the items of a list, first in the one at path.
func (y *YAML) Add(path, entries string) {
	y.rig.Helper()
	node, more := y.find(path), y.parse(entries)
	if node.Kind != more.Kind {
		y.rig.Fatalf("cannot add %s to %s, which is another kind of value", entries, path)
	}
	node.Content = slices.Concat(more.Content, node.Content)
}

// String returns the document as it now stands.
func (y *YAML) String() string {
	y.rig.Helper()
	text, err := yaml.Marshal(y.root)
	y.rig.Must(err)
	return string(text)
}

func (y *YAML) parse(text string) *yaml.Node {
	y.rig.Helper()
	var document yaml.Node
	y.rig.Must(yaml.Unmarshal([]byte(text), &document))
	if len(document.Content) == 0 {
		y.rig.Fatalf("%q holds no YAML value", text)
	}
	return document.Content[0]
}

func (y *YAML) find(path string) *yaml.Node {
	y.rig.Helper()
	node := y.follow(path)
	if node == nil {
		y.rig.Fatalf("the document has nothing at %s", path)
	}
	return node
}

func (y *YAML) follow(path string) *yaml.Node {
	node := y.root
	for step := range strings.SplitSeq(path, "/") {
		if node = child(node, step); node == nil {
			break
		}
	}
	return node
}

func child(node *yaml.Node, step string) *yaml.Node {
	for i, item := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && item.Value == step {
			return node.Content[i+1]
		}
		if node.Kind == yaml.SequenceNode {
			if name := child(item, "name"); step == strconv.Itoa(i) || name != nil && name.Value == step {
				return item
			}
		}
	}
	return nil
}
