package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// Choice is what a placement finds in one region.
type Choice struct {
	// Schedulable counts the locations that take new rollouts, and Capable those of them with every capability asked for.
	Schedulable, Capable int
	// Locations has the best of the capable ones. It is shorter than the region's count if there are too few.
	Locations []string
}

// Place returns a choice for each region of a valid placement, in order. The app's current locations are kept while they stay eligible.
func Place(spec rollout.Rollout, locations map[string]rollout.Location, current []string) []Choice {
	p, candidates := placementWithDefaults(spec.Placement), schedulable(spec, locations)
	choices := make([]Choice, len(p.Regions))
	runsIn := make(map[string]bool, len(current))
	for _, name := range current {
		runsIn[name] = true
	}
	for i, region := range p.Regions {
		all := candidates[region.Name]
		capable := rank(spec.App, slices.DeleteFunc(all, func(at rollout.Location) bool { return !hasAll(at, p.Capabilities) }), runsIn)
		choices[i] = Choice{Schedulable: len(all), Capable: len(capable), Locations: capable[:min(len(capable), *region.Count)]}
	}
	return choices
}

// Placeable returns the fleet's locations, of which a rollout's placement may choose only those of its environment.
func Placeable(spec rollout.Rollout, locations map[string]rollout.Location, homes model.Homes, environment string) map[string]rollout.Location {
	if spec.Placement == nil || len(homes) == 0 {
		return locations
	}
	locations = maps.Clone(locations)
	for name, at := range locations {
		if homes[name] != environment {
			at.Schedulable = new(false)
			locations[name] = at
		}
	}
	return locations
}

// schedulable returns the locations that may be chosen, by region.
func schedulable(spec rollout.Rollout, locations map[string]rollout.Location) map[string][]rollout.Location {
	regions := map[string][]rollout.Location{}
	for _, at := range locations {
		global := slices.ContainsFunc(spec.Routes, func(route rollout.Route) bool { return route.Global == at.Name })
		if *orDefault(at.Schedulable, true) && !global {
			regions[at.Region] = append(regions[at.Region], at)
		}
	}
	return regions
}

func hasAll(at rollout.Location, capabilities []string) bool {
	return !slices.ContainsFunc(capabilities, func(name string) bool { return !slices.Contains(at.Capabilities, name) })
}

// rank returns the candidates' names, best first. Those where the app runs now come before all others.
func rank(app string, candidates []rollout.Location, runsIn map[string]bool) []string {
	var kept, others []string
	scores := make(map[string]float64, len(candidates))
	for _, at := range candidates {
		scores[at.Name] = score(app, at)
		if runsIn[at.Name] {
			kept = append(kept, at.Name)
		} else {
			others = append(others, at.Name)
		}
	}
	best := func(a, b string) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), cmp.Compare(a, b)) }
	slices.SortFunc(kept, best)
	slices.SortFunc(others, best)
	return append(kept, others...)
}

// score is weighted rendezvous hashing: a location has the highest for a part of all apps that is
// in proportion to its weight, and no location's score depends on another's.
func score(app string, at rollout.Location) float64 {
	weight := *orDefault(at.Weight, defaultWeight)
	if weight == 0 {
		return 0
	}
	uniform := float64(xxhash.Sum64String(app+cmp.Or(at.Identity, at.Name))) / (1 << 64)
	return float64(weight) / -math.Log1p(-uniform)
}

// Pool names the workers that serve a location.
func Pool(at rollout.Location) string { return cmp.Or(at.Pool, "default") }
