package schema

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rollout"
)

var (
	label = object{"pattern": "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", "maxLength": 63}
	// YAML makes a number of a bare 1.10, which Tidegate reads as text.
	version = object{"type": []string{"string", "number"}, "pattern": "^[A-Za-z0-9][A-Za-z0-9._+-]*$", "maxLength": 63}
	// A parameter's value is text too, however it is written.
	parameters = object{"additionalProperties": object{"type": []string{"string", "number", "boolean"}}}
	links      = object{"additionalProperties": object{"type": "string", "pattern": "^https?://"}}

	// refinements say what a field's Go type does not.
	refinements = map[string]object{
		"Location.Name": label, "Location.Region": label, "Location.Pool": label,
		"Rollout.App": label, "Rollout.Version": version,
		"Command.App": label, "Command.Version": version, "Command.Location": label,
		"Weights.App": label, "Freeze.Name": label, "Region.Name": label, "Route.Global": label, "Delete.Location": label, "Delete.Freeze": label,
		"Policy.Name": label, "Environment.Name": label, "Environment.After": label, "AppSpec.App": label, "AppOverride.Policy": label,
		"Ship.App": label, "Ship.Version": version, "Ship.To": label, "Need.App": label, "Need.Version": version,
		"Rollout.Environment": label, "Rollout.Policy": label, "Command.Environment": label, "Weights.Environment": label,
		"Endpoints.App": label, "Endpoints.Version": version, "Endpoints.Location": label,
		"Delete.Policy": label, "Delete.Environment": label, "Delete.App": label, "Delete.Ship": version,
		"Policy.Parameters": parameters, "AppSpec.Parameters": parameters, "AppOverride.Parameters": parameters, "Ship.Parameters": parameters, "Rollout.Parameters": parameters,
		"Ship.Links": links, "Rollout.Links": links,
		"Strategy.MaxUnavailable": {"type": []string{"string", "integer"}, "minimum": 0, "pattern": `^([0-9]+|[0-9]+(\.[0-9]+)? ?%)$`},
		"Command.Step":            {"type": []string{"string", "integer"}},
		"Weights.Weights":         {"additionalProperties": object{"type": []string{"number", "string"}, "minimum": 0, "pattern": `^[0-9]+(\.[0-9]+)? ?%?$`}},
		"Check.Steps":             {"items": object{"type": []string{"string", "integer"}}},
		"Event.SpecVersion":       {"const": "1.0"},
	}
	// alternatives lists the fields of which their type needs exactly one.
	alternatives = map[string][]string{"Webhook": {"url", "urls"}}
	// mayBeEmpty lists the fields that are written as "" when they have none of their type's constants.
	mayBeEmpty = []string{"EventData.Phase"}

	scalars = map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Float64: "number",
	}
)

// generator gathers one definition for each struct that it meets.
type generator struct {
	source      source
	prefix      string
	definitions object
	// inDocument marks what Tidegate reads, where an unknown field is an error. What it writes may gain fields.
	inDocument bool
}

func (g generator) of(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[[]byte]():
		return object{"type": "string", "contentEncoding": "base64"}
	case reflect.TypeFor[rollout.Object]():
		return object{"type": "object"}
	case reflect.TypeFor[rollout.Duration]():
		return object{"type": "string", "pattern": `^(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$`}
	case reflect.TypeFor[rollout.Percent]():
		schema := object{"type": "number", "minimum": 0, "maximum": 100}
		if g.inDocument {
			schema["type"], schema["pattern"] = []string{"number", "string"}, `^(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?) ?%?$`
		}
		return schema
	}
	switch t.Kind() {
	case reflect.Pointer:
		return g.of(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": g.of(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": g.of(t.Elem())}
	case reflect.Struct:
		if _, met := g.definitions[t.Name()]; !met {
			g.definitions[t.Name()] = nil // A type may hold itself.
			g.definitions[t.Name()] = g.definition(t)
		}
		return object{"$ref": g.prefix + t.Name()}
	case reflect.Interface:
		return object{}
	}
	schema := object{"type": scalars[t.Kind()]}
	if values := g.source.constants[t.Name()]; values != nil {
		schema["enum"] = values
		if meanings := g.source.meanings(t.Name()); len(meanings) > 0 {
			schema["x-enumDescriptions"] = meanings
		}
	}
	return schema
}

func (g generator) definition(t reflect.Type) object {
	if t == reflect.TypeFor[rollout.Document]() {
		return g.document(t)
	}
	properties, required := object{}, []string{}
	g.addFields(t, properties, &required)
	required = slices.DeleteFunc(required, func(name string) bool { return slices.Contains(alternatives[t.Name()], name) })
	schema := object{"type": "object", "description": g.source.comments[t.Name()], "properties": properties, "required": required}
	for _, name := range alternatives[t.Name()] {
		others, _ := schema["oneOf"].([]object)
		schema["oneOf"] = append(others, object{"required": []string{name}})
	}
	if g.inDocument {
		schema["additionalProperties"] = false
	}
	return schema
}

// document describes a Document as it is written: one of its fields, with the field's name as its kind. AppSpec is of the kind App.
func (g generator) document(t reflect.Type) object {
	g.inDocument = true
	var kinds []object
	for field := range t.Fields() {
		kinds = append(kinds, g.of(field.Type))
		kind := g.definitions[field.Type.Elem().Name()].(object)
		maps.Copy(kind["properties"].(object), object{"kind": object{"const": strings.TrimSuffix(field.Name, "Spec")}, "apiVersion": object{"const": "tidegate/v1"}})
		kind["required"] = append([]string{"kind"}, kind["required"].([]string)...)
	}
	return object{"description": "One request to Tidegate.", "oneOf": kinds}
}

func (g generator) addFields(t reflect.Type, properties object, required *[]string) {
	for field := range t.Fields() {
		if field.Anonymous {
			g.addFields(field.Type, properties, required)
			continue
		}
		name, needed := jsonName(field)
		if needed {
			*required = append(*required, name)
		}
		schema, key := g.of(field.Type), t.Name()+"."+field.Name
		maps.Copy(schema, refinements[key])
		if slices.Contains(mayBeEmpty, key) {
			schema["enum"] = append([]string{""}, schema["enum"].([]string)...)
		}
		if comment := g.source.comments[key]; comment != "" {
			schema["description"] = comment
		}
		properties[name] = schema
	}
}

func jsonName(field reflect.StructField) (name string, required bool) {
	name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name, !strings.Contains(options, "omitempty") && !strings.Contains(options, "omitzero")
}
