package requests

import (
	"slices"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

// steer carries out a pause, resume, goto or promote.
func steer(c command) *answer {
	v := unfinished(c.app.App, c.means)
	underWeights := v != nil && v.Stage == model.StageWeights || v == nil && (c.app.Weights != nil || len(weights.HeldSites(c.app.App)) > 0)
	switch {
	case underWeights && c.Action == rollout.ActionPause:
		return pauseWeights(c, v)
	case underWeights && c.Action == rollout.ActionResume:
		return resumeWeights(c, v)
	case v == nil:
		return c.nothingUnfinished()
	case !v.Advancing() && v.Restores != 0:
		return unchanged(v, "the rollback to %s is being cancelled, and nothing holds that up.", v.Name)
	case !v.Advancing():
		return unchanged(v, "%s is being rolled back, and nothing holds that up.", v.Name)
	case c.Action == rollout.ActionPause:
		return pause(c, v)
	case c.Action == rollout.ActionGoto:
		return goTo(c, c.app.Run(v))
	case v.FailurePause != nil:
		return refuseFailed(c, v)
	case c.Action == rollout.ActionPromote:
		c.app.Promote(c.app.Run(v))
		return accept(v, "Promoted", "%s takes all the traffic in %s as soon as it is ready.", v.Name, say.Where(c.app.Run(v).Everywhere()))
	case v.Pause == nil && evidence.InDoubt(c.app.Run(v)) != nil && !evidence.Looking(c.app.Run(v)):
		evidence.AcceptDoubt(c.app.Run(v))
		evidence.DemandFresh(c.app.Run(v))
		return accept(v, "Resumed", "Resumed %s, at the rate of bad requests that it has now.%s", v.Name, say.StillHeld(c.app.Run(v)))
	case v.Pause == nil:
		return unchanged(v, "no one has paused %s. %s", v.Name, v.Standing.Message)
	}
	v.Pause = nil
	evidence.DemandFresh(c.app.Run(v))
	return accept(v, "Resumed", "Resumed %s.%s", v.Name, say.StillHeld(c.app.Run(v)))
}

func pause(c command, v *model.Version) *answer {
	if v.Pause != nil {
		return unchanged(v, "%s is already paused.", v.Name)
	}
	v.Pause = &model.Standing{Phase: rollout.PhasePaused, Reason: "PausedByRequest", Message: c.doneBy("Paused")}
	return accept(v, "Paused", "Paused %s. Its checks go on.", v.Name)
}

func refuseFailed(c command, v *model.Version) *answer {
	return reject("FailureIsFinal", "%s A failure is final: run `tidegate abort %s`, and then `tidegate retry %[2]s --version %s` to start over.", v.FailurePause.Message, c.app.Args(), v.Name)
}

func goTo(c command, run core.Run) *answer {
	planned := run.Spec().Plan.Waves[run.Wave].Steps
	step, found := plan.StepIndex(planned, c.Step)
	switch {
	case run.Stage == model.StageQueued || run.Stage == model.StageWeights:
		return reject("NotInAWave", "%s is not following its plan now. %s", run.Name, run.Standing.Message)
	case !found:
		return reject("UnknownStep", "The wave has no step %q. Give a step's name, or a number from 1 to %d.", c.Step, len(planned))
	case run.FailurePause != nil && step >= run.Step:
		return refuseFailed(c, run.Version)
	}
	c.app.GoTo(run, step)
	return accept(run.Version, "GoingToStep", "%s goes to step %d, at %v, in %s.", run.Name, step+1, planned[step].Traffic, say.Where(run.CurrentWave()))
}

// approve opens the gate that is waiting. An approval is never kept for a gate that is
// still to come, since whoever gave it cannot have seen that step's evidence.
func approve(c command) *answer {
	waiting := slices.DeleteFunc(slices.Clone(c.app.Versions), func(v *model.Version) bool { return v.Stage != model.StageApprove || !c.means(v) })
	if len(waiting) == 0 {
		v := c.app.LatestRun(c.Version)
		return reject("NoApprovalWaiting", "Nothing is waiting for approval. %s is %s: %s", v.Name, v.Standing.Phase, v.Standing.Message)
	}
	run := c.app.Run(waiting[0])
	switch step, found := plan.StepIndex(run.Spec().Plan.Waves[run.Wave].Steps, c.Step); {
	case len(waiting) > 1:
		return reject("SeveralWaiting", "Both %s and %s are waiting for approval: name one with --version.", run.Name, waiting[1].Name)
	case c.Wave != 0 && c.Wave != run.Wave+1 || c.Step != "" && (!found || step != run.Step):
		return reject("StaleApproval", "That is not the gate that is waiting: %s is at wave %d, step %d. Look again before you approve it.", run.Name, run.Wave+1, run.Step+1)
	case run.FailurePause != nil:
		return refuseFailed(c, run.Version)
	case run.Pause != nil:
		return reject("Paused", "%s An approval does not pass a pause: run `tidegate resume %s` first.", run.Pause.Message, c.app.Args())
	}
	machine.Approve(run)
	return accept(run.Version, "Approved", "Approved wave %d, step %d of %s.%s", run.Wave+1, run.Step+1, run.Name, say.StillHeld(run))
}

// override lets what is under way pass the freezes that exist now. It does nothing for later rollouts, or later freezes.
func override(c command) *answer {
	var ids, names []string
	for _, freeze := range c.app.Freezes() {
		ids, names = append(ids, core.FreezeID(freeze)), append(names, freeze.Name)
	}
	if len(ids) == 0 {
		return unchanged(nil, "no freeze covers %s.", c.app.Name)
	}
	var newest *model.Version
	for _, v := range c.app.Versions {
		if v.Advancing() && c.means(v) {
			v.Overridden, newest = ids, v
		}
	}
	if c.app.Weights != nil {
		c.app.Weights.Overridden = ids
	} else if newest == nil {
		return unchanged(nil, "%s has nothing under way. Submit the rollout first.", c.app.Name)
	}
	return accept(newest, "Overridden", "%s may pass freeze %s.", c.app.Name, say.List(names))
}
