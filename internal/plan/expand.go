package plan

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/rollout"
)

var (
	// Variables lists those that a rollout may use.
	Variables = []string{"${app}", "${version}", "${slug}", "${location}", "${region}"}
	// ParameterPattern matches a ${param.NAME}, and captures the name. A stored rollout has had them all put in.
	ParameterPattern = regexp.MustCompile(`\$\{param\.(\w[\w.-]{0,62})\}`)
)

// Scope gives the variables their values.
type Scope struct{ App, Version, Location, Region string }

// ScopeOf returns the values for a rollout in a location.
func ScopeOf(r rollout.Rollout, at rollout.Location) Scope {
	return Scope{App: r.App, Version: r.Version, Location: at.Name, Region: at.Region}
}

// CutVariable finds the first thing in a text that is written like a variable, even if it is not closed, so that it can be refused.
func CutVariable(text string) (before, variable, after string) {
	start := strings.Index(text, "${")
	if start < 0 {
		return text, "", ""
	}
	end := len(text)
	if i := strings.IndexByte(text[start:], '}'); i >= 0 {
		end = start + i + 1
	}
	return text[:start], text[start:end], text[end:]
}

// Expand replaces the known variables in a text.
func (s Scope) Expand(text string) string {
	before, variable, rest := CutVariable(text)
	if variable == "" {
		return text
	}
	var expanded strings.Builder
	expanded.Grow(len(text))
	for ; variable != ""; before, variable, rest = CutVariable(rest) {
		expanded.WriteString(before)
		expanded.WriteString(s.valueOf(variable))
	}
	expanded.WriteString(before)
	return expanded.String()
}

func (s Scope) valueOf(variable string) string {
	switch variable {
	case "${app}":
		return s.App
	case "${version}":
		return s.Version
	case "${slug}":
		return Slug(s.Version)
	case "${location}":
		return s.Location
	case "${region}":
		return s.Region
	}
	return variable
}

// Slug makes a text fit for a DNS label.
func Slug(text string) string {
	return strings.Trim(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(text)), "-")
}

func (s Scope) expandValues(tables ...map[string]string) {
	for _, table := range tables {
		for name, value := range table {
			table[name] = s.Expand(value)
		}
	}
}

func (s Scope) expandTLS(settings *rollout.TLS) {
	if settings != nil {
		settings.ServerName = s.Expand(settings.ServerName)
	}
}

// ExpandObject is Expand for JSON. It leaves other texts of the form ${NAME} as they are: manifests hold them for shells and programs of their own.
// No variable's value has a character that JSON would escape.
func (s Scope) ExpandObject(object rollout.Object) rollout.Object {
	for _, variable := range Variables {
		object = bytes.ReplaceAll(object, []byte(variable), []byte(s.Expand(variable)))
	}
	return object
}
