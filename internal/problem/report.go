// Package problem collects what is wrong with a document, field by field, and has the checks of single values
// that all validation shares. It knows no kind of document, so any driver can use it for its own settings.
package problem

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/tidegate/tidegate/rollout"
)

// Max is how many problems are listed before one that says there are more.
const Max = 20

// Bound cuts a list of problems short, and says so.
func Bound(problems []rollout.Problem) []rollout.Problem {
	if len(problems) <= Max {
		return problems
	}
	return append(problems[:Max:Max], rollout.Problem{Message: "there are more problems: mend those above and try again"})
}

// Report gathers problems. It keeps only the first for each field.
type Report struct{ Problems []rollout.Problem }

// Addf records a problem with a field.
func (r *Report) Addf(field, format string, args ...any) {
	if r.Full() || slices.ContainsFunc(r.Problems, func(p rollout.Problem) bool { return p.Field == field }) {
		return
	}
	r.Problems = append(r.Problems, rollout.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// Add records err, if there is one, and reports whether all is well.
func (r *Report) Add(field string, err error) bool {
	if err != nil {
		r.Addf(field, "%v", err)
	}
	return err == nil
}

// Count reports whether a list is within its limit.
func (r *Report) Count(field string, n, limit int, what string) bool {
	if n > limit {
		r.Addf(field, "%d %s are too many: the limit is %d", n, what, limit)
	}
	return n <= limit
}

// Full reports whether further problems would be dropped.
func (r *Report) Full() bool { return len(r.Problems) > Max }

// Item returns the path of a list's item.
func Item(path string, index int) string { return path + "[" + strconv.Itoa(index) + "]" }

// Key returns the path of a mapping's entry. A key that could be misread is quoted.
func Key(path, key string) string {
	switch {
	case key == "" || len(key) > MaxName || strings.ContainsFunc(key, notInWord):
		return path + "[" + Quote(key) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

// Quote makes a user's text short and safe to show.
func Quote(text string) string {
	const shown = 80
	if len(text) > shown {
		text = strings.ToValidUTF8(text[:shown], "") + "…"
	}
	return strconv.Quote(text)
}

// Suggest returns the fix for an unknown name: the nearest known one if it is a likely slip, or else the choices.
func Suggest(name string, known []string) string {
	if near := Nearest(name, known); near != "" {
		return "did you mean " + Quote(near) + "?"
	}
	const shown = 15
	if len(known) > shown {
		return "use one of " + strings.Join(known[:shown], ", ") + ", …"
	}
	return "use one of " + strings.Join(known, ", ")
}

// Unknown says that nothing of a kind has a name. It gives the nearest one if that is a likely slip, and then another fix.
func Unknown(kind, name string, known []string, fix string) string {
	if near := Nearest(name, known); near != "" {
		fix = "did you mean " + Quote(near) + "? If not, " + fix
	}
	return fmt.Sprintf("unknown %s %s: %s", kind, Quote(name), fix)
}

// Nearest returns the known name that is fewest edits away, or "" if none is close.
func Nearest(name string, known []string) string {
	const longest = 128 // The distance takes quadratic time.
	if len(name) > longest {
		return ""
	}
	best, tooFar := "", max(2, utf8.RuneCountInString(name)/3)+1
	for _, candidate := range known {
		if longer := utf8.RuneCountInString(name) - utf8.RuneCountInString(candidate); max(longer, -longer) >= tooFar {
			continue
		}
		if edits := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); edits < tooFar {
			best, tooFar = candidate, edits
		}
	}
	return best
}
