package main

import (
	"cmp"
	"fmt"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/policy"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

// catalog is the Policies, Environments and Apps of some files, for a plan that has no server to ask.
type catalog struct {
	locations    map[string]rollout.Location
	policies     map[string]rollout.Policy
	environments map[string]rollout.Environment
	apps         map[string]rollout.AppSpec
}

func newCatalog(locations map[string]rollout.Location) catalog {
	return catalog{locations, map[string]rollout.Policy{}, map[string]rollout.Environment{}, map[string]rollout.AppSpec{}}
}

// add takes in the next document, and checks it against those before it.
func (c catalog) add(d rollout.Document) (problems []rollout.Problem) {
	switch {
	case d.Policy != nil:
		problems, c.policies[d.Policy.Name] = policy.CheckDefaults(*d.Policy), *d.Policy
	case d.Environment != nil:
		problems = policy.CheckEnvironment(*d.Environment, c.locations, c.environments, c.policies)
		c.environments[d.Environment.Name] = *d.Environment
	case d.AppSpec != nil:
		problems, c.apps[d.App()] = policy.CheckApp(*d.AppSpec, c.environments, c.policies), *d.AppSpec
	case d.Delete != nil && d.Delete.Ship == "":
		delete(c.policies, d.Delete.Policy)
		delete(c.environments, d.Delete.Environment)
		delete(c.apps, d.Delete.App)
	}
	return problems
}

// resolve returns a Rollout, or each of a Ship's, as it would run in its environment.
func (c catalog) resolve(in input) (specs []model.Spec, problems []rollout.Problem) {
	var rollouts []rollout.Rollout
	switch app, declared := c.apps[in.App()]; {
	case in.Rollout != nil && in.plan.Locations != nil && len(c.environments) == 0:
		return []model.Spec{{Rollout: *in.Rollout, Plan: in.plan}}, validate.SizeOf(*in.Rollout, c.locations, false).Problems(0)
	case in.Rollout != nil:
		rollouts = []rollout.Rollout{*in.Rollout}
	case !declared:
		return nil, []rollout.Problem{{Field: "app", Message: fmt.Sprintf("the files have no App %s ahead of this Ship: add it, or plan with a server that has it", in.App())}}
	default:
		rollouts, problems = policy.Expand(app, *in.Ship, c.environments, c.policies)
	}
	for _, r := range rollouts {
		spec, found := c.bind(r)
		specs, problems = append(specs, spec), append(problems, found...)
	}
	return specs, problems
}

// bind puts a Rollout under the rules of its environment, and plans it there.
func (c catalog) bind(r rollout.Rollout) (spec model.Spec, problems []rollout.Problem) {
	homes := model.HomesOf(c.environments)
	home := r.Environment
	if len(r.Locations) > 0 {
		home = cmp.Or(home, homes[r.Locations[0]])
	}
	environment, known := c.environments[home]
	if !known && home != "" && home != rollout.DefaultEnvironment {
		return spec, []rollout.Problem{{Field: "environment", Message: fmt.Sprintf("the files have no Environment %s ahead of this: add it, or plan with a server that has it", home)}}
	}
	for i, location := range r.Locations {
		if _, known := c.locations[location]; known && homes[location] != environment.Name {
			return spec, []rollout.Problem{{Field: problem.Item("locations", i), Message: location + " is in another environment: a Rollout stays within one, so write one for each"}}
		}
	}
	if spec.Rollout, problems = policy.Apply(r, environment, c.policies); problems != nil {
		return spec, problems
	}
	spec.Rollout.Environment = environment.Name
	spec.Plan, problems = validate.InLocations(spec.Rollout, plan.Placeable(r, c.locations, homes, environment.Name), nil)
	return spec, append(problems, validate.SizeOf(spec.Rollout, c.locations, false).Problems(0)...)
}
