package spec

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/slipway-eks/slipway/api"
)

var update = flag.Bool("update", false, "write schema.json again")

func TestSchemaIsCurrent(t *testing.T) {
	path, err := filepath.Abs("schema.json")
	require.NoError(t, err)
	generated := generateSchema(t)
	if *update {
		require.NoError(t, os.WriteFile(path, generated, 0o644))
		return
	}
	require.Equal(t, string(generated), string(Schema()), "the api types changed: run make docs")
}

// generateSchema takes the descriptions from the api's doc comments, which only its source has.
func generateSchema(t *testing.T) []byte {
	t.Chdir("../..")
	source := &jsonschema.Reflector{}
	require.NoError(t, source.AddGoComments("github.com/slipway-eks/slipway", "api"))
	reflector := &jsonschema.Reflector{
		Anonymous: true, ExpandedStruct: true, Mapper: specialSchema,
		LookupComment: func(owner reflect.Type, field string) string {
			if field == "" {
				return ""
			}
			return description(source.CommentMap[owner.PkgPath()+"."+owner.Name()+"."+field])
		},
	}
	root := reflector.Reflect(api.Spec{})
	root.Title = "Slipway cluster spec"
	root.Properties.Value("apiVersion").Enum = []any{api.SpecAPIVersion}
	root.Properties.Set(keyExtends, &jsonschema.Schema{
		OneOf: specialSchema(reflect.TypeFor[api.Strings]()).OneOf, Description: "Files to build on, by their paths from this one. Only the command line reads them.",
	})
	root.Definitions["Zone"] = &jsonschema.Schema{OneOf: []*jsonschema.Schema{{Type: "string"}, root.Definitions["Zone"]}}
	root.Definitions["Record"].Properties.Value("type").Enum = anys(recordTypes())
	root.Definitions["Logging"].Properties.Value("retentionDays").Enum = anys(retentionPeriods())
	root.Properties.Value("controllers").Items.Enum = anys(append(controllerNames(),
		each(controllerNames(), func(name string) string { return "-" + name })...))
	root.Definitions["SelfManaged"].Properties.Value("controllerManagerOmits").Items.Enum = anys(workloadNames())
	for definition, field := range map[string]string{"AWS": "accountId", "Chart": "version", "Taint": "value"} {
		property := root.Definitions[definition].Properties.Value(field)
		property.Type, property.AnyOf = "", scalarSchema().AnyOf
	}
	data, err := json.MarshalIndent(root, "", "  ")
	require.NoError(t, err)
	return append(data, '\n')
}

func specialSchema(goType reflect.Type) *jsonschema.Schema {
	switch goType {
	case reflect.TypeFor[api.Version]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string", Pattern: minorVersion.String()}, {Type: "number"}}}
	case reflect.TypeFor[api.Strings]():
		return &jsonschema.Schema{OneOf: []*jsonschema.Schema{scalarSchema(), {Type: "array", Items: scalarSchema()}}}
	case reflect.TypeFor[api.NodeCount]():
		return &jsonschema.Schema{OneOf: []*jsonschema.Schema{{Type: "integer"}, {Type: "string"}}}
	case reflect.TypeFor[json.RawMessage]():
		return &jsonschema.Schema{Type: "object"}
	case reflect.TypeFor[map[string]string](), reflect.TypeFor[api.Labels]():
		return &jsonschema.Schema{Type: "object", AdditionalProperties: scalarSchema()}
	}
	if values := enumValues(goType); values != nil {
		return &jsonschema.Schema{Type: "string", Enum: anys(values)}
	}
	return nil
}

// scalarSchema is for text that people often leave unquoted.
func scalarSchema() *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}}
}

// description drops the Go name that a field's comment starts with.
func description(comment string) string {
	text := regexp.MustCompile(`^\w+ (is |are )?`).ReplaceAllString(strings.Join(strings.Fields(comment), " "), "")
	return strings.ToUpper(text[:1]) + text[1:]
}

func anys[T any](values []T) []any {
	var out []any
	for _, value := range values {
		out = append(out, value)
	}
	return out
}

func TestSchemaWithAValidator(t *testing.T) {
	document, err := validator.UnmarshalJSON(bytes.NewReader(Schema()))
	require.NoError(t, err)
	compiler := validator.NewCompiler()
	require.NoError(t, compiler.AddResource("spec.json", document))
	compiled, err := compiler.Compile("spec.json")
	require.NoError(t, err)
	check := func(text string) error {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		return compiled.Validate(value)
	}

	files, err := filepath.Glob("../../examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range append(files, "testdata/everything.yaml") {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, part := range splitDocuments(string(data)) {
			assert.NoError(t, check(part.text), file)
		}
		documents, err := Parse(file, data)
		require.NoError(t, err)
		for _, document := range documents {
			complete, err := Marshal(WithDefaults(document.Spec))
			require.NoError(t, err)
			assert.NoError(t, check(string(complete)), file)
		}
	}
	for _, wrong := range []string{
		"aws: {region: us-east-1}", "name: a\nnetwrk: {}", "name: a\nmode: manged",
		"name: a\nnodeGroups: [{name: a, min: two}]", "name: a\ndns: {zones: [{nmae: a}]}",
	} {
		assert.Error(t, check(wrong), wrong)
	}
}
