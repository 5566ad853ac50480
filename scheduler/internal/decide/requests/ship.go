package requests

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/core/ships"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/policy"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

// acceptShip resolves a Ship for every environment on its way, and refuses it now if any of them would.
func acceptShip(r *machine.Record, request Request) *answer {
	document := request.Document.Ship
	if r.Declared == nil {
		return reject("UnknownApp", "There is no App document for %s. Apply one first.", r.Name)
	}
	if r.Follows() {
		return refuseSent(r.Name)
	}
	if cycle := ships.Cycle(r.Facts.Others, *document); cycle != nil {
		way := []string{r.Name + " " + document.Version}
		for _, need := range cycle {
			way = append(way, need.App+" "+need.Version)
		}
		return rejectDocument("NeedsCycle", rollout.Problem{Field: problem.Item("needs", slices.Index(document.Needs, cycle[0])), Message: strings.Join(way, " needs ") + ", so none could start: remove one of these needs"})
	}
	rollouts, problems := policy.Expand(*r.Declared, *document, r.Facts.Environments, r.Facts.Policies)
	if len(problems) > 0 {
		return rejectInvalid(problems)
	}
	ship := &model.Ship{RequestID: request.ID, Actor: request.Actor, Links: document.Links, Needs: document.Needs}
	var entries []entry
	for i := range rollouts {
		entry, refusal := resolve(r, request, rollouts[i], ship.Environments())
		if refusal != nil {
			return aboutApp(r, refusal, entry.environment)
		}
		rollouts[i], ship.Legs = entry.document, append(ship.Legs, model.Leg{Environment: entry.environment, Exempt: entry.exempt})
		entries = append(entries, entry)
	}
	if problems := unmeetable(r, ship); len(problems) > 0 {
		return rejectInvalid(problems)
	}
	// One that stopped before it began in an environment has no run to retry, and so may be sent again.
	same := r.LatestShip(document.Version)
	if same != nil && (same.Unfinished() || same.Leg().Run != 0) && !document.Force && model.SameJSON(r.Manifests[same.Number].Rollouts, rollouts) && slices.Equal(same.Needs, ship.Needs) {
		return accept(nil, "Unchanged", "Nothing changed: %s was already shipped, and is %s. %s", same.Version, same.Standing.Phase, same.Standing.Message).of(same)
	}
	if refusal := refuseSpread(r, entries...); refusal != nil {
		return refusal
	}
	if verdict := vetLegs(r, ship, rollouts); verdict != nil {
		return verdict
	}
	addShip(r, ship, &model.Manifest{Document: document, Rollouts: rollouts})
	return accept(nil, "Submitted", "Shipping %s %s to %s.%s", r.Name, ship.Version, say.Way(ship), unknownNeeds(r, ship)).of(ship)
}

// unknownNeeds warns of needed apps that are not there. One may be yet to come, so this is no refusal.
func unknownNeeds(r *machine.Record, ship *model.Ship) string {
	var names []string
	for _, need := range ship.Needs {
		if other := r.Facts.Others[need.App]; other != nil && !other.Exists() {
			names = append(names, need.App)
		}
	}
	return say.If(names != nil, " There is no app "+say.List(names)+" yet, which it will wait for: check the spelling.")
}

// unmeetable finds the needs whose App does not go to an environment of a new Ship, which would wait there for ever.
func unmeetable(r *machine.Record, ship *model.Ship) (problems []rollout.Problem) {
	for i, need := range ship.Needs {
		other := r.Facts.Others[need.App]
		if other == nil || other.Declared == nil || len(other.Declared.Environments) == 0 {
			continue
		}
		if leg := slices.IndexFunc(ship.Legs, func(leg model.Leg) bool { return !slices.Contains(other.Declared.Environments, leg.Environment) }); leg >= 0 {
			problems = append(problems, rollout.Problem{Field: problem.Item("needs", i), Message: fmt.Sprintf(
				"the App %s does not go to %s, so this would wait there for ever: remove the need, or stop earlier with `to`", need.App, say.Environment(ship.Legs[leg].Environment))})
		}
	}
	return problems
}

// vetLegs sets a new Ship past the first legs in which just the same has completed. It returns the answer if the Ship is refused or has nothing to do.
func vetLegs(r *machine.Record, ship *model.Ship, rollouts []rollout.Rollout) *answer {
	for i, document := range rollouts {
		environment := ship.Legs[i].Environment
		line := r.View(environment)
		earlier := line.LatestRun(document.Version)
		if i == ship.At && i+1 < len(rollouts) && !document.Force && ships.CompletedBefore(r.App, environment, document, 0) && earlier != nil && sameDocument(line.Run(earlier), document) {
			ship.Legs[i].Run, ship.At = earlier.Number, i+1
			continue
		}
		_, verdict := vet(line, document)
		switch {
		case verdict == nil:
		case !verdict.accepted:
			return aboutApp(r, verdict, environment)
		case i == ship.At && (verdict.version.Withdrawn() || i+1 == len(rollouts) && !verdict.version.Unfinished()):
			return verdict.in(environment)
		}
	}
	return nil
}

// aboutApp rewords the refusal of one of a Ship's Rollouts. Its fields are the App's, but for the version, and so are not in the document that was sent.
func aboutApp(r *machine.Record, refusal *answer, environment string) *answer {
	if len(refusal.problems) == 0 {
		return refusal.in(environment)
	}
	problems := slices.Clone(refusal.problems)
	for i, p := range problems {
		if p.Field != "version" && !strings.HasPrefix(p.Field, "parameters") {
			p.Field, p.Message = "app", fmt.Sprintf("the App %s has %s: %s", r.Name, p.Field, p.Message)
		}
		problems[i] = rollout.Problem{Field: p.Field, Message: say.If(environment != "", "for "+environment+", ") + strings.Replace(p.Message, "`force: true`", "`force: true`, or --force,", 1)}
	}
	return rejectDocument(refusal.reason, problems...).in(environment)
}

// addShip also uses up the exemptions that the Ship has taken.
func addShip(r *machine.Record, ship *model.Ship, manifest *model.Manifest) {
	r.AddShip(ship, manifest)
	for _, leg := range ship.Legs {
		if leg.Exempt {
			useExemption(r, leg.Environment)
		}
	}
}
