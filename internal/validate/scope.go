package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

// scope checks texts as they read once their variables are expanded.
type scope struct {
	plan.Scope
	// hashed means that queries and a webhook's parameters may hold ${hash}.
	hashed bool
}

func scopeOf(r rollout.Rollout, at rollout.Location) scope {
	// A policy stands in a workload with no driver, since it may be used with any.
	anyWorkload := r.Workload != nil && r.Workload.Webhook == nil && r.Workload.InPlace == nil && !plan.IsClusterWorkload(r.Workload)
	return scope{plan.ScopeOf(r, at), anyWorkload}
}

// sampleScope stands in for a location whose document is not at hand.
func sampleScope(r rollout.Rollout, location string) scope {
	if !problem.IsLabel(location) {
		location = "location"
	}
	return scopeOf(r, rollout.Location{Name: location, Region: "region"})
}

func firstScope(spec rollout.Rollout) scope {
	if len(spec.Locations) == 0 {
		return sampleScope(spec, "")
	}
	return sampleScope(spec, spec.Locations[0])
}

// check applies a rule to what a text expands to.
func (s scope) check(text string, rule func(string) error) error {
	if err := problem.CheckLength(text, problem.MaxText); err != nil {
		return err
	}
	for _, variable, rest := plan.CutVariable(text); variable != ""; _, variable, rest = plan.CutVariable(rest) {
		if !slices.Contains(plan.Variables, variable) && plan.ParameterPattern.FindString(variable) != variable {
			return fmt.Errorf("unknown variable %s: %s", problem.Quote(variable), suggestVariable(variable))
		}
		if variable == "${region}" && s.Region == "" {
			return fmt.Errorf("${region} has no value: give the Location %s a region", s.Location)
		}
	}
	if strings.Contains(text, "${param.") {
		rule = withSomeValues(rule)
	}
	err := rule(s.Expand(text))
	if err != nil && rule(s.Expand(strings.ReplaceAll(text, "${version}", "${slug}"))) == nil {
		return fmt.Errorf("%w; ${slug} is the version made safe for this", err)
	}
	return err
}

// query is check for a query, which may also hold ${hash}.
func (s scope) query(text string) error { return s.check(s.withHash(text), checkQuery) }

func (s scope) withHash(text string) string {
	if s.hashed {
		return strings.ReplaceAll(text, plan.Hash, "hash")
	}
	return text
}

func suggestVariable(variable string) string {
	if variable == plan.Hash {
		return "it is only for the queries of an App that follows a Deployment, and its webhooks' parameters: use ${version} or ${slug}"
	}
	if _, name, dotted := strings.Cut(variable, "."); dotted && plan.ParameterPattern.MatchString("${param."+name) {
		return "did you mean " + problem.Quote("${param."+name) + "?"
	}
	return problem.Suggest(variable, append(slices.Clip(plan.Variables), "${param.NAME}"))
}

func firstOf(text string, variables ...string) string {
	for _, variable := range variables {
		if strings.Contains(text, variable) {
			return variable
		}
	}
	return ""
}
