package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/manual"
	"github.com/tidegate/tidegate/rollout"
)

var (
	// linking is what a comment has between its subject and its meaning.
	linking     = regexp.MustCompile(`^(is|are|means? that) `)
	defaultPart = regexp.MustCompile(`The default is (.*?)\.( |$)`)
	// mapKeys says what the keys of a map stand for, where they are not just names.
	mapKeys = map[string]string{"at": "LOCATION", "in": "ENVIRONMENT", "weights": "VERSION", "json": "PATH"}
)

// page fills the regions of one page of the reference. A region is named for a type of package rollout, or is "routes".
type page struct {
	source      source
	description object
	// regions holds the types that have a table of their own. The fields of others are told inside their owner's.
	regions []string
	told    map[string]bool
}

func fillPage(path string, source source, description object) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	p := page{source: source, description: description, regions: manual.Regions(string(text)), told: map[string]bool{}}
	filled, err := manual.Fill(string(text), p.generate)
	return []byte(filled), err
}

func (p page) generate(name string) (string, error) {
	if name == "routes" {
		return p.routes(), nil
	}
	if name == "EventData" {
		return p.eventData()
	}
	if p.source.constants[name] != nil {
		return p.constants(name)
	}
	structs := map[string]reflect.Type{}
	gather(reflect.TypeFor[rollout.Document](), structs)
	if structs[name] == nil {
		return "", fmt.Errorf("the region %s names no type of a document", name)
	}
	rows, err := p.fields(structs[name], "")
	return manual.Table([]string{"Field", "Default", "Meaning"}, rows), err
}

// gather finds the structs inside a type.
func gather(t reflect.Type, structs map[string]reflect.Type) {
	structs[t.Name()] = t
	for field := range t.Fields() {
		if inner := structIn(field.Type); inner != nil {
			gather(inner, structs)
		}
	}
}

// structIn returns the struct of package rollout that a field holds, if it holds any.
func structIn(t reflect.Type) reflect.Type {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return structIn(t.Elem())
	case reflect.Struct:
		if t.PkgPath() == reflect.TypeFor[rollout.Document]().PkgPath() {
			return t
		}
	}
	return nil
}

// fields returns a row for each comment of a struct, so fields that share a comment share a row.
func (p page) fields(t reflect.Type, prefix string) (rows [][]string, err error) {
	if p.told[t.Name()] {
		return nil, fmt.Errorf("%s would be told twice: give it a region of its own", t.Name())
	}
	p.told[t.Name()] = true
	rowOf := map[string][]string{}
	for field := range t.Fields() {
		name, required := jsonName(field)
		required = required && !slices.Contains(alternatives[t.Name()], name)
		comment, inner := p.source.comments[t.Name()+"."+field.Name], structIn(field.Type)
		path := prefix + name + shape(field.Type, name)
		shown := "`" + path + "`"
		linked := inner != nil && slices.Contains(p.regions, inner.Name())
		if linked {
			shown = fmt.Sprintf("[%s](#%s)", shown, strings.ToLower(inner.Name()))
		}
		switch {
		case rowOf[comment] != nil:
			rowOf[comment][0] += ", " + strings.Replace(shown, prefix, prefix[max(0, len(prefix)-1):], 1)
		case comment != "":
			rowOf[comment] = []string{shown, defaultIn(comment, required), meaning(comment)}
			rows = append(rows, rowOf[comment])
		case inner == nil || linked:
			err = errors.Join(err, fmt.Errorf("%s.%s needs a comment, for the reference", t.Name(), field.Name))
		}
		if inner != nil && !linked {
			more, failure := p.fields(inner, path+".")
			rows, err = append(rows, more...), errors.Join(err, failure)
		}
	}
	return rows, err
}

// shape marks a field that is a list or a map.
func shape(t reflect.Type, name string) string {
	switch {
	case t.Kind() == reflect.Map:
		return "." + cmp.Or(mapKeys[name], "NAME")
	case t.Kind() == reflect.Slice && t != reflect.TypeFor[rollout.Object]():
		return "[]"
	}
	return ""
}

func defaultIn(comment string, required bool) string {
	if match := defaultPart.FindStringSubmatch(comment); match != nil {
		return match[1]
	}
	if required {
		return "required"
	}
	return ""
}

// meaning turns "Name is a label. It has ..." into "A label."
func meaning(comment string) string {
	return manual.FirstSentence(linking.ReplaceAllString(subject.ReplaceAllString(comment, ""), ""))
}

// eventData leaves what lies inside the fields to the schema.
func (p page) eventData() (string, error) {
	var entries []entry
	for field := range reflect.TypeFor[rollout.EventData]().Fields() {
		name, _ := jsonName(field)
		entries = append(entries, entry{name, p.source.comments["EventData."+field.Name]})
	}
	return meanings("Field", entries)
}

func (p page) constants(typeName string) (string, error) {
	var entries []entry
	for _, value := range p.source.constants[typeName] {
		entries = append(entries, entry{value, p.source.comments[typeName+"="+value]})
	}
	return meanings("Value", entries)
}

type entry struct{ name, comment string }

// meanings writes a table in which neighbours with the same comment share a row.
func meanings(head string, entries []entry) (string, error) {
	var rows [][]string
	for i, e := range entries {
		switch {
		case e.comment == "":
			return "", fmt.Errorf("%s needs a comment, for the reference", e.name)
		case i > 0 && e.comment == entries[i-1].comment:
			rows[len(rows)-1][0] += ", `" + e.name + "`"
		default:
			rows = append(rows, []string{"`" + e.name + "`", meaning(e.comment)})
		}
	}
	return manual.Table([]string{head, "Meaning"}, rows), nil
}

// routes leaves out the steps of a sign-in, which only the dashboard and tidegate login take.
func (p page) routes() string {
	var rows [][]string
	paths := p.description["paths"].(object)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		operations := paths[path].(object)
		for _, method := range slices.Sorted(maps.Keys(operations)) {
			if operation, ok := operations[method].(object); ok && !strings.HasPrefix(path, "/v1/sign-in/") {
				rows = append(rows, []string{"`" + strings.ToUpper(method) + " " + path + "`", manual.FirstSentence(operation["summary"].(string))})
			}
		}
	}
	return manual.Table([]string{"Call", "Meaning"}, rows)
}
