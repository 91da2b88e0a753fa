package policyfile

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"extauthz/internal/diagnostic"
	"extauthz/internal/yamlfile"
)

// report collects a file's diagnostics. Each text is "what is wrong; the fix".
type report struct {
	file string
	list diagnostic.List
}

func (r *report) fail(at position, format string, args ...any) {
	r.list.Add(r.file, at.Line, at.Column, diagnostic.Error, fmt.Sprintf(format, args...))
}

func (r *report) warn(at position, format string, args ...any) {
	r.list.Add(r.file, at.Line, at.Column, diagnostic.Warning, fmt.Sprintf(format, args...))
}

// reader fills a document from YAML. Unlike the library's decoder it keeps
// positions, and goes on after a mistake, so that one run lists them all.
type reader struct {
	*report
	keys map[reflect.Type]map[string]int
}

func positionOf(node *yaml.Node) position { return position{node.Line, node.Column} }

// read fills into from node, which is the value of the key name.
func (r *reader) read(node *yaml.Node, into reflect.Value, name string) {
	_, isTable := into.Addr().Interface().(interface{ isTable() })
	switch target, isText := into.Addr().Interface().(*text); {
	case isText:
		*target = r.text(node, name)
	case into.Kind() == reflect.Struct:
		r.fields(node, into, name)
	case yamlfile.IsEmpty(node) && into.Type() != reflect.TypeFor[[]text](): // a section whose items are all commented out
	case isTable:
		r.table(node, into, name)
	default:
		items := []*yaml.Node{node}
		if node.Kind == yaml.SequenceNode {
			items = node.Content
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			r.read(yamlfile.Follow(item), into.Index(i), name)
		}
	}
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

func (r *reader) text(node *yaml.Node, name string) text {
	t := text{position: positionOf(node)}
	switch value := strings.TrimSpace(node.Value); {
	case node.Kind != yaml.ScalarNode:
		r.fail(t.position, "%.80s takes one plain value here; remove the list or mapping", name)
	case value == "" || yamlfile.IsEmpty(node):
		r.fail(t.position, "%.80s has no value; give it one (as a rate, no limit is unlimited), or remove it", name)
	case strings.Contains(value, "${"):
		t.Value = r.expand(t.position, value)
	default:
		t.Value = value
	}
	return t
}

func (r *reader) expand(at position, value string) string {
	before := len(r.list)
	if strings.Contains(variable.ReplaceAllString(value, ""), "${") {
		r.fail(at, "a ${ starts no variable; write ${NAME}, with no default value")
	}
	value = variable.ReplaceAllStringFunc(value, func(reference string) string {
		value := strings.TrimSpace(os.Getenv(reference[2 : len(reference)-1]))
		if value == "" {
			r.fail(at, "%s is unset or empty; set that environment variable", reference)
		}
		return value
	})
	if len(r.list) > before {
		return ""
	}
	return value
}

// pairs returns a mapping's pairs, without repeats, which it reports.
func (r *reader) pairs(node *yaml.Node) []yamlfile.Pair {
	all := yamlfile.Pairs(node)
	pairs, lines := all[:0], make(map[string]int, len(all))
	for _, pair := range all {
		if line, repeated := lines[pair.Key.Value]; repeated {
			r.fail(positionOf(pair.Key), "%.80q is already set on line %d; keep one, or merge the two", pair.Key.Value, line)
			continue
		}
		lines[pair.Key.Value], pairs = pair.Key.Line, append(pairs, pair)
	}
	return pairs
}

func (r *reader) table(node *yaml.Node, into reflect.Value, name string) {
	if node.Kind != yaml.MappingNode {
		r.fail(positionOf(node), "%s takes a mapping; write NAME: VALUE, with a space after the colon and no dash before", name)
		return
	}
	pairs := r.pairs(node)
	into.Set(reflect.MakeSlice(into.Type(), len(pairs), len(pairs)))
	for i, pair := range pairs {
		r.read(pair.Key, into.Index(i).Field(0), "a name under "+name)
		r.read(pair.Value, into.Index(i).Field(1), pair.Key.Value)
	}
}

func (r *reader) fields(node *yaml.Node, into reflect.Value, name string) {
	keys := r.keysOf(into.Type())
	short, hasShort := keys[""]
	if node.Kind != yaml.MappingNode && (!hasShort || node.Kind != yaml.ScalarNode) {
		first := into.Type().Field(1).Tag.Get("key")
		r.fail(positionOf(node), "%.80s takes a mapping here; write KEY: VALUE pairs, such as {%s: ...}", name, first)
		return
	}
	before := len(r.list)
	if node.Kind == yaml.ScalarNode {
		r.read(node, into.Field(short), name)
	}
	for _, pair := range r.pairs(node) {
		if index, known := keys[pair.Key.Value]; known && pair.Key.Value != "" {
			r.read(pair.Value, into.Field(index), pair.Key.Value)
			continue
		}
		named := maps.Clone(keys)
		delete(named, "")
		r.fail(positionOf(pair.Key), "%.80q is not a key of %.80s; %s", pair.Key.Value, name,
			r.list.Suggest(pair.Key.Value, maps.Keys(named), "use one of its keys"))
	}
	// What a mapping lacks is reported at its position. One with a wrong key
	// gets none, since that key is most likely the one it lacks.
	if placed, ok := into.Addr().Interface().(interface{ setPosition(position) }); ok && len(r.list) == before {
		placed.setPosition(positionOf(node))
	}
}

// keysOf returns the index of each of a struct's fields by key, and under "" the short one.
func (r *reader) keysOf(spec reflect.Type) map[string]int {
	keys := r.keys[spec]
	if keys == nil {
		keys = map[string]int{}
		for i := 1; i < spec.NumField(); i++ {
			keys[spec.Field(i).Tag.Get("key")] = i
			if spec.Field(i).Tag.Get("short") != "" {
				keys[""] = i
			}
		}
		r.keys[spec] = keys
	}
	return keys
}
