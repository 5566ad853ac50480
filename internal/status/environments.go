package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
)

// merged puts a status together from those of an app's lines, and from some of its Ships.
func merged(app *model.App, facts Facts, ships []*model.Ship, ofLine func(snapshot) rollout.AppStatus) rollout.AppStatus {
	all, whole := read(app, facts), bare(app.Name)
	names := environmentsOf(app, facts.Environments)
	whole.Serving, whole.Warnings = all.serving(facts.Now), warnings(app)
	if len(app.Versions)+len(app.Ships) == 0 && !app.Follows() {
		whole.Serving.Message += " To ship its first version, run `tidegate ship " + app.Name + " VERSION`."
	}
	for _, name := range names {
		p := snapshot{app.Line(name), facts, readings{}}
		for location := range p.app.Sites {
			p.readings[location] = all[location]
		}
		line := ofLine(p)
		add(&whole, name, line)
		whole.Deployments = append(whole.Deployments, p.deployments()...)
		serving := whole.Serving
		if name != "" || len(names) > 1 {
			serving = p.readings.serving(facts.Now)
			whole.Environments = append(whole.Environments, rollout.EnvironmentStatus{
				Name: name, Serving: serving, Weights: line.Weights, Warnings: append(warnings(p.app), exemptions(app, facts.Now, name)...),
			})
		}
		serving.Warning = cmp.Or(unserved(p.app, serving.Readings), p.uneven(serving.Readings))
	}
	whole.Warnings = append(whole.Warnings, exemptions(app, facts.Now, slices.Collect(maps.Keys(facts.Environments))...)...)
	slices.SortStableFunc(whole.Versions, newestFirst)
	slices.SortStableFunc(whole.Projection, func(a, b rollout.Forecast) int { return a.At.Compare(b.At) })
	for _, ship := range slices.Backward(ships) {
		addShip(&whole, shipStatus(ship), outside(ship))
	}
	return whole
}

// exemptions warns of the overrides that are still unused in some environments.
func exemptions(app *model.App, now time.Time, environments ...string) (warnings []string) {
	for _, e := range app.Exemptions {
		if e.Until.After(now) && slices.Contains(environments, e.Environment) {
			warnings = append(warnings, fmt.Sprintf("%s: an override lets %s past its rules once, until %s", e.Environment, cmp.Or(e.Version, "the next version"), say.Clock(e.Until)))
		}
	}
	return warnings
}

func newestFirst(a, b rollout.VersionStatus) int { return cmp.Compare(b.Number, a.Number) }

func add(whole *rollout.AppStatus, environment string, line rollout.AppStatus) {
	for _, route := range line.Routes {
		route.Environment = environment
		whole.Routes = append(whole.Routes, route)
	}
	for _, change := range line.Projection {
		change.Environment = environment
		whole.Projection = append(whole.Projection, change)
	}
	if line.Weights != nil {
		line.Weights.Environment = environment
	}
	whole.Versions, whole.Weights = append(whole.Versions, line.Versions...), cmp.Or(line.Weights, whole.Weights)
	whole.ProjectionCut = whole.ProjectionCut || line.ProjectionCut
}

// environmentsOf names those that an app is in or bound for: the App's in its order, and then the others in that of after.
func environmentsOf(app *model.App, known map[string]rollout.Environment) []string {
	names := app.Environments()
	for _, ship := range app.Ships {
		for i, leg := range ship.Legs {
			if ship.Unfinished() && i >= ship.At || i == ship.At && outside(ship) {
				names = append(names, leg.Environment)
			}
		}
	}
	var declared []string
	if app.Declared != nil {
		declared = app.Declared.Environments
	}
	depth := func(name string) (n int) {
		for ; known[name].After != "" && n < len(known); n++ {
			name = known[name].After
		}
		return n
	}
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(declared, name) })
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(depth(a), depth(b)), cmp.Compare(a, b)) })
	return slices.Concat(declared, slices.Compact(names))
}

// In returns the part of a status that is about one environment, and whether the app is in it.
func In(whole rollout.AppStatus, environment string) (rollout.AppStatus, bool) {
	i := slices.IndexFunc(whole.Environments, func(e rollout.EnvironmentStatus) bool { return e.Name == environment })
	if i < 0 {
		return whole, environment == "" && len(whole.Environments) == 0
	}
	here := whole.Environments[i]
	return rollout.AppStatus{
		App: whole.App, Environments: []rollout.EnvironmentStatus{here}, Serving: here.Serving, Weights: here.Weights, Warnings: here.Warnings,
		Versions:      only(whole.Versions, func(v rollout.VersionStatus) bool { return v.Environment == environment }),
		Ships:         only(whole.Ships, func(s rollout.ShipStatus) bool { return slices.Contains(s.Environments, environment) }),
		Deployments:   only(whole.Deployments, func(d rollout.DeploymentStatus) bool { return d.Environment == environment }),
		Routes:        only(whole.Routes, func(r rollout.RouteStatus) bool { return r.Environment == environment }),
		Projection:    only(whole.Projection, func(f rollout.Forecast) bool { return f.Environment == environment }),
		ProjectionCut: whole.ProjectionCut,
	}, true
}

// Asked is In for an environment as a request or a flag names it, where "" asks for all.
func Asked(whole rollout.AppStatus, environment string) (rollout.AppStatus, bool) {
	if environment == "" {
		return whole, true
	}
	return In(whole, Named(environment))
}

// Named returns the environment that a request or a flag names, as Tidegate writes it.
func Named(asked string) string {
	if asked == rollout.DefaultEnvironment {
		return ""
	}
	return asked
}

func only[T any](all []T, test func(T) bool) []T {
	return slices.DeleteFunc(append([]T{}, all...), func(item T) bool { return !test(item) })
}
