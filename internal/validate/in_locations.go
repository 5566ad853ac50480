package validate

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/rollout"
)

// InLocations returns the plan of a rollout that passed Document, or what keeps it from running in its locations.
// With a placement, the app's current locations are kept while they stay eligible.
func InLocations(r rollout.Rollout, locations map[string]rollout.Location, current []string) (rollout.Plan, []rollout.Problem) {
	return FleetOf(locations).InLocations(r, locations, current)
}

// InLocations is the function of that name for a fleet that is in use. The locations are its own, but for which of them a placement may choose.
func (f *Fleet) InLocations(r rollout.Rollout, locations map[string]rollout.Location, current []string) (rollout.Plan, []rollout.Problem) {
	var all report
	if r.Placement != nil {
		if r.Locations = all.place(r, locations, current); len(all.Problems) > 0 || !all.allEndpoints(r) {
			return rollout.Plan{}, problem.Bound(all.Problems)
		}
	}
	all.globals(r, locations)
	all.someCluster(r, locations)
	if all.unknownLocations(r.Locations, locations) {
		return rollout.Plan{}, problem.Bound(all.Problems)
	}
	seen, located := once{}, locatedChecks(r)
	for _, name := range r.Locations {
		if all.Full() {
			break
		}
		var here report
		at := locations[name]
		here.routesAt(r, at, seen)
		here.workloadAt(r, at)
		here.sourcesAt(r, at, seen)
		if kind := kinds.Of(at); seen.first(aspect{part: "strategy", with: kind.Name}) {
			here.strategyAt(r.Strategy, kind)
		}
		here.checksAt(r, located, at, seen)
		if len(here.Problems) == 0 {
			here.reachAt(r, at, f)
		}
		for _, p := range here.Problems {
			all.Addf(p.Field, "in %s: %s", name, p.Message)
		}
	}
	if len(all.Problems) > 0 {
		return rollout.Plan{}, problem.Bound(all.Problems)
	}
	planned, err := plan.Schedule(r)
	all.Add("strategy", err)
	return planned, all.Problems
}

// aspect is a part of a rollout, with all that its soundness in a location depends on.
type aspect struct {
	part         string
	index        int
	with         string
	name, region int
}

// once lets each aspect be checked in only one location. A field is reported only once anyway.
type once map[aspect]bool

func (o once) first(a aspect) bool {
	if o[a] {
		return false
	}
	o[a] = true
	return true
}

// isLocated reports whether a text differs between locations.
func isLocated(text string) bool { return firstOf(text, "${location}", "${region}") != "" }

// locatedChecks says for each check whether any of its texts does.
func locatedChecks(spec rollout.Rollout) []bool {
	located := make([]bool, len(spec.Checks))
	for i, c := range spec.Checks {
		located[i] = isLocated(string(encode(c)))
	}
	return located
}

// unknownLocations reports whether there are any. They are looked for first, so that a slip costs little.
func (r *report) unknownLocations(names []string, locations map[string]rollout.Location) bool {
	// Finding the nearest name takes a look at every location.
	const maxSuggestions = 3
	found := 0
	for i, name := range names {
		if _, known := locations[name]; known {
			continue
		}
		among := locations
		if found++; found > maxSuggestions {
			among = nil
		}
		r.unknownLocation(problem.Item("locations", i), name, among)
	}
	return found > 0
}

func (r *report) unknownLocation(field, name string, locations map[string]rollout.Location) {
	r.Addf(field, "%s", problem.Unknown("location", name, slices.Sorted(maps.Keys(locations)), "apply its Location document first"))
}

// checksAt reads the checks' texts, which can be long. What makes them fail in one location and
// not in another is a missing region or a longer name, so they are read once for each such shape.
func (r *report) checksAt(spec rollout.Rollout, located []bool, at rollout.Location, seen once) {
	way := strconv.FormatBool(proxied(at))
	if !seen.first(aspect{part: "checks", with: way, name: len(at.Name), region: len(at.Region)}) {
		return
	}
	for i, c := range spec.Checks {
		if !seen.first(aspect{part: "check", index: i, with: way}) && !located[i] {
			continue
		}
		if proxied(at) {
			r.proxiedCheck(problem.Item("checks", i), c, scopeOf(spec, at))
		}
		r.checkTexts(problem.Item("checks", i), c, scopeOf(spec, at))
	}
}
