// Package yamlfile reads a YAML or JSON file as a tree with positions, within
// bounds that keep a hostile file from costing more than a large honest one.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"extauthz/internal/diagnostic"
)

const (
	maxNesting    = 64
	maxAliasDepth = 8
	// maxGrowth is how many values aliases may add to those that are written out.
	maxGrowth = 2_000_000
)

// Read returns a file's content, unless that is more than maxBytes.
func Read(path string, maxBytes int64) ([]byte, diagnostic.List) {
	var problems diagnostic.List
	file, err := os.Open(path)
	var content []byte
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, maxBytes+1))
	}
	if pathError := new(os.PathError); errors.As(err, &pathError) {
		problems.Add(path, 0, 0, diagnostic.Error, fmt.Sprintf("it cannot be read: %v; check the path and its permissions", pathError.Err))
	} else if int64(len(content)) > maxBytes {
		problems.Add(path, 0, 0, diagnostic.Error, fmt.Sprintf("it is larger than %d MiB; make it smaller", maxBytes>>20))
	}
	return content, problems
}

// countItems counts the marks that may start a value. A file has at most three
// values for each, so this bounds the tree before any of it is built.
func countItems(content []byte) int {
	items := 0
	for _, mark := range []string{",", "[", "{", "- ", "? "} {
		items += bytes.Count(content, []byte(mark))
	}
	return items + max(bytes.Count(content, []byte("\n")), bytes.Count(content, []byte("\r")))
}

// Parse returns the root of the one document in content, or else what is wrong.
// A value takes about 200 bytes in the tree, however short it is in the file,
// so maxItems bounds the file's lines and list items.
func Parse(name string, content []byte, maxItems int) (*yaml.Node, diagnostic.List) {
	var problems diagnostic.List
	fail := func(line, column int, text string) (*yaml.Node, diagnostic.List) {
		problems.Add(name, line, column, diagnostic.Error, text)
		return nil, problems
	}
	if countItems(content) > maxItems {
		return fail(1, 1, fmt.Sprintf("the file has more than %d lines and list items; make it smaller", maxItems))
	}
	loader, err := yaml.NewLoader(bytes.NewReader(content), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxNesting))))
	var root *yaml.Node
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err != nil || len(document.Content) == 0 || IsEmpty(document.Content[0]) {
			continue
		}
		if root != nil {
			return fail(document.Line, document.Column, "a second document starts here; remove the --- line, and merge the two")
		}
		root = document.Content[0]
	}
	if syntax := new(yaml.LoadError); errors.As(err, &syntax) {
		return fail(max(syntax.Mark.Line, 1), max(syntax.Mark.Column, 1), describe(syntax))
	}
	switch {
	case !errors.Is(err, io.EOF):
		return fail(1, 1, fmt.Sprintf("this is not YAML: %v; save the file as UTF-8 text", err))
	case root == nil:
		return fail(1, 1, "the file is empty; check that it is the right one")
	}
	a := aliases{sizes: map[*yaml.Node]extent{}}
	a.measure(root)
	if a.culprit != nil {
		return fail(a.culprit.Line, a.culprit.Column, fmt.Sprintf(
			"aliases nest more than %d deep here, or add more than %d values; write the values out", maxAliasDepth, maxGrowth))
	}
	return root, nil
}

func describe(syntax *yaml.LoadError) string {
	text := "this is not YAML: " + syntax.Message
	if syntax.ContextMsg != "" && syntax.ContextMark.Line > 0 {
		text += fmt.Sprintf(" (%s, from line %d)", syntax.ContextMsg, syntax.ContextMark.Line)
	}
	if syntax.Stage == yaml.ReaderStage {
		return text + "; save the file as UTF-8 text"
	}
	return text + "; use plain spaces and not tabs or no-break spaces, close brackets, and quote a value that has * : { or #"
}

// aliases measures what a tree grows to when its aliases are followed.
type aliases struct {
	sizes   map[*yaml.Node]extent // of the anchored nodes that have ended
	growth  int
	culprit *yaml.Node // the first alias past a bound
}

type extent struct{ values, depth int }

func (a *aliases) measure(node *yaml.Node) extent {
	if a.culprit != nil {
		return extent{}
	}
	size := extent{values: 1}
	if node.Kind == yaml.AliasNode {
		target, ended := a.sizes[node.Alias]
		size = extent{target.values, target.depth + 1}
		if a.growth += size.values; !ended || size.depth > maxAliasDepth || a.growth > maxGrowth {
			a.culprit = node
		}
	}
	for _, child := range node.Content {
		inner := a.measure(child)
		size = extent{size.values + inner.values, max(size.depth, inner.depth)}
	}
	if node.Anchor != "" {
		a.sizes[node] = size
	}
	return size
}

// Follow returns the node that an alias stands for, and any other as it is.
func Follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsEmpty reports whether a node is null.
func IsEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

// Pair is a key of a mapping and its value, with aliases followed.
type Pair struct{ Key, Value *yaml.Node }

// Pairs returns a mapping's pairs, and then those that it merges in with "<<".
func Pairs(mapping *yaml.Node) []Pair {
	pairs := make([]Pair, 0, len(mapping.Content)/2)
	var merged []*yaml.Node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		pair := Pair{Follow(mapping.Content[i]), Follow(mapping.Content[i+1])}
		sources := []*yaml.Node{pair.Value}
		if pair.Value.Kind == yaml.SequenceNode {
			sources = pair.Value.Content
		}
		if pair.Key.Value == "<<" && !slices.ContainsFunc(sources, func(n *yaml.Node) bool { return Follow(n).Kind != yaml.MappingNode }) {
			merged = append(merged, sources...)
		} else {
			pairs = append(pairs, pair)
		}
	}
	if merged == nil {
		return pairs
	}
	has := map[string]bool{}
	for _, pair := range pairs {
		has[pair.Key.Value] = true
	}
	for _, source := range merged {
		for _, pair := range Pairs(Follow(source)) {
			if !has[pair.Key.Value] {
				has[pair.Key.Value], pairs = true, append(pairs, pair)
			}
		}
	}
	return pairs
}
