package machine

import (
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/follow"
	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/core/routes"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
)

// complete ends a run that has come to the end of its plan, and has all else in its locations make way.
func (m *Machine) complete(run core.Run) {
	adopted := say.NothingDeployed(run)
	m.keepFindings(run)
	if run.Everywhere().Exist() {
		if run.Restores == 0 {
			m.DropWeights()
		}
		for site, member := range run.Everywhere() {
			inPlace := member.InPlace
			if member.Complete(); inPlace { // The older versions have no hosts left to keep.
				hosts.Settle(m.App, site)
			} else {
				keepOlder(run, site, member)
			}
			for _, other := range site.Members {
				other.Held = other.Held && other.Number > member.Number
			}
			routes.Unpin(site, member)
		}
		for _, older := range run.Rivals() {
			m.replace(older, run)
		}
		m.noteRolledBack(run)
	}
	ending := say.Completed(run)
	ending.Message += adopted
	m.end(run, ending)
}

// keepOlder starts the time for which the versions before a completed one stay on its routes, as a quick way back.
func keepOlder(run core.Run, site *model.Site, member *model.Member) {
	if follow.Is(site) { // The team's Services are about to leave them. What is kept is their templates.
		follow.NoteServed(site, member.Version)
		return
	}
	if keep := time.Duration(*run.Spec().Rollout.Strategy.Keep); keep > 0 && site.Members[0] != member {
		member.KeepUntil = run.App.Now.Add(keep)
	}
}

// EndKeeps lets go of a site's old versions whose time as a way back is up, and reports whether there were any.
func EndKeeps(site *model.Site, now time.Time) (ended bool) {
	for _, member := range site.Members {
		if !member.KeepUntil.IsZero() && !member.KeepUntil.After(now) {
			member.KeepUntil, ended = time.Time{}, true
		}
	}
	return ended
}

// noteRolledBack marks the version that a rollback has left, in all of its runs, so that no later rollback picks it in these locations.
func (m *Machine) noteRolledBack(rollback core.Run) {
	left := m.Version(rollback.Restores)
	for run := range m.Runs() {
		if left == nil || run.Name != left.Name || run.Number > left.Number {
			continue
		}
		locations := rollback.Everywhere().Where(func(site *model.Site, _ *model.Member) bool { return run.CompletedIn(site.Location) }).Locations()
		if len(locations) == 0 {
			continue
		}
		run.RolledBackIn = append(run.RolledBackIn, locations...)
		if standing := say.RolledBack(run, rollback, locations); run.Everywhere().Any(core.CompletedLast) {
			run.Standing = standing
		} else {
			m.end(run, standing)
		}
	}
}

func (m *Machine) end(run core.Run, standing model.Standing) {
	run.Stage, run.FinishedAt, run.Until, run.Waited, run.Ending = model.StageEnded, m.Now, time.Time{}, model.Stopwatch{}, nil
	run.Gathered, run.Doubted = nil, false
	m.setStanding(run, standing)
	for i, entry := range m.History {
		if entry.Number == run.Number && entry.RequestID == run.RequestID && entry.Environment == m.Environment {
			m.History[i].Phase, m.History[i].Outcome = standing.Phase, standing.Message
		}
	}
}

// Release forgets the app in this environment, and leaves its routers and workloads as they are.
func (m *Machine) Release() {
	m.replaceWeights(nil)
	m.Forget()
}
