package model

import (
	"slices"

	"github.com/tidegate/tidegate/rollout"
)

// Homes names the environment of each location that is in one.
type Homes map[string]string

// HomesOf indexes some environments.
func HomesOf(environments map[string]rollout.Environment) Homes {
	homes := Homes{}
	for name, environment := range environments {
		for _, location := range environment.Locations {
			homes[location] = name
		}
	}
	return homes
}

// Regroup moves sites, with the runs that were in them, to the lines of the environments that their locations are in now.
// It changes no member, and so moves no traffic. Decisions and status both begin with it, so an app at rest need not be visited.
// It reports whether it moved any.
//
// A line moves whole at any time, to an environment that has none. It is divided, or joined to another, only when nothing is under
// way in either, and neither has a global route, which is one merge of all its line's sites.
func (a *App) Regroup(homes Homes) (moved bool) {
	if len(homes)+len(a.Lines) == 0 {
		return false
	}
	for _, from := range a.Environments() {
		switch to := a.HomesOfLine(from, homes); {
		case len(to) == 0 || slices.Equal(to, []string{from}):
		case !a.mustStayWhole(from) && !slices.ContainsFunc(to, a.mustStayWhole):
			a.divide(from, to, homes)
			moved = true
		case len(to) == 1 && !slices.Contains(a.Environments(), to[0]):
			a.rename(from, to[0])
			moved = true
		}
	}
	return moved
}

// HomesOfLine names the environments that a line's sites are in now, sorted. A site that is only a global router goes with the others.
func (a *App) HomesOfLine(environment string, homes Homes) (names []string) {
	for location, site := range a.Sites {
		if site.Environment == environment && (len(site.Merges) == 0 || len(site.Members) > 0) && !slices.Contains(names, homes[location]) {
			names = append(names, homes[location])
		}
	}
	slices.Sort(names)
	return names
}

func (a *App) rename(from, to string) {
	line := a.Line(from)
	moved := Line{line.Forgotten, line.Weights}
	for _, v := range line.Versions {
		v.Environment = to
	}
	for _, site := range line.Sites {
		site.Environment = to
	}
	a.setLine(from, Line{}, false)
	a.setLine(to, moved, true)
	a.divideHistory(from, []string{to})
}

func (a *App) mustStayWhole(environment string) bool {
	line := a.Line(environment)
	return line.Weights != nil || line.Newest((*Version).Unfinished) != nil || len(line.Globals()) > 0
}

// divide gives each of some environments its part of a line. A run that was in several keeps its number and its spec in each.
func (a *App) divide(from string, to []string, homes Homes) {
	line, runs := a.Line(from), slices.Clone(a.Versions)
	forgotten := line.Forgotten
	locations := map[*Version][]string{}
	for _, v := range line.Versions {
		locations[v] = line.Specs[v.Number].Plan.Locations
	}
	a.Versions = slices.DeleteFunc(a.Versions, func(v *Version) bool { return v.Environment == from })
	a.setLine(from, Line{}, false)
	for _, site := range a.Sites {
		if site.Environment == from {
			site.Environment = homes[site.Location]
		}
	}
	for _, environment := range to {
		for _, v := range runs {
			if here := slices.DeleteFunc(slices.Clone(locations[v]), func(location string) bool { return homes[location] != environment }); len(here) > 0 {
				a.addPart(v, environment, here)
			}
		}
		known := a.Lines[environment].Forgotten
		if environment == "" {
			known = a.Forgotten
		}
		a.setLine(environment, Line{Forgotten: appendMissing(known, forgotten, known)}, true)
	}
	a.sortRuns()
	a.divideHistory(from, to)
}

// divideHistory gives each of a line's requests to the environments that its run is now in, or to all of some if it has none there.
func (a *App) divideHistory(from string, to []string) {
	var entries []rollout.HistoryEntry
	for _, entry := range a.History {
		if entry.Environment != from {
			entries = append(entries, entry)
			continue
		}
		homes := slices.DeleteFunc(slices.Clone(to), func(environment string) bool {
			return a.Newest(func(v *Version) bool { return v.Number == entry.Number && v.Environment == environment }) == nil
		})
		if len(homes) == 0 {
			homes = to
		}
		for _, entry.Environment = range homes {
			// The other part of a run that was divided before may have it already.
			if !slices.ContainsFunc(a.History, func(other rollout.HistoryEntry) bool {
				return other.Environment == entry.Environment && other.Environment != from && other.RequestID == entry.RequestID && other.Request == entry.Request && other.At.Equal(entry.At)
			}) {
				entries = append(entries, entry)
			}
		}
	}
	a.History = entries
}

// addPart gives an environment a copy of an ended run, as far as that was in some locations.
func (a *App) addPart(v *Version, environment string, locations []string) {
	part := *v
	part.Environment, part.Within, part.RolledBackIn = environment, locations, among(v.RolledBackIn, setOf(locations))
	part.KilledIn = among(v.KilledIn, setOf(locations))
	if v.Standing.Reason == ReasonRolledBack && len(v.RolledBackIn) > 0 && len(part.RolledBackIn) == 0 {
		part.Standing = Standing{Phase: rollout.PhaseCompleted, Reason: "RolledOut", Message: v.Name + " was rolled back only in other locations."}
	}
	// If the run was divided before, and its parts meet again, the one that still counts as completed speaks for both.
	if i := slices.IndexFunc(a.Versions, func(other *Version) bool { return other.Number == v.Number && other.Environment == environment }); i >= 0 {
		other := a.Versions[i]
		part.Within, part.RolledBackIn = slices.Concat(other.Within, part.Within), slices.Concat(other.RolledBackIn, part.RolledBackIn)
		if part.Withdrawn() {
			part.Standing = other.Standing
		}
		a.Versions = slices.Delete(a.Versions, i, i+1)
	}
	if len(part.Within) == len(a.Specs[v.Number].Plan.Locations) {
		part.Within = nil
	}
	a.Versions = append(a.Versions, &part)
}
