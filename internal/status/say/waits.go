package say

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/core/follow"
	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/core/progress"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

// What is waited for is said as the end of a sentence, unless it needs a person.

// awaited says what a run's stage is waiting for.
func awaited(run core.Run) string {
	wave := run.CurrentWave()
	if moving := awaitedHosts(run.App, run.Reached().Where(hosts.Unreached)); moving != "" {
		return moving
	}
	switch drifted, _ := run.Reached().Find(progress.Drifted); {
	case run.Stage == model.StageShift && run.App.Settled(wave):
		return fmt.Sprintf("moving to %v, %s", run.PlannedStep().Traffic, awaitedProof(run))
	case run.Stage == model.StageShift:
		return fmt.Sprintf("moving to %v, %s", run.PlannedStep().Traffic, awaitedRouters(run.App, wave))
	case run.Stage == model.StagePrepare && wave.Any(capacity.Lacking):
		return awaitedCapacity(wave)
	case run.Stage == model.StagePrepare:
		return awaitedCheck(run, wave.Where(progress.Unprepared))
	case drifted != nil:
		return fmt.Sprintf("repairing the router of %s: %s", drifted.Location, Sentence(drifted.Drift.Note))
	case wave.Any(mismatched):
		return notFollowing(run)
	}
	return awaitedCheck(run, run.Reached().Where(evidence.Owing(run)))
}

// awaitedCheck names the check of the first of some members that has errors to show, or else that of the last.
func awaitedCheck(run core.Run, waiting core.Members) string {
	var locations []string
	check, errors := "", ""
	for site, m := range waiting {
		locations = append(locations, site.Location)
		if errors == "" {
			check, _ = evidence.Owed(run, site, m)
			if state := m.Check(check); state != nil {
				errors = strings.Join(evidence.Shown(run, site, m, state).Errors, "; ")
			}
		}
	}
	return Sentence(fmt.Sprintf("waiting for check %s to pass in %s%s", check, List(locations), If(errors != "", ": "+errors)))
}

func errorsOf(state *model.CheckState) string {
	if state == nil {
		return ""
	}
	return strings.Join(state.Evidence.Errors, "; ")
}

func awaitedRouters(app *core.App, among core.Members) string {
	pending := among.Where(core.Pending)
	if moving := awaitedHosts(app, pending); moving != "" {
		return moving
	}
	if !pending.Exist() {
		if site := app.UnsettledGlobal(); site != nil && !site.Synced {
			return awaitedRouter(app, site)
		}
		return settling
	}
	if site, _ := pending.Find(func(site *model.Site, _ *model.Member) bool {
		return site.Short.On || site.Work != nil && site.Work.Fault != nil
	}); site != nil {
		return awaitedRouter(app, site)
	}
	return "waiting for the router in " + Where(pending) + "."
}

const settling = "waiting for the change to settle."

// awaitedRouter says why a router has not confirmed its routes yet.
func awaitedRouter(app *core.App, site *model.Site) string {
	switch {
	case site.Work.Dead():
		return deadJob(site, site.Work)
	case !app.Staffed(site):
		return unstaffed(app, site)
	case site.Short.On:
		return site.Short.Note
	case site.Work != nil && site.Work.Fault != nil:
		return Sentence(fmt.Sprintf("waiting for the router in %s: %s", site.Location, site.Work.Fault.Message))
	}
	return "waiting for the router in " + site.Location + "."
}

// awaitedCapacity gives the reason of one location that lacks capacity, and names the others.
func awaitedCapacity(among core.Members) string {
	site, m := among.Find(capacity.Installing)
	if site == nil {
		site, m = among.Find(capacity.Lacking)
	}
	others := among.Where(func(other *model.Site, m *model.Member) bool { return other != site && capacity.Lacking(other, m) })
	return Capacity(site, m.Version) + If(others.Exist(), " It also waits in "+Where(others)+".")
}

// Capacity says what a version's workload lacks.
func Capacity(site *model.Site, version string) string {
	workload := site.Workload(version)
	if workload == nil {
		return fmt.Sprintf("waiting for %s to start in %s.", version, site.Location)
	}
	if workload.Recounting() {
		return fmt.Sprintf("counting the replicas of %s in %s.", version, site.Location)
	}
	text := fmt.Sprintf("waiting for capacity in %s, where %s has %d of %s ready", site.Location, version, workload.Report.Ready, Count(workload.Order.Replicas, "replica"))
	if workload.Installing() {
		text = fmt.Sprintf("waiting for %s to be installed in %s", version, site.Location)
	}
	if follow.Is(site) && follow.Trouble(site) != nil {
		text += ": " + follow.Trouble(site).Message
	} else if fault := workload.Work.Fault; fault != nil {
		text += ": " + fault.Message
	} else if workload.Report.Reason != "" {
		text += ": " + workload.Report.Reason
	}
	return Sentence(text)
}

func isMismatch(state *model.CheckState) bool { return state.Evidence.Mismatch }

// mismatched is a test for members whose router reports a split that its traffic does not show.
func mismatched(_ *model.Site, m *model.Member) bool {
	return slices.ContainsFunc(m.Checks, isMismatch)
}

func notFollowing(run core.Run) string {
	_, m := run.CurrentWave().Find(mismatched)
	found := m.Checks[slices.IndexFunc(m.Checks, isMismatch)].Evidence.Summary
	return Sentence("the router in "+Where(run.CurrentWave().Where(mismatched))+" reports the change, but its traffic does not follow: "+found) +
		" That is not held against " + run.Name + ": look at the router."
}

func awaitedProof(run core.Run) string {
	if run.CurrentWave().Any(mismatched) {
		return notFollowing(run)
	}
	text := "waiting for requests to show that split in " + Where(run.CurrentWave().Where(evidence.Unproved(run)))
	for _, m := range run.CurrentWave() {
		for _, state := range m.Checks {
			if errors := state.Evidence.Errors; plan.IsProof(state.Name) && len(errors) > 0 {
				return Sentence(text + ": " + errors[len(errors)-1])
			}
		}
	}
	return Sentence(text)
}

func unstaffed(app *core.App, site *model.Site) string {
	return fmt.Sprintf("No worker serves pool %s, which %s needs. Start one with `tidegate serve --role worker --pool %[1]s`.", plan.Pool(app.Location(site)), site.Location)
}

func deadJob(site *model.Site, work *model.Work) string {
	if text := deadHostJob(site, work); text != "" {
		return text
	}
	subject := If(work.Workload != "", "the workload of "+work.Workload+" in ") + site.Location
	what := fmt.Sprintf("The job for %s is dead after %s", subject, Count(work.Failures, "attempt"))
	if work.Fault != nil {
		what += ": " + work.Fault.Message
	}
	switch {
	case work == site.Work && jobs.RouterIsAhead(site):
		return fmt.Sprintf("%s To overwrite the router with what Tidegate has stored, run `tidegate jobs replay %s`.", Sentence(what), work.DeadID)
	case site.Want.TakeBack:
		return Sentence(what) + " It takes traffic back, so it is still being tried: mend the cause. " + howToGiveUp(site)
	}
	return fmt.Sprintf("%s Mend the cause, then run `tidegate jobs replay %s`.", Sentence(what), work.DeadID)
}

// Frozen says that a freeze holds an app.
func Frozen(app string, freeze rollout.Freeze) string {
	what := "Held by freeze " + freeze.Name + If(!freeze.Until.IsZero(), " until "+Clock(freeze.Until)) + If(freeze.Reason != "", ": "+freeze.Reason)
	return fmt.Sprintf("%s It goes on by itself afterwards; or run `tidegate override %s --reason TEXT`.", Sentence(what), app)
}

// Unhealthy says that a router's watch holds rollouts there.
func Unhealthy(site *model.Site) string {
	return fmt.Sprintf("The router in %s is failing its watch, which is not held against the version. It goes on by itself once the router is healthy: `tidegate locations` has the errors.", site.Location)
}

// Goals lists what an app's Weights request asks for.
func Goals(app *core.App) string {
	var parts []string
	for _, v := range app.Versions {
		if goal := app.Weights.Goals[v.Number]; goal > 0 {
			parts = append(parts, fmt.Sprintf("%s %v", v.Name, goal))
		}
	}
	return List(parts)
}

// Weights says how far an app's Weights request has come. With no wait, it has arrived.
func Weights(app *core.App, wait *weights.Wait) string {
	if wait == nil {
		return fmt.Sprintf("Held at %s.", Goals(app))
	}
	return fmt.Sprintf("Moving to %s: %s", Goals(app), weightsWait(app, wait))
}

func weightsWait(app *core.App, wait *weights.Wait) string {
	switch site, m := wait.Site, wait.Member; wait.Cause {
	case weights.Paused:
		return fmt.Sprintf("paused. Run `tidegate resume %s` to go on.%s", app.Args(), heldBy("also", weightHolds(app)))
	case weights.Frozen:
		return Frozen(app.Args(), *wait.Freeze)
	case weights.Unhealthy:
		return Unhealthy(site)
	case weights.Router:
		return awaitedRouter(app, site)
	case weights.Settling:
		return settling
	case weights.Interval:
		return fmt.Sprintf("the next step in %s is at %s.", site.Location, Clock(wait.Until))
	case weights.Failed:
		return app.RunOf(m).FailurePause.Message
	case weights.Capacity:
		return Capacity(site, m.Version)
	case weights.Check:
		return m.Version + " is " + awaitedCheck(app.RunOf(m), core.Only(site, m))
	case weights.Global:
		return "waiting for the global router."
	}
	return "waiting in " + wait.Site.Location + "."
}
