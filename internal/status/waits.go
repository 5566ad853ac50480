package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/core/ships"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
)

const reasonWaitingForApp = "WaitingForApp"

// waitsInVain says why what a Ship waits for will not come by itself, or returns "".
func waitsInVain(app *model.App, waiting rollout.VersionStatus, facts Facts) string {
	i := slices.IndexFunc(app.Ships, func(ship *model.Ship) bool { return ship.Number == waiting.Ship && ship.Waiting() })
	switch {
	case i < 0:
	case waiting.Reason == reasonWaitingForApp:
		return needInVain(app.Ships[i], facts, map[*model.Ship]bool{})
	case waiting.Reason == "WaitingForEnvironment" && app.Newest((*model.Version).Unfinished) == nil:
		return "Nothing is under way in the environment before."
	}
	return ""
}

// needInVain follows a Ship's needs, and those of the Ships that it waits for, to the first that takes a person.
func needInVain(ship *model.Ship, facts Facts, seen map[*model.Ship]bool) string {
	if seen[ship] {
		return ""
	}
	seen[ship] = true
	environment := ship.Leg().Environment
	for _, need := range ship.Needs {
		other := cmp.Or(facts.Others[need.App], model.NewApp(need.App))
		run, sent := ships.LatestIn(other, facts.Homes, environment, need.Version), other.LatestShip(need.Version)
		why := ""
		switch {
		case run != nil && run.Advancing():
			why = heldUp(other, run.Environment, run.Number, run.Standing, need, facts)
		case run != nil && run.Standing.Phase == rollout.PhaseCompleted:
		case sent != nil && sent.Unfinished() && slices.Contains(sent.Environments()[sent.At:], environment):
			if why = heldUp(other, sent.Leg().Environment, sent.Leg().Run, sent.Standing, need, facts); sent.Standing.Reason == reasonWaitingForApp {
				why = needInVain(sent, facts, seen)
			}
		default:
			why = fmt.Sprintf("%s %s is not on its way to %s.", need.App, need.Version, say.Environment(environment))
		}
		if why != "" {
			return why
		}
	}
	return ""
}

// heldUp says that a needed version takes a person where it is now, or returns "".
func heldUp(app *model.App, environment string, run int, standing model.Standing, need rollout.Need, facts Facts) string {
	v := rollout.VersionStatus{Number: run, Phase: standing.Phase, Reason: standing.Reason}
	if unfinishedState(app.Line(environment), v, facts) != rollout.AppNeedsPerson {
		return ""
	}
	return fmt.Sprintf("%s %s needs a person in %s.", need.App, need.Version, say.Environment(environment))
}
