package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
)

// groupsAtRest is how many groups of locations an environment shows, unless more are moving or in trouble.
const groupsAtRest = 2

var urgentFirst = []rollout.AppState{
	rollout.AppNeedsPerson, rollout.AppMoving, rollout.AppTakenBack, rollout.AppUnknown, rollout.AppSteady, rollout.AppEmpty,
}

// urgency is lower for what is more urgent. It goes by the state, except that an app which is down comes before all, and then Blocked.
func urgency(s rollout.Summary) int {
	if s.Reason == reasonNotServing {
		return -2
	}
	if s.Phase == rollout.PhaseBlocked {
		return -1
	}
	return slices.Index(urgentFirst, s.State)
}

// mostUrgent prefers the first of those that are as urgent.
func mostUrgent(all []rollout.Summary) rollout.Summary {
	return slices.MinFunc(all, func(a, b rollout.Summary) int { return cmp.Compare(urgency(a), urgency(b)) })
}

// Overview says what runs in each of an app's environments, and whether it needs a person.
func Overview(app *model.App, facts Facts) rollout.Overview {
	whole := Brief(app, facts)
	overview := rollout.Overview{App: app.Name, Ships: only(whole.Ships, func(s rollout.ShipStatus) bool { return !s.Phase.Final() })}
	environments := whole.Environments
	if len(environments) == 0 {
		environments = []rollout.EnvironmentStatus{{}}
	}
	var summaries []rollout.Summary
	for _, environment := range environments {
		here, _ := In(whole, environment.Name)
		line := app.Line(environment.Name)
		shown := rollout.EnvironmentOverview{Name: environment.Name, Summary: summarize(app, line, here, facts), Groups: here.Serving.Groups}
		if len(shown.Groups) > groupsAtRest {
			all := read(line, facts)
			groups := group(all.public())
			shown.Groups = all.pick(groups, groupsAtRest)
			shown.Cut = len(shown.Groups) < len(groups)
		}
		summaries, overview.Environments = append(summaries, shown.Summary), append(overview.Environments, shown)
	}
	if overview.Summary = mostUrgent(summaries); overview.State == rollout.AppEmpty {
		overview.Message = cmp.Or(overview.Message, whole.Serving.Message)
	}
	return overview
}

func needsPerson(reason, message string) rollout.Summary {
	return rollout.Summary{State: rollout.AppNeedsPerson, Reason: reason, Message: message}
}

// summarize weighs all that can be said of one line of an app, whose brief status is here.
func summarize(app, line *model.App, here rollout.AppStatus, facts Facts) rollout.Summary {
	var all []rollout.Summary
	underWay := ""
	for _, v := range here.Versions {
		if !v.Phase.Final() {
			underWay = cmp.Or(underWay, v.Version)
			summary := summaryOf(v, unfinishedState(line, v, facts))
			if why := waitsInVain(app, v, facts); why != "" {
				summary.State, summary.Message = rollout.AppNeedsPerson, why+" "+summary.Message
			}
			all = append(all, summary)
		}
	}
	if outage, out := outageOf(line, underWay, facts); out {
		all = append(all, outage)
	}
	all = append(all, routerTroubles(line, facts)...)
	for _, d := range here.Deployments {
		if state, says := deploymentStates[d.Phase]; says && d.Reason != "Unknown" {
			all = append(all, rollout.Summary{State: state, Version: d.Git, Reason: d.Reason, Message: d.Message})
		}
	}
	if request := line.Weights; request != nil && !request.Reached {
		summary := rollout.Summary{State: rollout.AppMoving, Reason: "MovingToWeights", Message: request.Message}
		if request.Paused || weights.Freeze(underEndlessFreezes(line, facts)) != nil {
			summary = needsPerson("WeightsHeld", request.Message)
		}
		all = append(all, summary)
	} else if summary, held := heldByHand(line, here); held && underWay == "" {
		all = append(all, summary)
	}
	if slices.ContainsFunc(here.Serving.Groups, func(g rollout.ServingGroup) bool { return g.Unknown != "" }) {
		all = append(all, rollout.Summary{State: rollout.AppUnknown, Reason: "Unknown", Message: here.Serving.Message})
	}
	summary := mostUrgent(append(all, atRest(line, here)))
	if down := here.Serving.Warning; strings.HasPrefix(down, nothingServes) {
		// What holds a rollout up still has to be told.
		also := say.If(summary.State == rollout.AppNeedsPerson, " "+summary.Message)
		return needsPerson(reasonNotServing, down+also)
	}
	// An unhealthy router may be the cause of what outranks it.
	if i := slices.IndexFunc(all, func(s rollout.Summary) bool { return s.Reason == "RouterUnhealthy" }); i >= 0 && summary.Reason != all[i].Reason {
		summary.Message = say.Sentence(summary.Message) + " " + all[i].Message
	}
	return summary
}

var deploymentStates = map[rollout.DeploymentPhase]rollout.AppState{
	rollout.DeploymentBlocked: rollout.AppNeedsPerson, rollout.DeploymentProgressing: rollout.AppMoving, rollout.DeploymentRejected: rollout.AppTakenBack,
}

func summaryOf(v rollout.VersionStatus, state rollout.AppState) rollout.Summary {
	if v.RollbackOf != "" && v.Phase == rollout.PhaseRollingBack {
		return rollout.Summary{State: state, Version: v.RollbackOf, Reason: "AbortingRollback", Message: v.Message}
	}
	return rollout.Summary{State: state, Version: v.Version, Phase: v.Phase, Reason: v.Reason, Message: v.Message}
}

// unfinishedState goes by the phase, but for a freeze that ends, and the waits that only a person can end.
func unfinishedState(line *model.App, v rollout.VersionStatus, facts Facts) rollout.AppState {
	stuck := v.Phase == rollout.PhaseBlocked || v.Phase == rollout.PhasePaused || v.Reason == "RouterNotFollowing" || v.Reason == "NotYetDivided"
	if run := line.Version(v.Number); v.Reason == "Frozen" && run != nil {
		stuck = underEndlessFreezes(line, facts).Run(run).Freeze() != nil
	}
	if stuck {
		return rollout.AppNeedsPerson
	}
	return rollout.AppMoving
}

func underEndlessFreezes(line *model.App, facts Facts) *core.App {
	app := &core.App{App: line, Now: facts.Now, Facts: core.Facts{Locations: facts.Locations, Freezes: map[string]rollout.Freeze{}}}
	for _, freeze := range facts.Freezes {
		if freeze.Until.IsZero() {
			app.Facts.Freezes[freeze.Name] = freeze
		}
	}
	return app
}

// outageOf is needed since a stored phase is only as fresh as the leader that wrote it.
func outageOf(line *model.App, underWay string, facts Facts) (_ rollout.Summary, out bool) {
	doubt, why := facts.standstill(), ""
	for _, location := range slices.Sorted(maps.Keys(line.Sites)) {
		if doubt == "" && facts.outage(location) != "" {
			doubt, why = rollout.DoubtNoWorker, fmt.Sprintf("pool %s, which %s needs, has no worker", plan.Pool(facts.Locations[location]), location)
		}
	}
	what := "Nothing watches or repairs its routes"
	if underWay != "" {
		what = underWay + " cannot go on or be rolled back"
	}
	summary := needsPerson(string(doubt), fmt.Sprintf("%s, as %s.", what, cmp.Or(why, Why(doubt))))
	summary.Version = underWay
	return summary, doubt != "" && (underWay != "" || len(line.Sites) > 0)
}

func routerTroubles(line *model.App, facts Facts) (all []rollout.Summary) {
	for _, location := range slices.Sorted(maps.Keys(line.Sites)) {
		for _, job := range line.Sites[location].Dead {
			if holdsUp(JobState(line, job)) {
				all = append(all, needsPerson("JobDead", say.Sentence(fmt.Sprintf("The job %s is dead: %s", job.ID, job.Error))))
			}
		}
		if message, unhealthy := facts.Unhealthy[location]; unhealthy {
			all = append(all, needsPerson("RouterUnhealthy", say.Sentence(fmt.Sprintf("The router in %s is unhealthy: %s", location, message))))
		}
	}
	for _, warning := range warnings(line) {
		all = append(all, needsPerson("Warning", warning))
	}
	return all
}
