package requests

import (
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
)

var noSuchJob = unchanged(nil, "there is no such dead job. It may have been replayed or dropped already.")

// replay tries dead jobs again. A job carries no weights, so it can only ever ask for what is wanted now.
func replay(c command) *answer {
	var replayed, obsolete []string
	for _, site := range c.app.SitesWhere(func(site *model.Site) bool { return c.Location == "" || c.Location == site.Location }) {
		for _, work := range site.Works() {
			if work.Dead() && (c.Job == "" || c.Job == work.DeadID) {
				replayed = append(replayed, work.DeadID)
				jobs.Replay(site, work, c.app.Now)
				work.Limited = true
			}
		}
		for _, job := range slices.Clone(site.Dead) {
			if c.Job == "" || c.Job == job.ID {
				obsolete = append(obsolete, job.ID)
				jobs.ClearDead(site, job.ID)
			}
		}
	}
	stale := fmt.Sprintf("No traffic changes for %s: the rollout has since been aborted or replaced.", say.List(obsolete))
	switch {
	case len(replayed) > 0:
		return accept(nil, "Replayed", "Replaying %s.%s", say.List(replayed), say.If(len(obsolete) > 0, " "+stale))
	case len(obsolete) > 0:
		return accept(nil, "JobObsolete", "%s", stale)
	case c.Job == "":
		return unchanged(nil, "there are no dead jobs to replay.")
	}
	return noSuchJob
}

// drop takes a job off the list of the dead. What it was to do stays undone.
func drop(c command) *answer {
	for _, site := range c.app.Sites {
		if jobs.ClearDead(site, c.Job) {
			return accept(nil, "Dropped", "Dropped %s.%s", c.Job, afterDrop(c, site))
		}
	}
	return noSuchJob
}

// afterDrop says what is left of a dropped job's work, and what can be done about it.
func afterDrop(c command, site *model.Site) string {
	replay := fmt.Sprintf("run `tidegate jobs replay --app %s`.", c.app.Name)
	switch state := status.JobState(c.app.App.App, rollout.DeadJob{ID: c.Job, Location: site.Location}); {
	case state == rollout.JobObsolete:
		return ""
	case state == rollout.JobRetrying:
		return fmt.Sprintf(" It takes traffic back in %s, so it is still being tried: mend the cause.", site.Location)
	case !site.Want.TakeBack && c.app.AnyRun(func(run core.Run) bool { return run.Advancing() && run.Restores == 0 && site.Member(run.Number) != nil }):
		return fmt.Sprintf(" Its change is still wanted in %s: abort the rollout, send a newer one, or %s", site.Location, replay)
	}
	return fmt.Sprintf(" Its work in %s stays undone until you %s", site.Location, replay)
}
