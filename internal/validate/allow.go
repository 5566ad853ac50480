package validate

import (
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

const maxAllowed = 256

func (r *report) allow(a *rollout.Allow) {
	if a == nil {
		return
	}
	if a.Namespaces == nil && a.Addresses == nil {
		r.Addf("allow", "limits nothing: add namespaces or addresses, or remove allow")
	}
	r.allowed("allow.namespaces", a.Namespaces, checkNamespacePattern)
	r.allowed("allow.addresses", a.Addresses, func(text string) error {
		_, err := allow.ParseRange(text)
		return err
	})
}

func (r *report) allowed(field string, entries []string, rule func(string) error) {
	if entries != nil && len(entries) == 0 {
		r.Addf(field, "is empty, which could mean all or none: list some, or remove it to allow all")
	}
	r.names(field, entries, maxAllowed, rule)
}

func checkNamespacePattern(pattern string) error {
	if !problem.IsLabel(strings.ReplaceAll(pattern, "${app}", "a")) {
		return fmt.Errorf("%s is not a namespace: use lower-case letters, digits, hyphens and ${app}, as in team-${app}", problem.Quote(pattern))
	}
	return nil
}
