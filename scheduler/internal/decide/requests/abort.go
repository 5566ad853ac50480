package requests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/core/progress"
	"github.com/tidegate/tidegate/internal/core/routes"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

// abort takes an unfinished run's traffic back, in all its locations or in one.
func abort(c command) *answer {
	if refusal := c.refuseAbsent(); refusal != nil {
		return refusal
	}
	v := runToAbort(c)
	if v == nil && c.Location != "" {
		return unchanged(nil, "there is no unfinished rollout to abort in %s. To undo one that has completed, run `tidegate rollback %s --location %[1]s`.", c.Location, c.app.Name)
	}
	if v == nil {
		return c.nothingUnfinished()
	}
	run, message := c.app.Run(v), ""
	switch locations := run.Everywhere().Locations(); {
	case run.Advancing() && (c.Location == "" || slices.Equal(locations, []string{c.Location})):
		message = abortEverywhere(c, run)
	case run.Advancing() && slices.Contains(locations, c.Location):
		message = abortIn(c, run, c.app.Sites[c.Location])
	default:
		// Said again, it gives the dead jobs in its way another try.
		for site, work := progress.DeadJob(run); site != nil; site, work = progress.DeadJob(run) {
			jobs.Replay(site, work, c.app.Now)
		}
		message = fmt.Sprintf("%s is already being rolled back%s.", run.Name, c.inLocation())
		if run.Restores != 0 {
			message = fmt.Sprintf("The rollback to %s is already being cancelled%s.", run.Name, c.inLocation())
		}
	}
	for site, m := range run.Leaving().Where(core.In(c.Location)) {
		if c.Force && m.Routed {
			routes.Force(site, c.app.Now)
		}
	}
	return accept(v, "Aborted", "%s%s", message, say.If(c.Force, " That is forced, so it does not wait for any version to be ready."))
}

// runToAbort picks a rollback only if there is no rollout that could be meant.
func runToAbort(c command) *model.Version {
	meant := func(v *model.Version) bool {
		if c.Location == "" {
			return c.means(v)
		}
		m := c.app.Sites[c.Location].Member(v.Number)
		return c.means(v) && m != nil && !m.Dismissed
	}
	return cmp.Or(unfinished(c.app.App, func(v *model.Version) bool { return meant(v) && v.Restores == 0 }), unfinished(c.app.App, meant))
}

// trafficAfterAbort says where a run's traffic goes once the command has aborted it. The sentence for the usual case is back.
func trafficAfterAbort(c command, run core.Run, back string) string {
	sites := run.Everywhere().Where(core.In(c.Location))
	if run.Restores != 0 {
		left := cmp.Or(c.app.Version(run.Restores), &model.Version{Name: "The version that it was to leave"})
		return fmt.Sprintf("Cancelling the rollback to %s in %s. %s stays, and gets back any traffic that %[1]s was given.", run.Name, say.Where(sites), left.Name)
	}
	alone := sites.Where(routes.ServesAlone)
	stays := fmt.Sprintf("%s stays on the router of %s, where no other version served before it.", run.Name, say.Where(alone))
	switch len(alone.Locations()) {
	case 0:
		return back
	case len(sites.Locations()):
		return stays
	}
	return stays + " Taking its traffic back everywhere else."
}

func abortEverywhere(c command, run core.Run) string {
	var messages []string
	for other := range c.app.Runs() {
		// One rollback is several runs if its locations had different versions before.
		sameRollback := other.Advancing() && other.Restores != 0 && other.RequestID == run.RequestID && c.Location == "" && c.Version == ""
		if other == run || sameRollback {
			messages = append(messages, trafficAfterAbort(c, other, fmt.Sprintf("Taking all traffic back from %s.", other.Name)))
			c.app.Abort(other, model.Standing{Phase: rollout.PhaseRolledBack, Reason: "Aborted", Message: c.doneBy("Aborted")})
		}
	}
	return strings.Join(messages, " ")
}

func abortIn(c command, run core.Run, site *model.Site) string {
	m, message := site.Member(run.Number), trafficAfterAbort(c, run, fmt.Sprintf("Taking the traffic in %s back from %s.", site.Location, run.Name))
	machine.AbortIn(run, site)
	if m.Wave != run.Wave || run.Stage == model.StageWeights || run.CurrentWave().Exist() {
		return message + " Its other locations stay in the rollout."
	}
	// The next wave was to wait for this one's evidence, and there will be none.
	if run.Stage == model.StageApprove {
		run.Stage = model.StagePrepare
	}
	run.Pause = cmp.Or(run.Pause, &model.Standing{Phase: rollout.PhasePaused, Reason: "WaveAborted", Message: c.doneBy(fmt.Sprintf("Wave %d was aborted", run.Wave+1))})
	return fmt.Sprintf("%s That was all of wave %d, so the rollout is paused: run `tidegate resume %s` to go on.", message, run.Wave+1, c.app.Args())
}
