package requests

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/routerwatch"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

// submit starts a run of a resolved Rollout in a line. A retry starts one again whatever has come of the last.
func submit(m *machine.Machine, v *model.Version, document rollout.Rollout, again bool) *answer {
	check := vet
	if again {
		check = place
	}
	spec, verdict := check(m.App, document)
	if verdict != nil {
		return verdict
	}
	run := m.Add(v, spec)
	return accept(v, "Submitted", "Rolling out %s %s to %s.%s%s%s", m.Name, v.Name, say.List(spec.Plan.Locations), say.Replacing(run), say.LeftBehind(run), hostNotes(run))
}

// stored returns a Rollout in the form in which it is kept and compared.
func stored(document rollout.Rollout) rollout.Rollout {
	document = plan.WithDefaults(document)
	document.Force, document.Links = false, nil
	if document.Placement == nil {
		document.Environment = ""
	}
	return document
}

func sameDocument(run core.Run, document rollout.Rollout) bool {
	// Both are for this line, but the run may be older than its environment.
	document = stored(document)
	document.Environment = run.Spec().Rollout.Environment
	return model.SameJSON(run.Spec().Rollout, document) || sameButHosts(run, document)
}

func alreadySubmitted(v *model.Version) *answer {
	return accept(v, "Unchanged", "Nothing changed: %s was already submitted, and is %s. %s%s",
		v.Name, v.Standing.Phase, v.Standing.Message, say.If(v.Standing.Phase == rollout.PhaseKilled, " Add `force: true` to bring it back."))
}

// vet returns the spec of a new run, or the answer if the Rollout is there already, would be a downgrade, or cannot run. It changes nothing.
func vet(line *core.App, document rollout.Rollout) (*model.Spec, *answer) {
	force := document.Force
	document = stored(document)
	if problems := oversized(line, document); problems != nil {
		return nil, rejectDocument("TooLarge", problems...)
	}
	current := currentRun(line, document.Version)
	partial := current != nil && cameBackPartly(line.Run(current))
	revives := force && current != nil && current.Standing.Phase == rollout.PhaseKilled
	if current != nil && !partial && !revives && sameDocument(line.Run(current), document) {
		return nil, alreadySubmitted(current)
	}
	earlier := line.LatestRun(document.Version)
	if (current == nil || partial) && !force && (earlier != nil || slices.Contains(line.Forgotten, document.Version)) {
		return nil, refuseDowngrade(line, document.Version, partial)
	}
	if earlier != nil && !sameWorkload(line.Specs[earlier.Number].Rollout.Workload, document.Workload) {
		return nil, rejectDocument("WorkloadChanged", rollout.Problem{Field: "workload", Message: fmt.Sprintf(
			"differs from the one that %s was first submitted with; give the changed workload a new version", document.Version)})
	}
	for _, v := range line.Versions {
		inCluster := document.Workload != nil && document.Workload.Webhook == nil && !plan.InPlace(document.Workload)
		if inCluster && v.Name != document.Version && plan.ReleaseName(line.Name, v.Name) == plan.ReleaseName(line.Name, document.Version) {
			return nil, rejectDocument("ReleaseTaken", rollout.Problem{Field: "version", Message: fmt.Sprintf(
				"gives the same ${slug} as %s, so their workloads would be the same objects; choose another", v.Name)})
		}
	}
	return place(line, document)
}

func refuseDowngrade(app *core.App, version string, partial bool) *answer {
	newest := app.LatestRun("")
	why := fmt.Sprintf("was submitted before %s, so this would be a downgrade", newest.Name)
	if partial {
		why = "came back in only some of its locations, so this would be a downgrade in the others"
	} else if newest.Restores != 0 {
		why = fmt.Sprintf("was submitted before the rollback to %s, so this would undo that", newest.Name)
	}
	return rejectDocument("OlderVersion", rollout.Problem{Field: "version", Message: version + " " + why + "; add `force: true` if it is meant"})
}

// currentRun returns the latest run of a version if no other version has displaced it:
// it is the newest, or all newer ones were rolled back or are rollbacks in other locations.
func currentRun(app *core.App, version string) *model.Version {
	if newest := app.NewestSubmitted(); newest != nil && newest.Name == version && newest.Withdrawn() {
		return newest
	}
	v := app.LatestRun(version)
	for _, later := range slices.Backward(app.Versions) {
		switch {
		case later.Withdrawn():
		case later.Name == version:
			return later
		case v == nil || later.Restores == 0 || slices.ContainsFunc(app.Specs[later.Number].Plan.Locations, func(name string) bool {
			return slices.Contains(app.Specs[v.Number].Plan.Locations, name)
		}):
			return nil
		}
	}
	return nil
}

// cameBackPartly reports whether a run is a rollback that left some locations of its document to another version.
func cameBackPartly(run core.Run) bool {
	return run.Restores != 0 && slices.ContainsFunc(run.Spec().Rollout.Locations, func(location string) bool {
		site := run.App.Sites[location]
		return site != nil && site.Member(run.Number) == nil && site.LastCompleted() != nil && site.LastCompleted().Version != run.Name
	})
}

// place returns the spec of a new run, with its locations and plan, or the answer if the fleet does not allow it.
func place(line *core.App, document rollout.Rollout) (*model.Spec, *answer) {
	document = stored(document)
	var current []string
	// A rollback may have been in a few of the locations of the run that it left.
	for v := line.Newest(func(v *model.Version) bool { return !v.Withdrawn() }); v != nil; v = line.Version(v.Restores) {
		current = line.Specs[v.Number].Plan.Locations
	}
	planned, problems := line.Fleet().InLocations(document, plan.Placeable(document, line.Facts.Locations, line.Facts.Homes, line.Environment), current)
	if len(problems) > 0 {
		return nil, rejectInvalid(problems)
	}
	if refusal := cmp.Or(refuseTakenRoutes(line, document, planned.Locations), refuseOnHosts(line, document, planned, false)); refusal != nil {
		return nil, refusal
	}
	for _, location := range planned.Locations {
		site := line.Sites[location]
		if site != nil && tooManyVersions(line, site, 1, func(member *model.Member) bool { return member.Held && member.Completed && member.Target > 0 }) {
			return nil, reject("TooManyVersions", "Weights split %s between as many versions as its router can serve at once. First give one of them none, with `tidegate weight %s`.", location, line.Args())
		}
	}
	return &model.Spec{Rollout: document, Plan: planned}, nil
}

// refuseTakenRoutes refuses a document that names routes which something else steers, or returns nil.
func refuseTakenRoutes(app *core.App, document rollout.Rollout, locations []string) *answer {
	var problems []rollout.Problem
	for i, route := range document.Routes {
		places := locations
		if route.Global != "" {
			places = append(slices.Clip(places), route.Global)
		}
		for _, location := range places {
			at := app.Facts.Locations[location]
			name := plan.RouteName(document, route, at)
			if holder := routeHolder(app, location, name, plan.AnchorOf(document, route, at), location == route.Global); holder != "" {
				problems = append(problems, rollout.Problem{
					Field: fmt.Sprintf("routes[%d].name", i), Message: fmt.Sprintf("route %s in %s %s; name another route", name, location, holder),
				})
				break
			}
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return rejectDocument("RouteTaken", problems...)
}

func routeHolder(app *core.App, location, route string, anchor model.Anchor, global bool) string {
	claim := anchor.Claim(route)
	switch owner, site := app.Facts.Owners[model.RouteKey{Location: location, Route: claim}], app.Sites[location]; {
	case claim == routerwatch.Claim(app.Facts.Locations[location]), claim == app.Facts.Watched[location]:
		return "belongs to the location's watch"
	case owner != "" && owner != app.Name:
		return "belongs to app " + owner
	case site == nil:
	case site.Serves(route) && site.Anchor(route).Kind != anchor.Kind:
		return "is of another kind, which cannot change unless the app is released there"
	case site.Serves(route) && site.Anchor(route) != anchor:
		return fmt.Sprintf("has the namespace %q and the stableService %q, which cannot change unless the app is released there", site.Anchor(route).Namespace, site.Anchor(route).StableService)
	case global && site.Serves(route):
		return "leads to this app's versions there, so it cannot be the global one"
	case !global && slices.Contains(site.Merges, route):
		return "is this app's global route"
	}
	return ""
}
