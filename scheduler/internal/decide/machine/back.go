package machine

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/core/progress"
	"github.com/tidegate/tidegate/internal/core/routes"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// Abort takes a run's traffic back in every location at once. The run has the ending once the routers confirm that.
func (m *Machine) Abort(run core.Run, ending model.Standing) {
	m.keepFindings(run)
	run.Stage, run.Ending, run.Until, run.FinishedAt, run.Waited = model.StageBack, &ending, time.Time{}, time.Time{}, model.Stopwatch{}
	run.Pause, run.FailurePause, run.Frozen, run.Unhealthy = nil, nil, model.Flag{}, model.Flag{}
	run.Gathered, run.Doubted = nil, false
	if m.Weights != nil && !weights.DropGoal(m.Weights, run.Number) {
		m.DropWeights()
	}
	for site, member := range run.Everywhere() {
		leave(site, member, m.Now)
	}
}

// AbortIn takes a run's traffic back in one location. It stands still in the others until that is done.
func AbortIn(run core.Run, site *model.Site) {
	run.RolledBackIn, run.Waited = append(run.RolledBackIn, site.Location), model.Stopwatch{}
	leave(site, site.Member(run.Number), run.App.Now)
}

// leave sets a member's target to zero. The next steering of its site gives the traffic to the others.
func leave(site *model.Site, member *model.Member, now time.Time) {
	// A --force that was given for another change does not carry over to this one.
	site.Forced = site.Forced && (member.Leaving || !member.Routed && !member.Restoring)
	member.TurnBack()
	if member.Routed {
		jobs.RestartRoutes(site, now) // Earlier failures must not hold this change up.
	}
	routes.Unpin(site, member)
	if member.Killed {
		return
	}
	weights.ShareOut(site)
	if member.Routed {
		readyReceivers(site, member, now)
	}
}

// readyReceivers brings the workloads that are to take a member's traffic to their full size, and has them counted.
func readyReceivers(site *model.Site, leaving *model.Member, now time.Time) {
	old := site.Incumbent(leaving)
	if old != nil && !old.Held {
		old.Resize(traffic.All)
	}
	for _, other := range site.Members {
		if !other.Leaving && (other == old || other.Target > 0 && (other.Held || !other.Completed)) {
			capacity.Recount(site, other.Version, now)
		}
	}
}

func (m *Machine) finishAbort(run core.Run) {
	ending := say.TakenBack(run)
	for site, member := range run.Everywhere() {
		m.dismiss(site, member)
	}
	m.end(run, ending)
}

func (m *Machine) dismiss(site *model.Site, member *model.Member) {
	if member.Dismiss(); member.InPlace {
		hosts.Settle(m.App, site)
	}
}

func (m *Machine) finishLocalAbort(run core.Run) {
	for site, member := range run.Leaving() {
		m.dismiss(site, member)
	}
	run.Waited = model.Stopwatch{}
	evidence.ForgetDoubts(run)
	evidence.DemandFresh(run)
}

// fail acts on evidence against a version: it aborts the run, or pauses it for good if its strategy says so.
func (m *Machine) fail(run core.Run, ending model.Standing) {
	// One that completed has no plan to pause. A rollback must not bounce back to what it is leaving.
	if !run.Advancing() || run.Spec().Rollout.Strategy.OnFailure == rollout.ReactRollback && run.Restores == 0 {
		m.Abort(run, ending)
		return
	}
	run.FailurePause = &model.Standing{Phase: rollout.PhasePaused, Reason: ending.Reason, Message: ending.Message}
}

// replace gets an older run out of a newer one's way.
func (m *Machine) replace(older, newer core.Run) {
	sites, whole := progress.InTheWay(older, newer)
	if whole {
		m.Abort(older, say.Replaced(older, newer))
		return
	}
	for _, site := range sites {
		AbortIn(older, site)
	}
	older.Pause = nil // What is left of it has to end.
}

// Kill takes all of an app's routes down, after which its workloads are removed. It returns the newest run that this ends, or nil.
func (m *Machine) Kill(ending model.Standing) (newest *model.Version, changed bool) {
	m.DropWeights()
	ended := slices.DeleteFunc(slices.Collect(m.Runs()), func(run core.Run) bool {
		return !run.Unfinished() && !run.Everywhere().Any(func(_ *model.Site, member *model.Member) bool { return !member.Removing })
	})
	for _, site := range m.Sites {
		changed = capacity.DropUnconfirmed(site) || changed
	}
	if len(ended) == 0 && !changed {
		return nil, false
	}
	for _, site := range m.Sites {
		for _, member := range site.Members {
			member.Killed, member.Held = true, false
		}
	}
	for _, run := range ended {
		m.Abort(run, ending)
		newest = run.Version
	}
	return newest, true
}

// KillIn takes an app down in one site, once no global router sends traffic there.
func KillIn(site *model.Site) {
	for _, member := range site.Members {
		member.Closing = true
	}
	capacity.DropUnconfirmed(site)
}

// finishClosing is the second half of KillIn. It reports whether it changed anything.
func (m *Machine) finishClosing(before func()) (changed bool) {
	for _, site := range m.Sites {
		for _, member := range site.Members {
			if member.Closing && !member.Killed && m.UnsettledGlobal() == nil {
				before()
				member.Killed, changed = true, true
				leave(site, member, m.Now)
				member.Dismiss()
			}
		}
	}
	return changed
}
