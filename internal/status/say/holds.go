package say

import (
	"strings"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// Several things can hold a run at once. Its standing leads with one and names the rest, so that ending one promises too much to no one.

// holds names what holds a run apart from a pause, in the order in which Standing leads with them.
func holds(run core.Run) (all []string) {
	if evidence.InDoubt(run) != nil {
		all = append(all, "its rate of bad requests")
	}
	if run.Stage == model.StageApprove {
		all = append(all, "a gate that needs approval")
	}
	if freeze := run.Freeze(); freeze != nil {
		all = append(all, freezeHold(*freeze))
	}
	if site := run.UnhealthySite(); site != nil {
		all = append(all, "the unhealthy router in "+site.Location)
	}
	return all
}

func weightHolds(app *core.App) []string {
	if freeze := weights.Freeze(app); freeze != nil {
		return []string{freezeHold(*freeze)}
	}
	return nil
}

func freezeHold(freeze rollout.Freeze) string {
	return "freeze " + freeze.Name + If(!freeze.Until.IsZero(), " until "+Clock(freeze.Until)) + If(freeze.Reason != "", " ("+freeze.Reason+")")
}

func heldBy(adverb string, holds []string) string {
	return If(len(holds) > 0, " It is "+adverb+" held by "+strings.Join(holds, ", and by ")+".")
}

// heldFurther adds to a standing that is about the first of a run's holds.
func heldFurther(run core.Run, now model.Standing) model.Standing {
	if all := holds(run); len(all) > 1 {
		now.Message += heldBy("also", all[1:])
	}
	return now
}

// StillHeld adds to the answer to a resume or an approval what keeps the run from going on, if anything.
func StillHeld(run core.Run) string { return heldBy("still", holds(run)) }

// WeightsStillHeld is StillHeld for a move to weights.
func WeightsStillHeld(app *core.App) string { return heldBy("still", weightHolds(app)) }
