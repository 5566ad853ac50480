package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/rollout"
)

// An app has a line of runs in each environment, with the sites of that environment's locations. The rules in
// internal/core know only one line: they are given it as if it were the whole record.

// Line is what the header holds for an environment other than the default one, apart from its runs.
type Line struct {
	Forgotten []string `json:"forgotten,omitempty"`
	Weights   *Weights `json:"weights,omitempty"`
}

// Environments names those in which the app has runs or follows a Deployment, sorted. The default one is "".
func (a *App) Environments() (names []string) {
	for _, v := range a.Versions {
		if !slices.Contains(names, v.Environment) {
			names = append(names, v.Environment)
		}
	}
	if a.Follows() {
		for _, site := range a.Sites {
			names = append(names, site.Environment)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Follows reports whether the app's App names a Deployment to follow.
func (a *App) Follows() bool {
	return a.Declared != nil && a.Declared.Workload != nil && a.Declared.Workload.Deployment != nil
}

// Line returns the app as it is in one environment. It shares runs, sites, trails and history with the record,
// and Keep puts back what was added to it or dropped from it.
func (a *App) Line(environment string) *App {
	if environment == "" && len(a.Lines) == 0 && a.Newest(func(v *Version) bool { return v.Within != nil }) == nil {
		return a
	}
	line := NewApp(a.Name)
	line.LastNumber, line.History, line.Forgotten, line.Weights = a.LastNumber, a.History, a.Forgotten, a.Weights
	line.Trails = a.Trails
	if environment != "" {
		line.Forgotten, line.Weights = a.Lines[environment].Forgotten, a.Lines[environment].Weights
	}
	for _, v := range a.Versions {
		if v.Environment == environment {
			line.Versions, line.Specs[v.Number] = append(line.Versions, v), a.Specs[v.Number].Within(v.Within)
		}
	}
	for location, site := range a.Sites {
		if site.Environment == environment {
			line.Sites[location] = site
		}
	}
	return line
}

// Keep makes a line that Line returned the record's own for an environment.
func (a *App) Keep(environment string, line *App) {
	if line == a {
		return
	}
	a.LastNumber = max(a.LastNumber, line.LastNumber)
	a.Versions = slices.DeleteFunc(a.Versions, func(v *Version) bool { return v.Environment == environment })
	for _, v := range line.Versions {
		if v.Environment, a.Versions = environment, append(a.Versions, v); v.Within == nil {
			a.Specs[v.Number] = line.Specs[v.Number]
		}
	}
	a.sortRuns()
	maps.DeleteFunc(a.Sites, func(_ string, site *Site) bool { return site.Environment == environment })
	for location, site := range line.Sites {
		site.Environment, a.Sites[location] = environment, site
	}
	a.setLine(environment, Line{line.Forgotten, line.Weights}, len(line.Versions)+len(line.Sites) > 0)
}

// sortRuns puts the runs in order, and drops the specs that none has any longer.
func (a *App) sortRuns() {
	slices.SortFunc(a.Versions, func(x, y *Version) int {
		return cmp.Or(cmp.Compare(x.Number, y.Number), cmp.Compare(x.Environment, y.Environment))
	})
	maps.DeleteFunc(a.Specs, func(number int, _ *Spec) bool { return a.Version(number) == nil })
}

func (a *App) setLine(environment string, line Line, exists bool) {
	switch {
	case environment == "":
		a.Forgotten, a.Weights = line.Forgotten, line.Weights
	case !exists:
		delete(a.Lines, environment)
	case a.Lines == nil:
		a.Lines = map[string]Line{environment: line}
	default:
		a.Lines[environment] = line
	}
}

// Within returns the spec as far as it is about some locations, or all of it for nil. Waves keep their places, even if they are left empty.
func (s *Spec) Within(locations []string) *Spec {
	if locations == nil {
		return s
	}
	narrowed, set := &Spec{Rollout: Narrow(s.Rollout, locations), Plan: s.Plan, weight: s.Weight()}, setOf(locations)
	narrowed.Plan.Locations, narrowed.Plan.Waves = among(s.Plan.Locations, set), slices.Clone(s.Plan.Waves)
	for i, wave := range s.Plan.Waves {
		narrowed.Plan.Waves[i].Locations = among(wave.Locations, set)
	}
	return narrowed
}

// Narrow returns a Rollout that goes to just some locations, and says nothing of any other.
func Narrow(r rollout.Rollout, locations []string) rollout.Rollout {
	r.Locations, r.Placement, r.Routes = slices.Clone(locations), nil, slices.Clone(r.Routes)
	set := setOf(locations)
	for i, route := range r.Routes {
		r.Routes[i].At = overridesIn(route.At, set)
	}
	if r.Workload != nil {
		r.Workload = new(*r.Workload)
		r.Workload.At = overridesIn(r.Workload.At, set)
	}
	waves := r.Strategy.Waves
	r.Strategy.Waves = nil
	for _, wave := range waves {
		if wave = among(wave, set); len(wave) > 0 {
			r.Strategy.Waves = append(r.Strategy.Waves, wave)
		}
	}
	return r
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

func among(names []string, allowed map[string]bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !allowed[name] })
}

func overridesIn[T any](at map[string]T, locations map[string]bool) map[string]T {
	at = maps.Clone(at)
	maps.DeleteFunc(at, func(location string, _ T) bool { return !locations[location] })
	return at
}
