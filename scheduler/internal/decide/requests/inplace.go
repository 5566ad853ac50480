package requests

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/core/progress"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

// refuseOnHosts refuses a run that the hosts of one of its locations do not allow, or returns nil.
func refuseOnHosts(app *core.App, document rollout.Rollout, planned rollout.Plan, rollback bool) *answer {
	fleet := app.Fleet()
	for _, location := range planned.Locations {
		site, at := app.Sites[location], app.Facts.Locations[location]
		var refusal *answer
		switch {
		case hosts.Deploys(app, site, document, rollback):
			refusal = refuseDeploy(app, site, document, rollback)
		case hosts.Unfinished(site):
			refusal = reject("ReleaseInPlace", "A release in place has not ended in %s, and only another can take over from it. Wait for it, or run `tidegate abort %s`, and wait for that.", location, app.Args())
		case plan.InPlace(document.Workload):
			refusal = refuseHostless(site, document, at)
		case hasSteps(planned) && (kinds.Of(at).OwnEndpoints || servedInPlace(app, site)):
			if shared := sharedHosts(app, document, planned, location); shared != nil {
				refusal = rejectDocument("HostsInUse", *shared)
			}
		}
		if refusal == nil && !rollback {
			refusal = refuseInherited(app, site, document, fleet)
		}
		if refusal != nil {
			return refusal
		}
	}
	return nil
}

// refuseInherited checks what a run would reach through hosts that its document does not list.
func refuseInherited(app *core.App, site *model.Site, document rollout.Rollout, fleet *validate.Fleet) *answer {
	if site == nil || len(site.Hosts.Rosters) == 0 && !plan.InPlace(document.Workload) {
		return nil
	}
	at, inherited := app.Location(site), make([][]string, len(document.Routes))
	for i, route := range document.Routes {
		inherited[i] = hosts.Endpoints(site, document, route, at)
		if hosts.Deploys(app, site, document, false) {
			inherited[i] = hosts.ToDeploy(app, site, plan.RouteName(document, route, at))
		}
	}
	if problems := validate.Hosts(document, inherited, 0, at, fleet); len(problems) > 0 {
		return rejectInvalid([]rollout.Problem{{Field: problems[0].Field, Message: "in " + site.Location + ": " + problems[0].Message}})
	}
	return nil
}

func refuseDeploy(app *core.App, site *model.Site, document rollout.Rollout, rollback bool) *answer {
	base, at := hosts.Expected(app, site), app.Location(site)
	routes := make([]model.MemberRoute, len(document.Routes))
	for i, route := range document.Routes {
		routes[i].Name = plan.RouteName(document, route, at)
	}
	refuse := func(reason, field, format string, args ...any) *answer {
		return rejectDocument(reason, rollout.Problem{Field: field, Message: "in " + site.Location + ": " + fmt.Sprintf(format, args...)})
	}
	switch hosts.Obstacle(app, base, routes) {
	case hosts.NotDeployable:
		return refuse("NoWayBack", "workload.inPlace", "%s serves, and could not be deployed again, since it has no workload.inPlace: first send its own Rollout again with one, which deploys nothing", base.Version)
	case hosts.OtherRoutes:
		return refuse("RoutesChanged", "routes", "are not those of %s, and a host moves with all its routes: name the same in the same order, and change them by sending one version again", base.Version)
	case hosts.UnevenRoutes:
		return refuse("RoutesChanged", "routes", "those of %s lead to different hosts: first send it again with the same hosts on each", base.Version)
	}
	switch {
	case len(hosts.ToDeploy(app, site, routes[0].Name)) < 2:
		return refuse("TooFewHosts", "workload.inPlace", "%s has one host, and the last is never taken out: add another with `tidegate endpoints`, or give the version a host of its own and no workload", base.Version)
	case rollback:
		return nil
	case len(site.Held()) > 0:
		return reject("HeldByWeights", "Weights hold the traffic in %s, and in place it follows the hosts. First run `tidegate resume %s`.", site.Location, app.Args())
	}
	before := app.Specs[base.Number].Rollout
	for i, route := range document.Routes {
		known := plan.Endpoints(before, before.Routes[i], at)
		for _, m := range site.Members {
			if m == base || m.InPlace {
				known = slices.Concat(known, m.Endpoints(routes[i].Name))
			}
		}
		if declared := plan.Endpoints(document, route, at); len(declared) > 0 && len(common(declared, known)) == 0 {
			return refuse("OtherHosts", problem.Item("routes", i)+".endpoints", "none of them serves now, and a release in place goes onto those that do (%s): list those, leave them out, or remove workload.inPlace", say.List(base.Endpoints(routes[i].Name)))
		}
	}
	return nil
}

// refuseHostless is for a version that is taken to run already, and so must say where.
func refuseHostless(site *model.Site, document rollout.Rollout, at rollout.Location) *answer {
	for i, route := range document.Routes {
		if len(hosts.Endpoints(site, document, route, at)) == 0 {
			return rejectDocument("InvalidDocument", rollout.Problem{Field: problem.Item("routes", i) + ".endpoints", Message: "in " + at.Name + ": there are none, and no hosts serve this route yet: list them"})
		}
	}
	return nil
}

func common(a, b []string) []string {
	inB := make(map[string]bool, len(b))
	for _, address := range b {
		inB[strings.ToLower(address)] = true
	}
	return slices.DeleteFunc(slices.Clone(a), func(address string) bool { return !inB[strings.ToLower(address)] })
}

func hasSteps(planned rollout.Plan) bool { return planned.Waves[0].Steps[0].Traffic < 100 }

// servedInPlace reports whether the version that a new run will find in a site was sent to be released in place.
func servedInPlace(app *core.App, site *model.Site) bool {
	base := hosts.Expected(app, site)
	return base != nil && plan.InPlace(app.Specs[base.Number].Rollout.Workload)
}

// sharedHosts is the problem of a Rollout that seems to have forgotten inPlace, or nil. With no steps, it may be telling of a deploy by other means.
func sharedHosts(app *core.App, document rollout.Rollout, planned rollout.Plan, location string) *rollout.Problem {
	site, at := app.Sites[location], app.Facts.Locations[location]
	base := hosts.Expected(app, site)
	if base == nil || !base.Completed && !progress.AboutToFinish(app.RunOf(base)) { // A first version that is stuck will be replaced.
		return nil
	}
	if base.Version == document.Version || kinds.Of(at).InCluster || plan.InPlace(document.Workload) || !hasSteps(planned) && !servedInPlace(app, site) {
		return nil
	}
	for i, route := range document.Routes {
		if shared := common(hosts.Endpoints(site, document, route, at), base.Endpoints(plan.RouteName(document, route, at))); len(shared) > 0 {
			return &rollout.Problem{Field: problem.Item("routes", i) + ".endpoints", Message: fmt.Sprintf(
				"in %s: %s serves at %s, and nothing would put %[4]s there: to release onto those hosts add workload.inPlace, or else give %[4]s hosts of its own", location, base.Version, say.List(shared), document.Version)}
		}
	}
	return nil
}

// hostNotes says what the sender of a new run should know about its hosts.
func hostNotes(run core.Run) string {
	spec := run.Spec()
	compares := slices.ContainsFunc(spec.Rollout.Checks, func(c rollout.Check) bool { return c.Compare != nil })
	blind := compares && !hasSteps(spec.Plan) && run.Everywhere().Any(func(_ *model.Site, m *model.Member) bool { return m.InPlace })
	return whichHosts(run) + say.NothingDeployed(run) +
		say.If(blind, " Warning: with no step below 100%, a comparison has only what the old version does while its hosts are replaced, which may be too few requests. Add one, with a hold.")
}

// whichHosts speaks of the first location in which a run's hosts may not be those that its sender meant.
func whichHosts(run core.Run) string {
	spec := run.Spec()
	for site, m := range run.Everywhere() {
		if shared := sharedHosts(run.App, spec.Rollout, spec.Plan, site.Location); shared != nil {
			return fmt.Sprintf(" Warning: %s: %s.", shared.Field, shared.Message)
		}
		declared, actual := plan.Endpoints(spec.Rollout, spec.Rollout.Routes[0], run.App.Location(site)), m.Hosts()
		if m.InPlace {
			actual = hosts.All(site)
		}
		if len(declared) > 0 && len(actual) > 0 && !sameSet(declared, actual) {
			return fmt.Sprintf(" In %s it goes to the hosts as they are now, not as its document lists them: %s. `tidegate endpoints` changes them.", site.Location, say.ListUpTo(actual, 8))
		}
	}
	return ""
}

// sameWorkload reports whether a version may be sent again with a workload. One that had none may say how it is deployed in place.
func sameWorkload(first, now *rollout.Workload) bool {
	if !plan.InPlace(now) || first != nil && !plan.InPlace(first) {
		return model.SameJSON(first, now)
	}
	return first == nil || model.SameJSON(first.At, now.At) && model.SameJSON(first.InPlace.Parameters, now.InPlace.Parameters)
}

// sameButHosts reports whether a document differs from a run's only by listing its hosts as they have since become.
func sameButHosts(run core.Run, document rollout.Rollout) bool {
	sent := run.Spec().Rollout
	if len(document.Routes) != len(sent.Routes) || !model.SameJSON(withoutEndpoints(sent), withoutEndpoints(document)) {
		return false
	}
	for _, location := range run.Spec().Plan.Locations {
		site, at := run.App.Sites[location], run.App.Facts.Locations[location]
		for i, route := range document.Routes {
			listed, now := plan.Endpoints(document, route, at), hosts.Endpoints(site, sent, sent.Routes[i], at)
			if site != nil && site.Member(run.Number) != nil && site.Member(run.Number).InPlace {
				now = hosts.AllOn(site, plan.RouteName(document, route, at))
			}
			if !slices.Equal(listed, plan.Endpoints(sent, sent.Routes[i], at)) && !sameSet(listed, now) {
				return false
			}
		}
	}
	// Endpoints that differ only as they are written, or for a location that was not chosen, still make another document.
	return slices.ContainsFunc(run.Spec().Plan.Locations, func(location string) bool {
		return run.App.Sites[location] != nil && (len(run.App.Sites[location].Hosts.Rosters) > 0 || plan.InPlace(sent.Workload))
	})
}

func sameSet(a, b []string) bool {
	return slices.Equal(a, b) || len(a) == len(b) && len(common(a, b)) == len(a)
}

func withoutEndpoints(r rollout.Rollout) rollout.Rollout {
	r = plan.WithDefaults(r)
	for i, route := range r.Routes {
		r.Routes[i].Endpoints = nil
		for location, override := range route.At {
			override.Endpoints = nil
			if route.At[location] = override; model.SameJSON(override, rollout.RouteOverride{}) {
				delete(route.At, location)
			}
		}
	}
	return r
}
