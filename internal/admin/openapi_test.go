package admin

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/invopop/jsonschema"

	"extauthz/test/rig"
)

var update = flag.Bool("update", false, "write page/openapi.json from the endpoints")

type (
	content map[string]struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
	body struct {
		Description string  `json:"description"`
		Content     content `json:"content"`
	}
	parameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	operation struct {
		Summary     string                     `json:"summary"`
		Parameters  []parameter                `json:"parameters,omitempty"`
		RequestBody *body                      `json:"requestBody,omitempty"`
		Responses   map[string]json.RawMessage `json:"responses"`
	}
)

const frame = `{"openapi": "3.0.3",
"info": {"title": "extauthz admin API", "version": "1", "description": "A JSON body may have up to 1 MiB."},
"servers": [{"url": "http://127.0.0.1:9193"}], "security": [{}, {"token": []}], "paths": PATHS,
"components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "responses": {"failure": FAILURE}}}`

func schemaOf(t reflect.Type) *jsonschema.Schema {
	schema := (&jsonschema.Reflector{DoNotReference: true, Anonymous: true}).ReflectFromType(t)
	schema.Version = ""
	return schema
}

func encode[T any](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

func describe(e endpoint) operation {
	o := operation{Summary: e.summary, Responses: map[string]json.RawMessage{
		"200":     encode(body{"Done.", content{"application/json": {schemaOf(e.response)}}}),
		"default": json.RawMessage(`{"$ref": "#/components/responses/failure"}`),
	}}
	if !strings.HasSuffix(e.request.Name(), "Query") {
		o.RequestBody = &body{"The request.", content{"application/json": {schemaOf(e.request)}}}
		return o
	}
	for field := schemaOf(e.request).Properties.Oldest(); field != nil; field = field.Next() {
		o.Parameters = append(o.Parameters, parameter{field.Key, "query", field.Value.Description, &jsonschema.Schema{Type: "string"}})
	}
	if e.method == "POST" {
		o.RequestBody = &body{"The file.", content{"text/csv": {&jsonschema.Schema{Type: "string"}}}}
	}
	return o
}

func TestTheOpenAPIDocumentIsValidAndThatOfTheEndpoints(t *testing.T) {
	r := rig.New(t)
	paths := map[string]map[string]operation{}
	for _, e := range new(API).endpoints() {
		if paths[e.path] == nil {
			paths[e.path] = map[string]operation{}
		}
		paths[e.path][strings.ToLower(e.method)] = describe(e)
	}
	failure := body{
		"400: a wrong request. 401, 403: not the operator. 404: no such override. 413: too large. 422: a file with mistakes. " +
			"501: the store cannot hold overrides. 503: the store gave no answer.",
		content{"application/json": {schemaOf(reflect.TypeFor[APIError]())}},
	}
	placeholders := strings.NewReplacer("PATHS", string(encode(paths)), "FAILURE", string(encode(failure)))
	filled := placeholders.Replace(frame) + "\n"
	var want bytes.Buffer
	r.Must(json.Indent(&want, []byte(filled), "", " "))
	if *update {
		r.Must(os.WriteFile("page/openapi.json", want.Bytes(), 0o644))
	}
	if got, _ := os.ReadFile("page/openapi.json"); !bytes.Equal(got, want.Bytes()) {
		t.Error("page/openapi.json is out of date; run go test ./internal/admin -update")
	}
	document, err := openapi3.NewLoader().LoadFromData(want.Bytes())
	r.Must(err)
	r.Must(document.Validate(t.Context()))
}
