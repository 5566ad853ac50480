package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

// CheckApp finds what keeps a valid App from being shipped among these environments and policies.
func CheckApp(app rollout.AppSpec, environments map[string]rollout.Environment, policies map[string]rollout.Policy) []rollout.Problem {
	w, problems := wayOf(app, environments, policies)
	if problems != nil {
		return problems
	}
	var report problem.Report
	if err := w.checkSize(rollout.Ship{}); err != nil {
		return []rollout.Problem{{Field: "environments", Message: err.Error()}}
	}
	w.checkOrder(&report, environments)
	w.checkLocations(&report)
	for _, environment := range w.environments {
		w.checkIn(&report, environment)
	}
	if report.Problems == nil { // Or else a policy that uses a value may not have been found.
		reportUnused(&report, "parameters", app.Parameters, w.used(w.environments...))
		for _, environment := range w.environments {
			reportUnused(&report, problem.Key("in", environment.Name)+".parameters", app.In[environment.Name].Parameters, w.used(environment))
		}
	}
	return problem.Bound(report.Problems)
}

// Expand returns a Rollout for each environment on a Ship's way, in order, with its Environment set, or just one if the App has none. Each is still to be Applied.
func Expand(app rollout.AppSpec, ship rollout.Ship, environments map[string]rollout.Environment, policies map[string]rollout.Policy) ([]rollout.Rollout, []rollout.Problem) {
	var report problem.Report
	w, problems := wayOf(app, environments, policies)
	if problems != nil {
		return nil, []rollout.Problem{{Field: "app", Message: "in its App, " + problems[0].Field + ": " + problems[0].Message}}
	}
	if err := w.checkSize(ship); err != nil {
		return nil, []rollout.Problem{{Field: "app", Message: err.Error()}}
	}
	var names []string
	for _, environment := range w.environments {
		names = append(names, cmp.Or(environment.Name, rollout.DefaultEnvironment))
	}
	last := slices.Index(names, cmp.Or(ship.To, names[len(names)-1]))
	if last < 0 {
		report.Addf("to", "%s is not among the environments of %s: %s", problem.Quote(ship.To), app.App, problem.Suggest(ship.To, names))
	}
	reportUnused(&report, "parameters", ship.Parameters, w.used(w.environments...))
	var rollouts []rollout.Rollout
	for i, environment := range w.environments[:last+1] {
		rollouts = append(rollouts, w.rollout(environment, ship))
		_, faults := apply(rollouts[i], environment, policies, false)
		for _, f := range faults {
			switch _, given := ship.Parameters[f.parameter]; {
			case given, f.missing:
				report.Addf(problem.Key("parameters", f.parameter), "%sin %s", within(environment), f)
			case f.field == "version":
				report.Addf("version", "%s", f.message)
			default:
				report.Addf("app", "%sits App cannot be shipped: %s", within(environment), f)
			}
		}
	}
	if report.Problems != nil {
		return nil, problem.Bound(report.Problems)
	}
	return rollouts, nil
}

// way is an App with the environments that it goes through. If it lists none, it has the one that its locations are in.
type way struct {
	app          rollout.AppSpec
	environments []rollout.Environment
	policies     map[string]rollout.Policy
	homes        model.Homes
}

func wayOf(app rollout.AppSpec, environments map[string]rollout.Environment, policies map[string]rollout.Policy) (way, []rollout.Problem) {
	var report problem.Report
	w := way{app: app, policies: policies, homes: model.HomesOf(environments)}
	for i, name := range app.Environments {
		environment, known := environments[name]
		if !known {
			report.Addf(problem.Item("environments", i), "%s", unknown("Environment", name, environments))
		}
		w.environments = append(w.environments, environment)
	}
	for i, route := range app.Routes {
		if home := w.homes[route.Global]; route.Global != "" && len(app.Environments) > 1 && !slices.Contains(app.Environments, home) {
			report.Addf(problem.Item("routes", i)+".global", "%s can lead to only one of the App's environments: add it to that Environment's locations", route.Global)
		}
	}
	home := ""
	for i, location := range app.Locations {
		if home = w.homes[app.Locations[0]]; w.homes[location] != home {
			report.Addf(problem.Item("locations", i), "%s is in another environment than %s: list environments in place of locations", location, app.Locations[0])
		}
	}
	if len(app.Environments) == 0 {
		w.environments = []rollout.Environment{environments[home]}
	}
	return w, problem.Bound(report.Problems)
}

// rollout returns what a Ship is in one environment.
func (w way) rollout(environment rollout.Environment, ship rollout.Ship) rollout.Rollout {
	r, override := plan.RolloutOf(w.app, ship.Version), w.app.In[environment.Name]
	r.Policy, r.Parameters, r.Force = override.Policy, layered(w.app.Parameters, override.Parameters, ship.Parameters), ship.Force
	if len(w.app.Environments) == 0 {
		return r
	}
	r = model.Narrow(r, slices.DeleteFunc(slices.Clone(environment.Locations), func(location string) bool {
		return slices.ContainsFunc(r.Routes, func(route rollout.Route) bool { return route.Global == location })
	}))
	r.Environment = environment.Name
	for i, route := range r.Routes {
		// Production's global router must not send its clients to staging.
		if len(w.environments) > 1 && w.homes[route.Global] != environment.Name {
			r.Routes[i].Global = ""
		}
	}
	return r
}

// checkSize holds a Ship's Rollouts together to the limit on one, since one decision checks and stores them all.
func (w way) checkSize(ship rollout.Ship) error {
	if len(w.environments) < 2 {
		return nil
	}
	total := 0
	for _, environment := range w.environments {
		r := w.rollout(environment, ship)
		policy, _ := choose(r.Policy, environment, w.policies) // One that is missing is reported later.
		if total += len(encode(r)) + len(encode(policy)); total > document.MaxSize {
			return fmt.Errorf("each environment gets the whole App and a policy, and by %s they add up to more than the limit of %d KiB: "+
				"shorten them, such as by moving manifests into a chart, or use fewer environments", environment.Name, document.MaxSize>>10)
		}
	}
	return nil
}

// used names the parameters that the App uses, or any policy that it could run under in some environments.
func (w way) used(environments ...rollout.Environment) []string {
	var policies []string
	for _, environment := range environments {
		policies = append(append(policies, environment.Policies...), w.app.In[environment.Name].Policy)
	}
	return append(usedBy(plan.RolloutOf(w.app, "")), usedByPolicies(policies, w.policies)...)
}

func (w way) checkOrder(report *problem.Report, environments map[string]rollout.Environment) {
	for i, environment := range w.environments {
		for _, before := range Before(environment, environments) {
			if slices.Index(w.app.Environments, before) > i {
				report.Addf(problem.Item("environments", i), "%s comes after %s: list %[2]s first", environment.Name, before)
			}
		}
	}
}

// checkLocations finds the names of locations that are in none of the App's environments, which would be passed over in silence.
func (w way) checkLocations(report *problem.Report) {
	if len(w.app.Environments) == 0 {
		return
	}
	var known []string
	for _, environment := range w.environments {
		known = append(known, environment.Locations...)
	}
	check := func(field, location string) {
		if !report.Full() && !slices.Contains(w.app.Environments, w.homes[location]) {
			report.Addf(field, "%s is in none of this App's environments: %s", problem.Quote(location), problem.Suggest(location, known))
		}
	}
	for i, route := range w.app.Routes {
		for _, location := range slices.Sorted(maps.Keys(route.At)) {
			check(problem.Key(problem.Item("routes", i)+".at", location), location)
		}
	}
	for _, location := range slices.Sorted(maps.Keys(cmp.Or(w.app.Workload, &rollout.Workload{}).At)) {
		check(problem.Key("workload.at", location), location)
	}
	for i, wave := range w.app.Strategy.Waves {
		for j, location := range wave {
			check(problem.Item(problem.Item("strategy.waves", i), j), location)
		}
	}
}

// checkIn checks the App in one environment, as far as that can be done without a Ship.
func (w way) checkIn(report *problem.Report, environment rollout.Environment) {
	in, override := problem.Key("in", environment.Name), w.app.In[environment.Name]
	if plan.HasStrategy(w.app.Strategy) && (len(environment.Policies) > 0 || override.Policy != "") {
		report.Addf("strategy", "%sa policy sets the strategy: remove it", within(environment))
	}
	_, faults := apply(w.rollout(environment, rollout.Ship{Version: "v1"}), environment, w.policies, true)
	for _, f := range faults {
		_, overridden := override.Parameters[f.parameter]
		switch _, given := w.app.Parameters[f.parameter]; {
		case overridden:
			report.Addf(problem.Key(in+".parameters", f.parameter), "in %s", f)
		case given:
			report.Addf(problem.Key("parameters", f.parameter), "%sin %s", within(environment), f)
		case f.field == "policy":
			report.Addf(in+".policy", "%s", f.message)
		case f.inPolicy(), strings.HasPrefix(f.field, "locations"):
			report.Addf("environments", "%s%s", within(environment), f)
		default:
			report.Addf(f.field, "%s%s", within(environment), f.message)
		}
	}
}

// within begins a message about an environment.
func within(environment rollout.Environment) string {
	if environment.Name == "" {
		return ""
	}
	return "for " + environment.Name + ", "
}
