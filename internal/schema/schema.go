// Package schema makes the JSON Schemas, the OpenAPI description and the reference's tables from the types in package
// rollout, their comments and their constants. It reads source code, so it is no part of the binary.
//
// A schema has a field's whole comment. A table has its first sentence, and the one that begins "The default is".
// A comment that begins with several names, as in "Min and Max bound ...", is that of each.
//
// To write the files again: go test ./internal/schema -update
package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/tidegate/tidegate/rollout"
)

// apiTypes are the bodies that the API reads and writes. The types inside them follow.
var apiTypes = []reflect.Type{
	reflect.TypeFor[rollout.Document](), reflect.TypeFor[rollout.Answer](), reflect.TypeFor[rollout.Event](),
	reflect.TypeFor[rollout.AppStatus](), reflect.TypeFor[rollout.HistoryEntry](), reflect.TypeFor[rollout.LocationStatus](),
	reflect.TypeFor[rollout.Finding](), reflect.TypeFor[rollout.Fleet](),
	reflect.TypeFor[rollout.Process](), reflect.TypeFor[rollout.DeadJob](), reflect.TypeFor[rollout.FreezeStatus](), reflect.TypeFor[rollout.Profile](),
	reflect.TypeFor[rollout.Token](), reflect.TypeFor[rollout.Caller](), reflect.TypeFor[rollout.Plan](),
}

// object is a JSON object.
type object = map[string]any

// Files returns each generated file by its path in the repository at root.
func Files(root string) (map[string][]byte, error) {
	source, err := readSource(filepath.Join(root, "rollout"))
	if err != nil {
		return nil, err
	}
	description, err := openAPI(source, filepath.Join(root, "cmd", "tidegate", "internal", "api", "paths.yaml"))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for path, content := range map[string]object{
		"docs/schemas/document.schema.json": standalone(source, reflect.TypeFor[rollout.Document]()),
		"docs/schemas/event.schema.json":    standalone(source, reflect.TypeFor[rollout.Event]()),
		"docs/schemas/openapi.json":         description,
		// A package can embed only its own files.
		"cmd/tidegate/internal/api/openapi.json": description,
	} {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(content); err != nil {
			return nil, err
		}
		files[path] = encoded.Bytes()
	}
	for _, path := range []string{"docs/reference/documents.md", "docs/reference/events.md", "docs/reference/api.md"} {
		if files[path], err = fillPage(filepath.Join(root, path), source, description); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return files, nil
}

func standalone(source source, t reflect.Type) object {
	g := generator{source: source, prefix: "#/$defs/", definitions: object{}}
	schema := g.definition(t)
	schema["$schema"], schema["title"], schema["$defs"] = "https://json-schema.org/draft/2020-12/schema", "Tidegate "+t.Name(), g.definitions
	return schema
}

func openAPI(source source, paths string) (object, error) {
	written, err := os.ReadFile(paths)
	if err != nil {
		return nil, err
	}
	var description object
	if err := yaml.Unmarshal(written, &description); err != nil {
		return nil, err
	}
	g := generator{source: source, prefix: "#/components/schemas/", definitions: description["components"].(object)["schemas"].(object)}
	for _, t := range apiTypes {
		g.of(t)
	}
	return description, nil
}
