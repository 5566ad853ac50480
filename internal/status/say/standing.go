package say

import (
	"cmp"
	"fmt"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/core/follow"
	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/core/progress"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

func standing(phase rollout.Phase, reason, format string, args ...any) model.Standing {
	return model.Standing{Phase: phase, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Standing derives an unfinished run's phase from what holds it up. What needs a person most comes first.
func Standing(run core.Run) model.Standing {
	if site, m := run.Awaited().Find(progress.Refused); site != nil {
		return standingRefused(run, site, m)
	}
	if site, work := progress.DeadJob(run); site != nil {
		return standing(rollout.PhaseBlocked, cmp.Or(work.Fault, &model.Fault{Reason: "JobDead"}).Reason, "%s%s%s", takeBackLead(run), deadJob(site, work), stillServing(run, site))
	}
	if site, _ := run.Awaited().Find(progress.NoneToSpare); site != nil {
		return standingNoneToSpare(run, site)
	}
	app := run.App.Args()
	switch site := progress.Unstaffed(run); {
	case progress.TakingBackNow(run):
		return standingBack(run)
	case run.FailurePause != nil:
		return standing(rollout.PhasePaused, run.FailurePause.Reason, "%s Traffic stays where it is: run `tidegate abort %s`, or roll out a fix.", run.FailurePause.Message, app)
	case run.Pause != nil:
		return standing(rollout.PhasePaused, run.Pause.Reason, "%s Run `tidegate resume %s` to go on.%s", run.Pause.Message, app, heldBy("also", holds(run)))
	case run.Doubted:
		return heldFurther(run, standingInDoubt(run))
	case run.Stage == model.StageApprove:
		return heldFurther(run, standing(rollout.PhasePaused, "AwaitingApproval", "Wave %d, step %d has passed at %v. Run `tidegate approve %s --version %s --number %d --wave %[1]d --step %[2]d` to go on.",
			run.Wave+1, run.Step+1, stepShare(run), app, run.Name, run.Number))
	case run.Frozen.On:
		return heldFurther(run, standing(rollout.PhasePaused, "Frozen", "%s", run.Frozen.Note))
	case run.Unhealthy.On:
		return standing(rollout.PhasePaused, "RouterUnhealthy", "%s", run.Unhealthy.Note)
	case run.Stage == model.StageWeights:
		return standingHeld(run)
	case run.Stage == model.StageQueued:
		return standing(rollout.PhasePending, "WaitingForOlderVersion", "%s", queued(run))
	case site != nil:
		return standing(rollout.PhaseProgressing, "NoWorker", "%s", unstaffed(run.App, site))
	case progress.AwaitsCluster(run):
		if site, _ := run.CurrentWave().Find(follow.Troubled); site != nil {
			return standing(rollout.PhaseBlocked, follow.Trouble(site).Reason, "%s", troubled(site))
		}
		return awaitingChange(run)
	case run.Overdue() && !run.Until.After(run.App.Now):
		return standing(rollout.PhasePaused, "Inconclusive", "%s It goes on by itself once there is one; or run `tidegate abort %s`.", Inconclusive(run).Message, app)
	}
	now := standingInPlan(run)
	if poor := run.Reached().Where(evidence.HasPoorWayBack).Locations(); len(poor) > 0 {
		site := run.App.Sites[poor[0]]
		now.Message += " " + PoorWayBack(site, site.Member(run.Number)).Message + If(len(poor) > 1, " It is also poor in "+List(poor[1:])+".")
	}
	return now
}

func queued(run core.Run) string {
	return fmt.Sprintf("Waiting for the rollout of %s to end.", progress.Obstacle(run).Name)
}

// standingInPlan is for a run that only its present stage holds up.
func standingInPlan(run core.Run) model.Standing {
	at := func(reason, what string) model.Standing {
		return standing(rollout.PhaseProgressing, reason, "Wave %d of %d: %s", run.Wave+1, len(run.Spec().Plan.Waves), what)
	}
	switch wave, preparing := run.CurrentWave(), run.Stage == model.StagePrepare; {
	case preparing && wave.Any(capacity.Installing):
		return at("WaitingForInstallation", awaited(run))
	case preparing && wave.Any(capacity.Lacking):
		return at("WaitingForCapacity", awaited(run))
	case preparing:
		return at("WaitingForReadiness", awaited(run))
	case wave.Any(mismatched):
		return at("RouterNotFollowing", notFollowing(run))
	case awaitedHosts(run.App, run.Reached().Where(hosts.Unreached)) != "":
		return at("MovingHosts", awaited(run))
	case run.Stage == model.StageShift:
		return at("WaitingForTraffic", awaited(run))
	case run.AwaitsVerdict():
		return at("WaitingForVerdict", awaited(run))
	case run.Stage == model.StageBake:
		return at("Baking", fmt.Sprintf("baking until %s.", Clock(run.Until)))
	}
	return at("Holding", fmt.Sprintf("holding at %v until %s.", stepShare(run), Clock(run.Until)))
}

func standingHeld(run core.Run) model.Standing {
	where := "Its plan was set aside by weights."
	switch request := run.App.Weights; {
	case request == nil:
	case request.Reached:
		where = request.Message
	case request.Paused:
		return standing(rollout.PhasePaused, "PausedByRequest", "%s", request.Message)
	case weights.Freeze(run.App) != nil:
		return standing(rollout.PhasePaused, "Frozen", "%s", request.Message)
	default:
		return standing(rollout.PhaseProgressing, "MovingToWeights", "%s", request.Message)
	}
	return standing(rollout.PhasePaused, "HeldByWeights",
		"%s Send other weights, or run `tidegate promote %s --version %s --reason TEXT`, or `tidegate resume %[2]s` to go back to the plans.", where, run.App.Args(), run.Name)
}
