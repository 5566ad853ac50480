package problem

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const maxHeaders, maxHeaderName = 32, 128

var (
	headerNamePattern = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	hostHeaderPattern = regexp.MustCompile(`^[\w.:\[\]-]+$`)
)

// IsHeaderName reports whether name may be that of an HTTP header.
func IsHeaderName(name string) bool {
	return len(name) <= maxHeaderName && headerNamePattern.MatchString(name)
}

// Headers checks HTTP headers. apply runs a rule on a value, after expanding any variables that it may hold.
func (r *Report) Headers(field string, headers map[string]string, apply func(value string, rule func(string) error) error) {
	if !r.Count(field, len(headers), maxHeaders, "headers") {
		return
	}
	seen := make(map[string]bool, len(headers))
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		entry, lower := Key(field, name), strings.ToLower(name)
		if !IsHeaderName(name) {
			r.Addf(entry, "is not a header's name: use letters, digits and hyphens")
		}
		if seen[lower] {
			r.Addf(entry, "the header is given twice, since case does not matter: remove one")
		}
		seen[lower] = true
		r.Add(entry, apply(headers[name], func(value string) error {
			if lower == "host" && !hostHeaderPattern.MatchString(value) {
				return errors.New("is not a host: write a name, with or without a port")
			}
			return CheckLine(value, MaxText)
		}))
	}
}
