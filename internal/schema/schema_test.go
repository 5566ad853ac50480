package schema

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/manual"
)

const root = "../.."

var update = flag.Bool("update", false, "write the generated files again")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCommittedFilesAreCurrent(t *testing.T) {
	for path, want := range must(Files(root)) {
		if *update {
			if err := os.WriteFile(filepath.Join(root, path), want, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(must(os.ReadFile(filepath.Join(root, path))), want) {
			t.Errorf("%s is out of date: run %s", path, manual.Update)
		}
	}
}

func TestEveryRefinementNamesAField(t *testing.T) {
	source := must(readSource(root + "/rollout"))
	for _, key := range slices.AppendSeq(slices.Clone(mayBeEmpty), maps.Keys(refinements)) {
		if _, found := source.comments[key]; !found {
			t.Errorf("there is no field %s", key)
		}
	}
}

func TestDescriptionIsValidOpenAPI(t *testing.T) {
	description := must(openapi3.NewLoader().LoadFromFile(root + "/docs/schemas/openapi.json"))
	if err := description.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// validate judges YAML as an editor would.
func validate(text []byte) error {
	var tree yaml.Node
	if err := yaml.Unmarshal(text, &tree); err != nil {
		return err
	}
	keysAsText(&tree)
	var value any
	if err := tree.Decode(&value); err != nil {
		return err
	}
	schema := jsonschema.NewCompiler().MustCompile(root + "/docs/schemas/document.schema.json")
	return schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(value))))))
}

// keysAsText keeps a version such as 1.10 from becoming a key that JSON cannot have.
func keysAsText(node *yaml.Node) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			child.Tag = "!!str"
		}
		keysAsText(child)
	}
}

func TestTheManualsDocumentsValidateAsWrittenAndAsSent(t *testing.T) {
	page := string(must(os.ReadFile(root + "/docs/reference/documents.md")))
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, example := range examples {
		for text := range strings.SplitSeq(example[1], "---\n") {
			parsed, problems := document.Parse([]byte(text))
			if problems != nil {
				t.Fatal(problems)
			}
			for _, form := range [][]byte{[]byte(text), must(json.Marshal(parsed[0].Document))} {
				if err := validate(form); err != nil {
					t.Errorf("%v in:\n%s", err, form)
				}
			}
		}
	}
}

func TestSchemaAndParserAgree(t *testing.T) {
	const (
		shop  = "{kind: Rollout, app: shop, version: v2, locations: [eu-1], routes: [{endpoints: ['a:1']}], strategy: {steps: [{traffic: 10, hold: 5m}]}, checks: [{name: up, tcp: {}}]}"
		place = "{kind: Location, name: eu-1, router: {webhook: {url: 'http://a'}}}"
		abort = "{kind: Command, app: shop, action: abort}"
		split = "{kind: Weights, app: shop, weights: {v1: 20, v2: 80}}"
		stop  = "{kind: Freeze, name: holidays}"
		app   = "{kind: App, app: shop, environments: [staging], routes: [{endpoints: ['a:${param.port}']}], parameters: {port: 80}}"
		ship  = "{kind: Ship, app: shop, version: 1.10, links: {run: 'https://ci.test/1'}, needs: [{app: api, version: 2}]}"
	)
	for _, c := range []struct {
		document, old, replacement string
		valid                      bool
	}{
		{shop, "v2", "1.10", true},
		{shop, "10,", "12.5%,", true},
		{shop, "5m", "1h30m", true},
		{shop, "tcp: {}", "tcp: {}, steps: [1]", true},
		{place, "{kind", "{apiVersion: tidegate/v1, kind", true},
		{place, "url: 'http://a'", "urls: ['http://a', 'http://b']", true},
		{place, "url: 'http://a'", "url: 'http://a', urls: ['http://b']", false},
		{place, "url: 'http://a'", "", false},
		{abort, "abort", "replay, location: eu-1", true},
		{abort, "abort", "goto, step: 2", true},
		{split, "v1: 20", "1.10: 20%", true},
		{stop, "}", ", until: 2030-01-01T00:00:00Z}", true},
		{app, "80", "true", true},
		{ship, "1.10", "v7, to: staging", true},

		{app, "App", "AppSpec", false},
		{app, "shop", "shop, version: v1", false},
		{ship, "https:", "javascript:", false},
		{ship, ", version: 2", "", false},
		{shop, "kind: Rollout,", "", false},
		{shop, "Rollout", "Rolout", false},
		{shop, "Rollout", "Command", false},
		{shop, "version: v2,", "", false},
		{shop, "v2", "v 2", false},
		{shop, "shop", "Shop", false},
		{shop, "[eu-1]", "eu-1", false},
		{shop, "hold", "hodl", false},
		{shop, "5m", "300", false},
		{shop, "5m", "-5m", false},
		{shop, "5m", "2d", false},
		{shop, "10,", "150,", false},
		{shop, "10,", "150%,", false},
		{shop, "{steps", "{onFailure: ignore, steps", false},
		{place, "{kind", "{apiVersion: tidegate/v2, kind", false},
		{place, "url: 'http://a'", "", false},
		{abort, "abort", "stop", false},
		{split, "20", "-20", false},
		{split, "20", "many", false},
		{stop, "holidays", "Holidays", false},
	} {
		text := []byte(strings.Replace(c.document, c.old, c.replacement, 1))
		_, problems := document.Parse(text)
		if err := validate(text); (err == nil) != c.valid || (problems == nil) != c.valid {
			t.Errorf("%s\nwant valid = %v; the schema says %v; the parser says %v", text, c.valid, err, problems)
		}
	}
}
