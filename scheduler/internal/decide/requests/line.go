package requests

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/internal/core/ships"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

// lineName turns an environment's name in a request into that of its line.
func lineName(environment string) string {
	return say.If(environment != rollout.DefaultEnvironment, environment)
}

// steerApp carries out a Command or Weights in the one environment that it can be meant for.
func steerApp(r *machine.Record, request Request) (verdict *answer) {
	if c := request.Document.Command; c != nil {
		if verdict = steerShips(r, request, c); verdict != nil {
			return verdict
		}
		if refusal := refuseWhileWaiting(r, c); refusal != nil {
			return refusal
		}
	}
	lines, refusal := linesFor(r, request)
	if refusal != nil {
		return refusal
	}
	environment := lines[0]
	if refusal := cmp.Or(refuseSender(r, request, environment), refuseOverreach(r, request, environment)); refusal != nil {
		return refusal.in(environment)
	}
	c := request.Document.Command
	switch {
	case c != nil && c.Action == rollout.ActionRelease:
	case len(r.Line(environment).Versions) == 0:
		return refuseUnadopted(r.Name).in(environment)
	case c == nil:
	case c.Action == rollout.ActionRestart:
		return restart(r, request, environment).in(environment)
	case c.Action == rollout.ActionRetry && r.Follows():
		return retryFollowed(r, request, environment).in(environment)
	case c.Action == rollout.ActionRetry:
		if refusal := (command{&machine.Machine{App: r.View(environment)}, request, c}).refuseStale(); refusal != nil {
			return refusal.in(environment)
		}
		return retry(r, request, environment).in(environment)
	}
	going := shipsStillToGo(r, c)
	r.In(environment, func(m *machine.Machine) {
		if request.Document.Weights != nil {
			verdict = setWeights(m, request)
		} else {
			verdict = command{m, request, c}.carryOut()
		}
	})
	for _, ship := range going {
		if ships.Next(r.App, ship).Stops() {
			verdict.message += " The Ship of " + ship.Version + " stops, and does not go to " + say.Environment(ship.Leg().Environment) + "."
		}
	}
	for _, other := range lines[1:] {
		if refuseSender(r, request, other) == nil {
			r.In(other, func(m *machine.Machine) { verdict.message += " " + replay(command{m, request, c}).message })
		}
	}
	// A Ship that has yet to start there would bring the app back.
	if c != nil && c.Location == "" && (verdict.reason == "Killed" || verdict.reason == "Released") {
		for _, ship := range r.Ships {
			if leg := slices.Index(ship.Environments(), environment); ship.Unfinished() && leg >= ship.At && ship.Legs[leg].Run == 0 {
				r.EndShip(ship, model.Standing{Phase: rollout.PhaseKilled, Reason: verdict.reason, Message: command{request: request, Command: c}.doneBy(verdict.reason)})
			}
		}
	}
	return verdict.in(environment)
}

// shipsStillToGo returns the waiting Ships, if the command is one that stops them by taking back what they rest on.
func shipsStillToGo(r *machine.Record, c *rollout.Command) []*model.Ship {
	if c == nil || c.Action != rollout.ActionRollback && c.Action != rollout.ActionAbort {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Ships), func(ship *model.Ship) bool { return !ship.Waiting() || ships.Next(r.App, ship).Stops() })
}

// steerShips takes the commands that are meant for a Ship which waits outside its environment. It returns nil for any other.
func steerShips(r *machine.Record, request Request, c *rollout.Command) *answer {
	approves := c.Action == rollout.ActionApprove
	if !approves && c.Action != rollout.ActionAbort || c.Number != 0 || c.Wave != 0 || c.Step != "" || c.Location != "" {
		return nil
	}
	waiting := slices.DeleteFunc(slices.Clone(r.Ships), func(ship *model.Ship) bool {
		return !ship.Waiting() || !allows(c, ship.Version, ship.Leg().Environment) || c.Ship != 0 && c.Ship != ship.Number || approves && !ships.Next(r.App, ship).AtGate()
	})
	run := r.Newest(func(v *model.Version) bool {
		return c.Ship == 0 && allows(c, v.Name, v.Environment) && (v.Stage == model.StageApprove || !approves && v.Unfinished())
	})
	switch {
	case len(waiting) == 0 && c.Ship != 0:
		return reject("StaleApproval", "Ship %d of %s is not waiting %s. Look again with `tidegate status %[2]s`.", c.Ship, r.Name, cmp.Or(say.If(approves, "at that gate"), "there any more"))
	case len(waiting) == 0 || run != nil && !approves: // An abort is first for what has traffic.
		return nil
	case run != nil:
		return reject("SeveralWaiting", "Both %s and %s are waiting for approval: name one with --version.", run.Name, waiting[0].Version)
	case len(waiting) > 1:
		return reject("SeveralWaiting", "Both %s and %s are waiting: name one with --version.", waiting[0].Version, waiting[1].Version)
	}
	ship := waiting[0]
	environment := ship.Leg().Environment
	if refusal := request.refuseOutside(environment); refusal != nil {
		return refusal.of(ship)
	}
	if !approves {
		r.EndShip(ship, model.Standing{Phase: rollout.PhaseRolledBack, Reason: "Aborted", Message: command{request: request, Command: c}.doneBy("Stopped before " + say.Environment(environment))})
		return accept(nil, "Aborted", "%s will not go to %s. It had no traffic there.", ship.Version, say.Environment(environment)).of(ship)
	}
	if r.Facts.Environments[environment].Protected {
		if refusal := request.refuseUnlessApprover("Approving", environment, ship.Version, ship.Actor); refusal != nil {
			return refusal.of(ship)
		}
	}
	ship.Leg().Approved = true
	return accept(nil, "Approved", "Approved %s for %s.", ship.Version, environment).of(ship)
}

// allows reports whether a command's version and environment allow it to be about those.
func allows(c *rollout.Command, version, environment string) bool {
	return (c.Version == "" || c.Version == version) && (c.Environment == "" || lineName(c.Environment) == environment)
}

// refuseWhileWaiting refuses a command for a run, if all that it could mean is a Ship that has none yet. Or it returns nil.
func refuseWhileWaiting(r *machine.Record, c *rollout.Command) *answer {
	forRun := slices.Contains([]rollout.Action{rollout.ActionPause, rollout.ActionResume, rollout.ActionGoto, rollout.ActionPromote, rollout.ActionApprove}, c.Action)
	i := slices.IndexFunc(r.Ships, func(ship *model.Ship) bool { return ship.Waiting() && allows(c, ship.Version, ship.Leg().Environment) })
	if !forRun || i < 0 || c.Number != 0 || slices.ContainsFunc(r.Environments(), func(environment string) bool {
		line := r.View(environment)
		return allows(c, c.Version, environment) && (unfinished(line, command{Command: c}.means) != nil || len(weights.HeldSites(line)) > 0)
	}) {
		return nil
	}
	ship := r.Ships[i]
	return reject("ShipWaiting", "There is nothing to %s: %s has not begun in %s. %s To stop it, run `tidegate abort %s --version %[2]s`.",
		c.Action, ship.Version, say.Environment(ship.Leg().Environment), ship.Standing.Message, r.Name).of(ship)
}
