package policyfile

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"extauthz/test/rig"
)

var update = flag.Bool("update", false, "write policy.schema.json from the types")

const schemaPath = "../../deploy/policy.schema.json"

// schemaOf follows the rules by which the reader fills a type in.
func schemaOf(t reflect.Type, enum string, definitions jsonschema.Definitions) *jsonschema.Schema {
	either := func(schemas ...*jsonschema.Schema) *jsonschema.Schema { return &jsonschema.Schema{AnyOf: schemas} }
	empty := &jsonschema.Schema{Type: "null"}
	_, isTable := reflect.New(t).Interface().(anyTable)
	switch {
	case t == reflect.TypeFor[text]() && enum != "":
		schema := new(jsonschema.Schema)
		for value := range strings.SplitSeq(enum, ",") {
			schema.Enum = append(schema.Enum, value)
		}
		return schema
	case t == reflect.TypeFor[text]():
		return &jsonschema.Schema{Ref: "#/$defs/value"}
	case isTable:
		return either(&jsonschema.Schema{Type: "object", AdditionalProperties: schemaOf(t.Elem().Field(1).Type, "", definitions)}, empty)
	case t.Kind() == reflect.Slice:
		item := schemaOf(t.Elem(), enum, definitions)
		list := either(item, &jsonschema.Schema{Type: "array", Items: item})
		if t != reflect.TypeFor[[]text]() {
			list.AnyOf = append(list.AnyOf, empty)
		}
		return list
	}
	object := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties(), AdditionalProperties: jsonschema.FalseSchema}
	name := strings.TrimSuffix(t.Name(), "Spec")
	definitions[name] = object
	for i := firstKeyField; i < t.NumField(); i++ {
		tag := t.Field(i).Tag
		property := schemaOf(t.Field(i).Type, tag.Get("enum"), definitions)
		property.Description = tag.Get("doc")
		object.Properties.Set(tag.Get("key"), property)
		if tag.Get("short") != "" {
			object.Required = []string{tag.Get("key")}
			definitions[name] = either(&jsonschema.Schema{Type: "string", Description: property.Description}, object)
		}
	}
	return &jsonschema.Schema{Ref: "#/$defs/" + name}
}

func TestTheSchemaIsThatOfTheTypes(t *testing.T) {
	r := rig.New(t)
	definitions := jsonschema.Definitions{"value": {AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}}}
	schema := schemaOf(reflect.TypeFor[document](), "", definitions)
	schema.Version = jsonschema.Version
	schema.Title = "extauthz policy"
	schema.Definitions = definitions
	want, err := json.MarshalIndent(schema, "", "  ")
	r.Must(err)
	want = append(want, '\n')
	if *update {
		r.Must(os.WriteFile(schemaPath, want, 0o644))
	}
	if got, _ := os.ReadFile(schemaPath); !bytes.Equal(got, want) {
		t.Error("the schema is out of date; run go test ./internal/policyfile -update")
	}
}

func TestTheSchemaTakesTheShippedPoliciesAndNoWrongKey(t *testing.T) {
	r := rig.New(t)
	schema, err := validator.NewCompiler().Compile(schemaPath)
	r.Must(err)
	check := func(content []byte) error {
		var value map[string]any
		r.Must(yaml.Unmarshal(content, &value))
		return schema.Validate(value)
	}
	examples, err := filepath.Glob("../../examples/*.yaml")
	r.Must(err)
	for _, path := range append(examples, "../../deploy/policy.yaml") {
		file := Read(path)
		if _, problems := file.Policy(); len(problems) > 0 {
			t.Error(problems)
		}
		if err := check(file.Content); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, wrong := range []string{"scops: {}", "scopes: {a: {rate: 1/s, algorithm: bucket}}", "scopes: {a: [{by: user}]}"} {
		if check([]byte(wrong)) == nil {
			t.Errorf("the schema takes %s", wrong)
		}
	}
}
