package status

import (
	"slices"

	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// JobState says what hangs on a dead job. app is nil if its record is unreadable, and then anything may.
func JobState(app *model.App, job rollout.DeadJob) rollout.JobState {
	if app == nil {
		return rollout.JobAwaited
	}
	site := app.Sites[job.Location]
	switch {
	case site == nil || !slices.ContainsFunc(site.Works(), func(work *model.Work) bool { return work.DeadID == job.ID }):
		return rollout.JobObsolete
	case site.Work.Dead() && site.Work.DeadID == job.ID && site.Want.TakeBack && !jobs.RouterIsAhead(site):
		return rollout.JobRetrying
	case isAwaited(app, site, job):
		return rollout.JobAwaited
	}
	return rollout.JobLeftover
}

// holdsUp reports whether something waits for a dead job in a state.
func holdsUp(state rollout.JobState) bool {
	return state == rollout.JobAwaited || state == rollout.JobRetrying
}

// isAwaited reports whether a site's dead job holds up a rollout, a change of traffic or a repair.
func isAwaited(app *model.App, site *model.Site, job rollout.DeadJob) bool {
	if site.Work.Dead() && site.Work.DeadID == job.ID && (site.Drift.On || len(site.Merges) > 0) {
		return true
	}
	app = app.Line(site.Environment)
	return app.Weights != nil && !app.Weights.Reached || slices.ContainsFunc(site.Members, func(m *model.Member) bool {
		v := app.Version(m.Number)
		return m.Pending() || v != nil && v.Stage != model.StageEnded
	})
}
