package policyfile

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"extauthz/internal/yamlfile"
)

// reader fills a document from YAML. Unlike the library's decoder it keeps
// positions, and goes on after a mistake, so that one run lists them all.
type reader struct {
	*report
	layouts map[reflect.Type]structLayout // a cache for layoutOf
}

// readDocument reads the tree under root, and adds its mistakes to problems.
func readDocument(problems *report, root *yaml.Node) *document {
	r := reader{report: problems, layouts: map[reflect.Type]structLayout{}}
	doc := new(document)
	r.read(root, reflect.ValueOf(doc).Elem(), "the policy")
	return doc
}

func positionOf(node *yaml.Node) position { return position{node.Line, node.Column} }

// read fills into from node. name is what messages call the node, usually its key.
func (r *reader) read(node *yaml.Node, into reflect.Value, name string) {
	if target, isText := into.Addr().Interface().(*text); isText {
		*target = r.readText(node, name)
		return
	}
	if into.Kind() == reflect.Struct {
		r.readStruct(node, into, name)
		return
	}
	// A section may be empty, as it is when all its items are commented out.
	// A list of plain values may not, so readText gets to report that.
	if yamlfile.IsEmpty(node) && into.Type() != reflect.TypeFor[[]text]() {
		return
	}
	if _, isTable := into.Addr().Interface().(anyTable); isTable {
		r.readTable(node, into, name)
		return
	}
	r.readList(node, into, name)
}

func (r *reader) readList(node *yaml.Node, into reflect.Value, name string) {
	items := yamlfile.Items(node)
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		r.read(yamlfile.Follow(item), into.Index(i), name)
	}
}

func (r *reader) readText(node *yaml.Node, name string) text {
	t := text{position: positionOf(node)}
	value := strings.TrimSpace(node.Value)
	switch {
	case node.Kind != yaml.ScalarNode:
		r.fail(t.position, "%.80s takes one plain value here; remove the list or mapping", name)
	case value == "" || yamlfile.IsEmpty(node):
		r.fail(t.position, "%.80s has no value; give it one (for a rate with no limit, write unlimited), or remove it", name)
	case strings.Contains(value, "${"):
		t.Value = r.expandVariables(t.position, value)
	default:
		t.Value = value
	}
	return t
}

var variableReference = regexp.MustCompile(`\$\{\w+\}`)

// expandVariables replaces each ${NAME} with that environment variable. It returns "" after a mistake.
func (r *reader) expandVariables(at position, value string) string {
	problemsBefore := len(r.list)
	withoutReferences := variableReference.ReplaceAllString(value, "")
	if strings.Contains(withoutReferences, "${") {
		r.fail(at, "a ${ here does not start a valid variable; write ${NAME}, with no default value")
	}
	expanded := variableReference.ReplaceAllStringFunc(value, func(reference string) string {
		name := strings.Trim(reference, "${}")
		replacement := strings.TrimSpace(os.Getenv(name))
		if replacement == "" {
			r.fail(at, "%s is unset or empty; set that environment variable", reference)
		}
		return replacement
	})
	if len(r.list) > problemsBefore {
		return ""
	}
	return expanded
}

// uniquePairs returns a mapping's pairs. It reports and drops those that repeat a key.
func (r *reader) uniquePairs(node *yaml.Node) []yamlfile.Pair {
	all := yamlfile.Pairs(node)
	unique := all[:0] // Filter in place, since a mapping may be very large.
	lineOfKey := make(map[string]int, len(all))
	for _, pair := range all {
		key := pair.Key
		if line, repeated := lineOfKey[key.Value]; repeated {
			r.fail(positionOf(key), "%.80q is already set on line %d; keep one, or merge the two", key.Value, line)
			continue
		}
		lineOfKey[key.Value] = key.Line
		unique = append(unique, pair)
	}
	return unique
}

func (r *reader) readTable(node *yaml.Node, into reflect.Value, name string) {
	if node.Kind != yaml.MappingNode {
		r.fail(positionOf(node), "%s takes a mapping; write NAME: VALUE, with a space after the colon and no dash before", name)
		return
	}
	pairs := r.uniquePairs(node)
	into.Set(reflect.MakeSlice(into.Type(), len(pairs), len(pairs)))
	for i, pair := range pairs {
		keyField := into.Index(i).Field(0)
		valueField := into.Index(i).Field(1)
		r.read(pair.Key, keyField, "a name under "+name)
		r.read(pair.Value, valueField, pair.Key.Value)
	}
}

func (r *reader) readStruct(node *yaml.Node, into reflect.Value, name string) {
	layout := r.layoutOf(into.Type())
	problemsBefore := len(r.list)
	switch {
	case node.Kind == yaml.MappingNode:
		r.readFields(node, into, name)
	case node.Kind == yaml.ScalarNode && layout.hasShortForm:
		r.read(node, into.Field(layout.shortField), name)
	default:
		exampleKey := into.Type().Field(firstKeyField).Tag.Get("key")
		r.fail(positionOf(node), "%.80s takes a mapping here; write KEY: VALUE pairs, such as {%s: ...}", name, exampleKey)
	}
	// A struct gets a position only if it was read without a mistake. See readCleanly.
	if len(r.list) > problemsBefore {
		return
	}
	if target, ok := into.Addr().Interface().(positioned); ok {
		target.setPosition(positionOf(node))
	}
}

func (r *reader) readFields(mapping *yaml.Node, into reflect.Value, name string) {
	fieldByKey := r.layoutOf(into.Type()).fieldByKey
	for _, pair := range r.uniquePairs(mapping) {
		key := pair.Key.Value
		index, known := fieldByKey[key]
		if !known {
			fix := r.list.Suggest(key, maps.Keys(fieldByKey), "use one of its keys")
			r.fail(positionOf(pair.Key), "%.80q is not a key of %.80s; %s", key, name, fix)
			continue
		}
		r.read(pair.Value, into.Field(index), key)
	}
}

// firstKeyField is the index of a struct's first tagged field. Field 0 is the embedded position.
const firstKeyField = 1

// structLayout is what the tags of one of the document's structs say. Its numbers are field indexes.
type structLayout struct {
	fieldByKey   map[string]int
	hasShortForm bool
	shortField   int
}

func (r *reader) layoutOf(structType reflect.Type) structLayout {
	if layout, cached := r.layouts[structType]; cached {
		return layout
	}
	layout := structLayout{fieldByKey: map[string]int{}}
	for i := firstKeyField; i < structType.NumField(); i++ {
		tag := structType.Field(i).Tag
		layout.fieldByKey[tag.Get("key")] = i
		if tag.Get("short") != "" {
			layout.hasShortForm = true
			layout.shortField = i
		}
	}
	r.layouts[structType] = layout
	return layout
}
