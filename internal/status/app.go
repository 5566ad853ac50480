package status

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/forecast"
	"github.com/tidegate/tidegate/rollout"
)

// Unconfirmed is the warning on every app while a restore waits to be confirmed.
const Unconfirmed = "this state was restored from a backup, and nothing moves until you run `tidegate restore --redis URL --confirm`"

// snapshot is one line of an app's record with the latest readings of its routers.
type snapshot struct {
	app      *model.App
	facts    Facts
	readings readings
}

// App returns an app's whole status. Like all that reads a record here, it wants one that has been regrouped.
func App(app *model.App, facts Facts) rollout.AppStatus {
	return merged(app, facts, app.Ships, func(p snapshot) rollout.AppStatus { return p.status(p.shownRuns(), false) })
}

// Narrowed returns the status of the runs and Ships of a version, or of the run with a number, with only that version's
// shares and changes to come. What serves where stays whole. It has no versions if there is no such run.
func Narrowed(app *model.App, facts Facts, version string, number *int) rollout.AppStatus {
	ships := only(app.Ships, func(ship *model.Ship) bool { return number == nil && ship.Version == version })
	return merged(app, facts, ships, func(p snapshot) rollout.AppStatus { return p.narrowed(version, number) })
}

func (p snapshot) narrowed(version string, number *int) rollout.AppStatus {
	runs := p.shownRuns()
	if number != nil {
		runs = only(p.app.Versions, func(v *model.Version) bool { return v.Number == *number })
	}
	runs = slices.DeleteFunc(runs, func(v *model.Version) bool { return version != "" && v.Name != version })
	if len(runs) == 0 {
		return rollout.AppStatus{}
	}
	status := p.status(runs, true)
	status.Projection = slices.DeleteFunc(status.Projection, func(f rollout.Forecast) bool { return f.Version != runs[0].Name })
	for i, route := range status.Routes {
		status.Routes[i].Shares = slices.DeleteFunc(route.Shares, func(s rollout.RouteShare) bool { return s.Version != runs[0].Name })
	}
	return status
}

// Brief returns what a list needs: the newest Ship and each environment's newest run, and those that are unfinished
// or hold traffic, without their checks.
func Brief(app *model.App, facts Facts) rollout.AppStatus {
	ships := only(app.Ships, func(ship *model.Ship) bool { return ship.Unfinished() || ship == app.Ships[len(app.Ships)-1] })
	status := merged(app, facts, ships, snapshot.brief)
	status.Serving.Readings = nil
	for _, environment := range status.Environments {
		environment.Serving.Readings = nil
	}
	return status
}

func (p snapshot) brief() (status rollout.AppStatus) {
	for i, v := range p.shownRuns() {
		if i > 0 && v.Stage == model.StageEnded && !p.holdsTraffic(v) {
			continue
		}
		version := p.version(v)
		for l := range version.Locations {
			version.Locations[l].Checks = nil
		}
		status.Versions = append(status.Versions, version)
	}
	return status
}

// Unreadable stands in a list for an app whose record cannot be read.
func Unreadable(app string, err error) rollout.AppStatus {
	status := bare(app)
	status.Warnings = []string{err.Error()}
	return status
}

func bare(app string) rollout.AppStatus {
	return rollout.AppStatus{App: app, Versions: []rollout.VersionStatus{}, Routes: []rollout.RouteStatus{}, Projection: []rollout.Forecast{}}
}

// shownRuns returns, newest first, each version's latest run, and earlier ones that still matter:
// those that are unfinished, or that hold the traffic which a later run has not taken over.
func (p snapshot) shownRuns() []*model.Version {
	var runs []*model.Version
	for _, v := range slices.Backward(p.app.Versions) {
		later := slices.IndexFunc(runs, func(other *model.Version) bool { return other.Name == v.Name })
		if later < 0 || v.Stage != model.StageEnded || p.holdsTraffic(v) {
			runs = append(runs, v)
		}
	}
	return runs
}

func (p snapshot) holdsTraffic(v *model.Version) bool {
	for location, site := range p.app.Sites {
		if m := site.Member(v.Number); m != nil && slices.ContainsFunc(m.Routes, func(route model.MemberRoute) bool {
			return ownsTraffic(site, m, route.Name) && p.readings.of(location, route.Name).shares[m.Version] > 0
		}) {
			return true
		}
	}
	return false
}

// ownsTraffic reports whether the traffic of a member's version on a route is the member's, rather than another run's.
func ownsTraffic(site *model.Site, m *model.Member, route string) bool {
	return m.Routed && !slices.ContainsFunc(site.Members, func(other *model.Member) bool {
		sameRoute := other != m && other.Version == m.Version && other.Endpoints(route) != nil
		return sameRoute && (other.Number > m.Number && other.Served && !other.Leaving || other.Number < m.Number && other.Completed && m.Leaving)
	})
}

// status gives the trails of runs that are no longer current only if they were asked for.
func (p snapshot) status(runs []*model.Version, asked bool) rollout.AppStatus {
	app := p.app
	projection := forecast.Project(app, p.facts.Surroundings)
	status := rollout.AppStatus{Routes: p.routes(), Projection: projection.Forecasts, ProjectionCut: projection.Cut}
	for i, v := range runs {
		version := p.version(v)
		if asked || i == 0 || v.Unfinished() || p.holdsTraffic(v) {
			p.addTrail(&version, v)
		}
		outlook := projection.Runs[v.Number]
		version.EndsAt, version.WaitsFor, version.Awaits = outlook.EndsAt, outlook.WaitsFor, outlook.Awaits
		status.Versions = append(status.Versions, version)
	}
	if split := app.Weights; split != nil {
		status.Weights = &rollout.WeightsStatus{
			RequestID: split.RequestID, Wanted: map[string]rollout.Percent{}, Reached: split.Reached, Message: split.Message, EndsAt: projection.WeightsAt,
		}
		for number, goal := range split.Goals {
			// Of two runs of a version, at most one has a goal above 0.
			if v := app.Version(number); v != nil {
				status.Weights.Wanted[v.Name] += goal.Percent()
			}
		}
	}
	return status
}

// warnings gathers what routers have warned of, and faults that no unfinished rollout already shows.
func warnings(app *model.App) []string {
	var all []string
	for _, location := range slices.Sorted(maps.Keys(app.Sites)) {
		site := app.Sites[location]
		for _, route := range site.Reported {
			for _, warning := range route.Warnings {
				all = append(all, location+": "+warning)
			}
		}
		work := site.Work
		if work == nil || work.Fault == nil || slices.ContainsFunc(site.Members, (*model.Member).Pending) {
			continue
		}
		warning := fmt.Sprintf("%s: the router is not as it should be (%s): %s", location, work.Fault.Reason, work.Fault.Message)
		if work.Dead() {
			warning += fmt.Sprintf("; to try again, run `tidegate jobs replay %s`", work.DeadID)
		}
		all = append(all, warning)
	}
	return all
}
