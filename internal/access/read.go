package access

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/rollout"
)

// RefuseRead refuses a stored document that may hold a secret, unless the caller could have sent it.
// A Policy is open to every deployer, since it becomes a part of their own rollouts.
func RefuseRead(caller rollout.Caller, d rollout.Document) string {
	field := privateField(d)
	if field == "" || RefuseApp(caller, d.App()) == "" && (d.App() == "" || reaches(caller, d)) {
		return ""
	}
	return refuse(caller, fmt.Sprintf("may not read %s %s, whose %s may hold a secret", d.Kind(), document.Name(d), field), "that may deploy it")
}

// reaches reports whether a caller may act in all the environments that an app's document may be for.
func reaches(caller rollout.Caller, d rollout.Document) bool {
	environments := []string{""}
	switch {
	case d.Rollout != nil:
		environments[0] = d.Rollout.Environment
	case d.Ship != nil:
		environments[0] = d.Ship.To
	case d.AppSpec != nil && len(d.AppSpec.Environments) > 0:
		environments = d.AppSpec.Environments
	}
	return !slices.ContainsFunc(environments, func(name string) bool { return RefuseEnvironment(caller, d.App(), name) != "" })
}

// privateField names a field whose free-form values no status shows, or returns "".
func privateField(d rollout.Document) string {
	var r rollout.Rollout
	var overrides map[string]rollout.AppOverride
	switch {
	case d.Rollout != nil:
		r = *d.Rollout
	case d.AppSpec != nil:
		r.Workload, r.Routes, r.Checks, r.Parameters, overrides = d.AppSpec.Workload, d.AppSpec.Routes, d.AppSpec.Checks, d.AppSpec.Parameters, d.AppSpec.In
	case d.Policy != nil:
		r.Checks, r.Parameters = d.Policy.Checks, d.Policy.Parameters
	case d.Ship != nil:
		r.Parameters = d.Ship.Parameters
	}
	for _, override := range overrides {
		if len(override.Parameters) > 0 {
			return "parameters"
		}
	}
	switch {
	case r.Workload != nil:
		return "workload"
	case len(r.Parameters) > 0:
		return "parameters"
	case slices.ContainsFunc(r.Checks, privateCheck):
		return "checks"
	case slices.ContainsFunc(r.Routes, privateRoute):
		return "routes"
	}
	return ""
}

func privateCheck(c rollout.Check) bool {
	return c.Webhook != nil || c.HTTP != nil && (len(c.HTTP.Headers) > 0 || strings.Contains(c.HTTP.Path, "?"))
}

func privateRoute(route rollout.Route) bool {
	for _, override := range route.At {
		if strings.ContainsAny(override.URL, "?@") {
			return true
		}
	}
	return strings.ContainsAny(route.URL, "?@")
}
