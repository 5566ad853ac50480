package decide

import (
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/core/follow"
	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/core/progress"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// recheckHalt bounds how long an app waits if the leader that saw the freeze lifted, the router recover or a needed app complete died before telling it.
	recheckHalt = 30 * time.Second
	// keepKilled is how long a killed app can still be looked at.
	keepKilled = 7 * 24 * time.Hour
)

// alarm keeps the earliest of some times that is still to come.
type alarm struct{ now, at time.Time }

func (a *alarm) set(at time.Time) {
	if at.After(a.now) && (a.at.IsZero() || at.Before(a.at)) {
		a.at = at
	}
}

// setForLine has all the ways, apart from its jobs, in which time alone changes what is due in a line.
func (a *alarm) setForLine(app *core.App) {
	for run := range app.Runs() {
		if run.Unfinished() {
			a.setForRun(run)
		}
	}
	for _, site := range app.Sites {
		a.setForSite(app, site)
	}
	if app.Weights != nil || app.AnyRun(core.Run.Advancing) {
		for _, freeze := range app.Freezes() {
			a.set(freeze.From)
			a.set(freeze.Until)
		}
	}
	if at, killed := forgetAt(app); killed {
		a.set(at)
	}
}

func (a *alarm) setForShips(record *core.App) {
	for _, exemption := range record.Exemptions {
		a.set(exemption.Until)
	}
	for _, ship := range record.Ships {
		// What it waits for is in another record, or in its Environment.
		if ship.Waiting() {
			a.set(a.now.Add(recheckHalt))
		}
	}
}

func (a *alarm) setForRun(run core.Run) {
	if run.Waited.Running {
		a.set(a.now.Add(run.TimeLeft()))
	}
	if run.Frozen.On || run.Unhealthy.On {
		a.set(a.now.Add(recheckHalt))
	}
	if progress.AwaitsCluster(run) {
		a.set(run.SubmittedAt.Add(run.Deadline()))
	}
	a.set(run.Until)
	a.set(evidence.LookingUntil(run))
	// The first is enough: the others are looked at then, and one that is not confirmed yet has a job out.
	if _, m := run.Awaited().Find(run.App.Unsettled); m != nil {
		a.set(m.SettledAt)
	}
}

func (a *alarm) setForSite(app *core.App, site *model.Site) {
	for _, m := range site.Members {
		a.set(m.KeepUntil)
		if m.Held && app.Weights != nil && !app.Weights.Reached {
			a.set(m.SettledAt)
			a.set(m.SettledAt.Add(app.Weights.Interval))
		}
	}
	for _, workload := range site.Workloads {
		a.set(workload.RecountBy)
	}
	for _, at := range hosts.Timers(app, site) {
		a.set(at)
	}
	a.set(follow.HandOverAt(app, site))
	if len(site.Merges) > 0 {
		a.set(site.SyncedAt.Add(app.SettleTime(site)))
	}
	if site.WeightsHalted {
		a.set(a.now.Add(recheckHalt))
	}
}

// forgetAt returns when the record of an app that was killed, and is down everywhere, is deleted.
func forgetAt(app *core.App) (at time.Time, killed bool) {
	v := app.Newest(func(v *model.Version) bool { return v.Standing.Phase == rollout.PhaseKilled })
	if v == nil || len(app.Sites) > 0 {
		return at, false
	}
	return v.FinishedAt.Add(keepKilled), true
}
