// Package yamlfile reads a YAML or JSON file as a tree with positions. It bounds
// the file's size, nesting and aliases, so that a hostile file costs no more
// memory or time than a large valid one.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"extauthz/internal/diagnostic"
)

const maxNesting = 64

// Read returns a file's content. It also returns an error diagnostic if the
// file cannot be read, or is larger than maxBytes.
func Read(path string, maxBytes int64) ([]byte, diagnostic.List) {
	content, err := readAtMost(path, maxBytes+1)
	if pathError, ok := errors.AsType[*os.PathError](err); ok {
		return content, errorAt(path, 0, 0, "it cannot be read: %v; check the path and its permissions", pathError.Err)
	}
	if int64(len(content)) > maxBytes {
		return content, errorAt(path, 0, 0, "it is larger than %d MiB; make it smaller", maxBytes>>20)
	}
	return content, nil
}

func readAtMost(path string, maxBytes int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxBytes))
}

// errorAt returns a list that holds one error.
func errorAt(file string, line, column int, format string, args ...any) diagnostic.List {
	var problems diagnostic.List
	problems.Add(file, line, column, diagnostic.Error, fmt.Sprintf(format, args...))
	return problems
}

// Parse returns the root of the one document in content, or else what is wrong.
// A value takes about 200 bytes in the tree, however short it is in the file,
// so maxItems bounds the file's lines and list items.
func Parse(name string, content []byte, maxItems int) (*yaml.Node, diagnostic.List) {
	if countItems(content) > maxItems {
		return nil, errorAt(name, 1, 1, "the file has more than %d lines and list items; make it smaller", maxItems)
	}
	root, problems := loadOnlyDocument(name, content)
	if root == nil {
		return nil, problems
	}
	if alias := findExcessiveAlias(root); alias != nil {
		return nil, errorAt(name, alias.Line, alias.Column,
			"aliases nest more than %d deep here, or add more than %d values; write the values out", maxAliasDepth, maxAliasValues)
	}
	return root, nil
}

// countItems counts the lines and the punctuation that may start a value. A file
// has at most three values for each, so this bounds the tree before it is built.
func countItems(content []byte) int {
	items := 0
	for _, punctuation := range []string{",", "[", "{", "- ", "? "} {
		items += bytes.Count(content, []byte(punctuation))
	}
	lines := max(bytes.Count(content, []byte("\n")), bytes.Count(content, []byte("\r")))
	return items + lines
}

// loadOnlyDocument returns the root of the file's one document. It skips empty
// documents, such as the one after a final "---".
func loadOnlyDocument(name string, content []byte) (*yaml.Node, diagnostic.List) {
	limits := loaderlimits.New(loaderlimits.DepthValue(maxNesting))
	loader, err := yaml.NewLoader(bytes.NewReader(content), yaml.WithPlugin(limits))
	if err != nil {
		return nil, describeLoadError(name, err)
	}
	var root *yaml.Node
	for {
		var document yaml.Node
		err := loader.Load(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, describeLoadError(name, err)
		}
		if len(document.Content) == 0 || IsEmpty(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, errorAt(name, document.Line, document.Column, "a second document starts here; remove the --- line, and merge the two")
		}
		root = document.Content[0]
	}
	if root == nil {
		return nil, errorAt(name, 1, 1, "the file is empty; check that it is the right one")
	}
	return root, nil
}

func describeLoadError(name string, err error) diagnostic.List {
	const (
		encodingFix = "save the file as UTF-8 text"
		syntaxFix   = "use plain spaces and not tabs or no-break spaces, close brackets, and quote a value that has * : { or #"
	)
	loadError, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return errorAt(name, 1, 1, "this is not YAML: %v; %s", err, encodingFix)
	}
	cause := loadError.Message
	if loadError.ContextMsg != "" && loadError.ContextMark.Line > 0 {
		cause += fmt.Sprintf(" (%s, from line %d)", loadError.ContextMsg, loadError.ContextMark.Line)
	}
	fix := syntaxFix
	if loadError.Stage == yaml.ReaderStage {
		fix = encodingFix
	}
	line := max(loadError.Mark.Line, 1)
	column := max(loadError.Mark.Column, 1)
	return errorAt(name, line, column, "this is not YAML: %s; %s", cause, fix)
}
