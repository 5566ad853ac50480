package say

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/progress"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// No take-back waits in silence: one that cannot go on is Blocked, and names a command that ends it.

// standingRefused is for a run whose traffic has no ready version to go to. It gives the reason of one member.
func standingRefused(run core.Run, site *model.Site, m *model.Member) model.Standing {
	reason := "OlderVersionNotReady"
	if !run.TakesBack() {
		reason = "RepairBlocked"
	}
	return standing(rollout.PhaseBlocked, reason, "%sTraffic stays where it is in %s: %s It goes on by itself once it can. %s",
		takeBackLead(run), Where(run.Awaited().Where(progress.Refused)), refusal(site, m), howToForce(run, site))
}

func refusal(site *model.Site, m *model.Member) string {
	refusal, _ := progress.RefusalOf(site, m)
	lead := If(refusal.Repair, Sentence(site.Drift.Note)+" That cannot be repaired: ")
	switch why := refusal.Why; {
	case why == nil:
		return "the version before it was not ready, and a newer one is taking over from that split."
	case why.Fault != nil:
		return lead + Sentence(why.Fault.Message)
	case why.Check != nil:
		return Sentence(fmt.Sprintf("%s does not pass check %s: %s", why.Version, why.Check.Name, errorsOf(why.Check)))
	default:
		return lead + Capacity(site, why.Version)
	}
}

// standingBack is for a take-back that nothing refuses.
func standingBack(run core.Run) model.Standing {
	now := model.Standing{Phase: rollout.PhaseProgressing, Reason: "TakingTrafficBack"}
	if run.Stage == model.StageBack {
		now = model.Standing{Phase: rollout.PhaseRollingBack, Reason: run.Ending.Reason}
	} else if run.Halted() || run.Stage == model.StageApprove || run.Stage == model.StageWeights {
		now.Phase = rollout.PhasePaused // It is not going on in its other locations.
	}
	among, lead := run.Awaited(), takeBack(run)
	short, _ := among.Find(func(site *model.Site, m *model.Member) bool {
		return m.Pending() && site.Short.On || m.Restoring && !m.Routed && capacity.Lacking(site, m)
	})
	late, _ := among.Find(func(_ *model.Site, m *model.Member) bool { return m.Pending() || m.Restoring && !m.Routed })
	switch site := progress.Unstaffed(run); {
	case site != nil:
		now.Reason, now.Message, late, short = "NoWorker", lead+" "+unstaffed(run.App, site), site, nil
	case run.Leaving().Exist() || run.Stage == model.StageBack:
		now.Message = lead + " Taking its traffic back: " + awaitedRouters(run.App, among)
	case run.Stage == model.StageQueued:
		now.Message = lead + " " + queued(run)
	default:
		now = standingInPlan(run)
	}
	if short != nil && !slices.ContainsFunc(short.Workloads, (*model.Workload).Recounting) {
		now.Message += " " + howToForce(run, short)
	}
	if run.Overdue() {
		now.Phase = rollout.PhaseBlocked
		if site := cmp.Or(late, progress.AwaitedGlobal(run)); site != nil && short == nil {
			now.Message += " " + howToGiveUp(site)
		}
	}
	return now
}

// takeBackLead begins a standing that is about an obstacle, which must not hide that the run was turned back.
func takeBackLead(run core.Run) string {
	return If(run.TakesBack(), takeBack(run)+" ")
}

// takeBack says what a run is taking back, or why.
func takeBack(run core.Run) string {
	switch left := run.App.Version(run.Restores); {
	case run.Stage == model.StageBack && left != nil:
		return fmt.Sprintf("%s That cancels the rollback from %s.", run.Ending.Message, left.Name)
	case run.Stage == model.StageBack:
		return run.Ending.Message
	case run.Leaving().Exist():
		return fmt.Sprintf("Aborted in %s.", Where(run.Leaving()))
	case left != nil:
		return fmt.Sprintf("Going back from %s to %s.", left.Name, run.Name)
	}
	return fmt.Sprintf("Going back to %s.", run.Name)
}

func howToForce(run core.Run, site *model.Site) string {
	command := fmt.Sprintf("abort %s --force --number %d", run.App.Name, run.Number)
	switch {
	case run.Stage == model.StageBack:
	case run.Leaving().Exist():
		command += " --location " + site.Location
	case run.Restores != 0:
		command = fmt.Sprintf("rollback %s --force --number %d", run.App.Name, run.Restores)
		// Sent late, it must not reach the locations that this rollback left alone.
		command += If(len(run.Spec().Plan.Locations) == 1, " --location "+site.Location)
	}
	return fmt.Sprintf("To take the traffic back regardless, run `tidegate %s`.", command)
}

// HowToRepair adds to a worker's refusal of a repair how to force that, where a version has completed.
func HowToRepair(site *model.Site, version string) string {
	return fmt.Sprintf("%s To repair it all the same, run `tidegate rollback %s --version %s --location %s --force`",
		Sentence(site.Work.Fault.Message), site.Want.App, version, site.Location)
}

func howToGiveUp(site *model.Site) string {
	if host := site.Hosts.Find((*model.Host).Out); host != nil && site.Synced {
		return howToRemove(site, host)
	}
	return fmt.Sprintf("If %s is gone for good, run `tidegate release %s --location %[1]s`.", site.Location, site.Want.App)
}
