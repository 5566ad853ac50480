package requests

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/core/ships"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/policy"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

// Every version comes into an environment through resolve, whether by a Ship, a Rollout or a retry, so none can shed its rules.

// entry is a Rollout as it is to run in an environment.
type entry struct {
	environment string
	document    rollout.Rollout
	// exempt means that an admin has let it past the environment's policies, after and gate.
	exempt bool
}

// resolve puts a Rollout under its environment's rules, or refuses it. It may be part of a Ship that goes through some environments first.
func resolve(r *machine.Record, request Request, document rollout.Rollout, before []string) (entry, *answer) {
	environment, refusal := homeOf(r, document)
	e := entry{environment: environment, exempt: exempted(r, environment, document.Version)}
	refusal = cmp.Or(refusal, request.refuseOutside(environment), refuseElsewhere(r, environment, document), request.refuseOutside(globalHomes(r, document.Routes)...))
	if refusal != nil {
		return e, refusal
	}
	rules := r.Facts.Environments[environment]
	if e.exempt && (document.Policy != "" || !reflect.ValueOf(document.Strategy).IsZero()) {
		rules.Policies = nil
	}
	resolved, problems := policy.Apply(document, rules, r.Facts.Policies)
	if len(problems) > 0 {
		return e, rejectInvalid(problems)
	}
	e.document = resolved
	e.document.Links, e.document.Environment = nil, say.If(resolved.Placement != nil, environment)
	if e.exempt {
		return e, nil
	}
	if !slices.Contains(before, rules.After) {
		refusal = refuseTooEarly(r, environment, e.document, 0)
	}
	return e, cmp.Or(refusal, refuseSwap(r, environment, e.document))
}

// homeOf returns the one environment that a Rollout is for.
func homeOf(r *machine.Record, document rollout.Rollout) (string, *answer) {
	named := lineName(document.Environment)
	if _, known := r.Facts.Environments[named]; named != "" && !known {
		return "", rejectDocument("UnknownEnvironment", rollout.Problem{Field: "environment", Message: "there is no environment " + named + ": `tidegate get environments` lists them"})
	}
	if document.Placement != nil {
		if lines := r.Environments(); document.Environment == "" && len(lines) == 1 && r.Facts.Environments[lines[0]].Name != "" {
			return lines[0], nil
		}
		return named, nil
	}
	home := r.Facts.Homes[document.Locations[0]]
	if len(r.Facts.Homes) > 0 && slices.ContainsFunc(document.Locations, func(name string) bool { return r.Facts.Locations[name].Name == "" }) {
		_, problems := validate.InLocations(document, r.Facts.Locations, nil) // A typo is no second environment.
		return home, rejectInvalid(problems)
	}
	for i, location := range document.Locations {
		if other := r.Facts.Homes[location]; other != home {
			return home, rejectDocument("SeveralEnvironments", rollout.Problem{Field: problem.Item("locations", i), Message: fmt.Sprintf(
				"%s is in %s, and %s in %s: a Rollout stays within one, so send one to each, or use an App and `tidegate ship`",
				location, say.Environment(other), document.Locations[0], say.Environment(home))})
		}
	}
	if document.Environment != "" && named != home {
		return home, rejectDocument("SeveralEnvironments", rollout.Problem{Field: "environment", Message: "the locations are in " + say.Environment(home) + ": leave it out"})
	}
	return home, nil
}

// globalHomes returns the environments of the routes' global locations. A rollout in any environment may steer one that is in the default one.
func globalHomes(r *machine.Record, routes []rollout.Route) (environments []string) {
	for _, route := range routes {
		if route.Global != "" {
			environments = append(environments, r.Facts.Homes[route.Global])
		}
	}
	return environments
}

// refuseElsewhere refuses a Rollout that would touch a site of another line, or a location of another environment, or returns nil.
func refuseElsewhere(r *machine.Record, environment string, document rollout.Rollout) *answer {
	if len(r.Facts.Homes)+len(r.Lines) == 0 {
		return nil
	}
	for _, location := range document.Locations {
		if home := r.Facts.Homes[location]; home != environment {
			return reject("SeveralEnvironments", "%s is now in %s, not %s.", location, say.Environment(home), say.Environment(environment))
		}
	}
	for i, route := range document.Routes {
		home, site := r.Facts.Homes[route.Global], r.Sites[route.Global]
		if site != nil {
			home = cmp.Or(home, site.Environment)
		}
		if home != environment && (home != "" || site != nil) {
			return rejectDocument("SeveralEnvironments", rollout.Problem{Field: problem.Item("routes", i) + ".global", Message: fmt.Sprintf(
				"%s serves this app in %s: give each environment a global location of its own", route.Global, say.Environment(home))})
		}
	}
	if line, undivided := ships.Undivided(r.App, environment); undivided {
		return reject("NotYetDivided", "%s", say.Undivided(r.App, line))
	}
	return nil
}

// refuseTooEarly enforces an environment's after, for a Rollout that the Ship with a number may have sent before.
func refuseTooEarly(r *machine.Record, environment string, document rollout.Rollout, ship int) *answer {
	after := r.Facts.Environments[environment].After
	if after == "" || ships.CompletedBefore(r.App, after, document, ship) {
		return nil
	}
	return rejectDocument("NotCompletedBefore", rollout.Problem{Field: "version", Message: fmt.Sprintf(
		"%s is after %s, where %s has not completed with the same workload, parameters and, without a workload, endpoints: ship it through %[2]s, or have an admin run %[4]s",
		environment, after, document.Version, howToExempt(r, environment, document.Version))})
}

// refuseSwap keeps other code from coming in under the name of the version that serves, which would give it all the traffic with none of a policy's steps.
func refuseSwap(r *machine.Record, environment string, document rollout.Rollout) *answer {
	if len(r.Facts.Environments[environment].Policies) == 0 || r.Follows() {
		return nil
	}
	document = plan.WithDefaults(document)
	for _, site := range r.View(environment).SortedSites() {
		m := site.Newest(func(m *model.Member) bool { return m.Version == document.Version && ships.Stays(r.App, m) })
		if m == nil || document.Placement == nil && !slices.Contains(document.Locations, site.Location) {
			continue
		}
		if slices.ContainsFunc(document.Routes, func(route rollout.Route) bool {
			at := r.Location(site)
			return !m.InPlace && !sameSet(m.Endpoints(plan.RouteName(document, route, at)), hosts.Endpoints(site, document, route, at))
		}) {
			return rejectDocument("VersionInUse", rollout.Problem{Field: "version", Message: fmt.Sprintf(
				"%s %s in %s at other endpoints, so this would skip the policy's steps: give it a new version, or have an admin run %s",
				document.Version, cmp.Or(say.If(m.Completed, "serves"), "is about to serve"), site.Location, howToExempt(r, environment, document.Version))})
		}
	}
	return nil
}

func howToExempt(r *machine.Record, environment, version string) string {
	return fmt.Sprintf("`tidegate override %s --policy --env %s --version %s --reason TEXT`", r.Name, environment, version)
}

// rollOut takes a bare Rollout.
func rollOut(r *machine.Record, request Request) *answer {
	document := *request.Document.Rollout
	e, refusal := resolve(r, request, document, nil)
	// What runs already may be sent again, whatever rules have come since.
	if line := r.View(e.environment); (refusal == nil || refusal.reason != reasonForbidden) && !document.Force {
		if current := currentRun(line, document.Version); current != nil && !cameBackPartly(line.Run(current)) && sameDocument(line.Run(current), document) {
			return alreadySubmitted(current).in(e.environment)
		}
	}
	if r.Follows() {
		return refuseSent(r.Name)
	}
	if plan.Follows(document.Workload) {
		return rejectDocument("InvalidDocument", rollout.Problem{Field: "workload.deployment", Message: "is only for an App: write kind: App, and leave out the version"})
	}
	if refusal == nil {
		refusal = refuseSpread(r, e)
	}
	if refusal != nil {
		return refusal.in(e.environment)
	}
	return enter(r, request, e, document.Links, false).in(e.environment)
}

// enter starts a run of a resolved Rollout, or has it wait at its environment's gate as a Ship with one leg.
func enter(r *machine.Record, request Request, e entry, links map[string]string, again bool) (verdict *answer) {
	if e.exempt || ships.Gate(r.App, e.environment, e.document) == ships.Start {
		r.In(e.environment, func(m *machine.Machine) {
			verdict = submit(m, &model.Version{RequestID: request.ID, Actor: request.Actor, Links: links}, e.document, again)
		})
		if e.exempt && verdict.reason == "Submitted" {
			useExemption(r, e.environment)
			verdict.message += " An admin's override lets it past the rules of " + e.environment + "."
		}
		return verdict
	}
	if _, verdict := vet(r.View(e.environment), e.document); verdict != nil && !again {
		return verdict
	}
	manifest := &model.Manifest{Rollouts: []rollout.Rollout{e.document}}
	if same := r.LatestShip(e.document.Version); same != nil && same.Waiting() && model.SameJSON(r.Manifests[same.Number], manifest) {
		return accept(nil, "Unchanged", "Nothing changed: %s", same.Standing.Message).of(same)
	}
	ship := &model.Ship{RequestID: request.ID, Actor: request.Actor, Links: links, Legs: []model.Leg{{Environment: e.environment, Again: again}}}
	addShip(r, ship, manifest)
	return accept(nil, "Submitted", "Rolling out %s %s to %s, once it is approved there.", r.Name, ship.Version, e.environment).of(ship)
}

// retry starts an environment's newest version over, after it was rolled back. It passes the gate again, and its Ship goes on from there.
func retry(r *machine.Record, request Request, environment string) *answer {
	line, command := r.View(environment), request.Document.Command
	newest := cmp.Or(line.NewestSubmitted(), line.LatestRun(""))
	v := cmp.Or(line.Version(command.Number), line.LatestRun(cmp.Or(command.Version, newest.Name)))
	switch {
	case v.Name != newest.Name:
		return reject("OlderVersion", "%s was submitted before %s, so this would be a downgrade. Send its document with `force: true` if that is meant.", v.Name, newest.Name)
	case v.Standing.Phase == rollout.PhaseKilled && plan.InPlace(line.Specs[v.Number].Rollout.Workload):
		return reject("NoWayBack", "%s was killed, and Tidegate no longer knows what its hosts run. See that they all run one version, and send that version's document with `force: true`.", v.Name)
	case !v.Withdrawn() && (v.Unfinished() || len(v.RolledBackIn) == 0):
		return reject("NotRolledBack", "Only a version that was rolled back can be retried, and %s is %s.", v.Name, v.Standing.Phase)
	}
	e := entry{environment: environment, document: line.Specs[v.Number].Rollout, exempt: exempted(r, environment, v.Name)}
	if refusal := refuseElsewhere(r, environment, e.document); refusal != nil {
		return refusal
	}
	ship := r.LatestShip(v.Name)
	switch allowed := r.Facts.Environments[environment].Policies; {
	case ship != nil && ship.Waiting() && ship.Leg().Environment == environment:
		return accept(nil, "Unchanged", "Nothing changed: %s", ship.Standing.Message).of(ship)
	case e.exempt:
	case len(allowed) > 0 && !slices.Contains(allowed, e.document.Policy):
		return reject("PolicyNeeded", "%s did not run under a policy of %s. Send it again with `force: true`, or have an admin run %s.", v.Name, environment, howToExempt(r, environment, v.Name))
	case ship != nil && ship.Leg().Run == v.Number && r.Manifests[ship.Number].Rollouts != nil && !ship.Leg().Exempt:
		if refusal := request.refuseOutside(ship.Environments()[ship.At:]...); refusal != nil {
			return refusal
		}
		r.ResumeShip(ship, ship.At)
		ship.RequestID = request.ID
		return accept(nil, "Submitted", "Shipping %s %s again, from %s on.", r.Name, v.Name, say.Environment(environment)).of(ship)
	default:
		if refusal := cmp.Or(refuseTooEarly(r, environment, e.document, v.Ship), refuseSwap(r, environment, e.document)); refusal != nil {
			return refusal
		}
	}
	return enter(r, request, e, v.Links, true)
}
