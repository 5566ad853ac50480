package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

var (
	// opening matches where a variable begins, with as much of it as Tidegate would act on.
	opening  = regexp.MustCompile(`\$\{(param\.)?([\w.-]+\})?`)
	tooLarge = fault{field: "parameters", message: fmt.Sprintf(
		"with its policy and parameters the rollout is larger than the limit of %d KiB: shorten it, or the values", document.MaxSize>>10)}
)

// filler puts values into texts, and gathers what goes wrong.
type filler struct {
	// given are those of the values that are not a policy's defaults.
	values, given map[string]string
	// early leaves a parameter that has no value as it is.
	early bool
	// blame names, for each field, a parameter that was put there.
	blame  map[string]string
	added  int
	faults []fault
}

func (f *filler) fill(field string, in place, text string) string {
	found := plan.ParameterPattern.FindAllStringSubmatchIndex(text, -1)
	if found == nil || len(f.faults) > problem.Max || f.added > document.MaxSize {
		return text
	}
	// A value's place is read from the text around it alone, so that one value cannot change another's.
	masked := plan.ParameterPattern.ReplaceAllStringFunc(text, func(parameter string) string { return strings.Repeat(mask, len(parameter)) })
	var filled, closed strings.Builder // closed has a mask for each parameter that is left.
	end := 0
	for _, at := range found {
		name := text[at[2]:at[3]]
		value, known := f.values[name]
		safe, err := in(masked[:at[0]], value, masked[at[1]:])
		switch _, given := f.given[name]; {
		case !known && f.early:
			filled.WriteString(text[end:at[1]])
			closed.WriteString(masked[end:at[1]])
			end = at[1]
			continue
		case !known:
			return f.fail(text, fault{field: field, parameter: name, missing: true, message: f.noValue(name)})
		case err != nil:
			return f.fail(text, fault{field: field, parameter: name, message: fmt.Sprintf("${param.%s} is %s, which %v", name, problem.Quote(value), err)})
		case given || f.blame[field] == "":
			f.blame[field] = name
		}
		if f.added += len(safe); f.added > document.MaxSize {
			return f.fail(text, tooLarge)
		}
		filled.WriteString(text[end:at[0]] + safe)
		closed.WriteString(text[end:at[0]] + safe)
		end = at[1]
	}
	if !slices.Equal(opening.FindAllString(closed.String()+text[end:], -1), opening.FindAllString(masked, -1)) {
		return f.fail(text, fault{field: field, parameter: f.blame[field], message: "a value would make a ${variable} with the text beside it, and is never expanded: change the value"})
	}
	return filled.String() + text[end:]
}

func (f *filler) fail(text string, found fault) string {
	f.faults = append(f.faults, found)
	return text
}

func (f *filler) noValue(name string) string {
	fix := "give it one under parameters, or with `tidegate ship --set " + name + "=VALUE`"
	if near := problem.Nearest(name, slices.Sorted(maps.Keys(f.values))); near != "" {
		fix = "did you mean " + problem.Quote(near) + "? If not, " + fix
	}
	return "${param." + name + "} has no value: " + fix
}

// layered lays each set of values over those before it.
func layered(layers ...map[string]string) map[string]string {
	values := map[string]string{}
	for _, layer := range layers {
		maps.Copy(values, layer)
	}
	if len(values) == 0 {
		return nil
	}
	return values
}

// usedBy names the parameters in a document.
func usedBy[T any](document T) (names []string) {
	for _, match := range plan.ParameterPattern.FindAllSubmatch(encode(document), -1) {
		names = append(names, string(match[1]))
	}
	return names
}

func usedByPolicies(names []string, policies map[string]rollout.Policy) (used []string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		used = append(used, usedBy(policies[name].Checks)...)
	}
	return used
}

// reportUnused refuses values that nothing takes. Each is likely a misspelling, which would leave a default in force.
func reportUnused(report *problem.Report, field string, values map[string]string, used []string) {
	used = slices.Compact(slices.Sorted(slices.Values(used)))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !report.Full() && !slices.Contains(used, name) {
			report.Addf(problem.Key(field, name), "%s", problem.Unknown("parameter", name, used, "remove it, since nothing uses ${param."+name+"}"))
		}
	}
}
