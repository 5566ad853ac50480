package validate

import (
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

var actions = []rollout.Action{
	rollout.ActionPause, rollout.ActionResume, rollout.ActionAbort, rollout.ActionRetry, rollout.ActionApprove,
	rollout.ActionGoto, rollout.ActionPromote, rollout.ActionRollback, rollout.ActionKill, rollout.ActionRelease,
	rollout.ActionOverride, rollout.ActionReplay, rollout.ActionDrop, rollout.ActionRestart,
}

func (r *report) command(c rollout.Command) {
	r.Add("app", problem.CheckLabel(c.App))
	if r.Add("action", checkChoice(c.Action, "action", actions...)) {
		r.fieldsOfAction(c)
	}
	if c.Version != "" {
		r.Add("version", problem.CheckVersion(c.Version))
	}
	r.optionalLabel("location", c.Location)
	r.optionalLabel("environment", c.Environment)
	if c.Ship < 0 {
		r.Addf("ship", "%d names no Ship: give the number that `tidegate status %s` shows, from 1", c.Ship, c.App)
	}
	if c.Wave != 0 {
		r.Add("wave", problem.CheckRange(c.Wave, 1, maxLocations))
	}
	if c.Number < 0 {
		r.Addf("number", "%d names no run: give the number that `tidegate status %s` shows, from 1", c.Number, c.App)
	}
	r.Add("step", problem.CheckLine(c.Step, problem.MaxName))
	r.Add("reason", problem.CheckLength(c.Reason, maxReason))
	if c.Action == rollout.ActionReplay || c.Action == rollout.ActionDrop {
		r.jobChoice(c)
	}
}

// fieldsOfAction asks for what an action needs, and refuses what it would ignore.
func (r *report) fieldsOfAction(c rollout.Command) {
	is := func(actions ...rollout.Action) bool { return slices.Contains(actions, c.Action) }
	onJobs, onApp := is(rollout.ActionReplay, rollout.ActionDrop), is(rollout.ActionKill, rollout.ActionRelease)
	onStep := is(rollout.ActionApprove, rollout.ActionGoto)
	if is(rollout.ActionPromote, rollout.ActionOverride) && strings.TrimSpace(c.Reason) == "" {
		r.Addf("reason", "is missing: %s skips a safeguard, so say why, for the app's history", c.Action)
	}
	if is(rollout.ActionGoto) && c.Step == "" {
		r.Addf("step", "is missing: give the step to go to, by its name or its number from 1")
	}
	if c.Wave != 0 && !is(rollout.ActionApprove) {
		r.Addf("wave", "is only for approve: remove it")
	}
	if c.Ship != 0 && !is(rollout.ActionApprove, rollout.ActionAbort) {
		r.Addf("ship", "is only for approve and abort: remove it")
	}
	if c.Ship != 0 && is(rollout.ActionAbort) && (c.Number != 0 || c.Location != "") {
		r.Addf("ship", "names a Ship that waits, which has no run and no location yet: remove it, or else number and location")
	}
	if c.Policy && !is(rollout.ActionOverride) {
		r.Addf("policy", "is only for override: remove it")
	}
	if c.Step != "" && !onStep {
		r.Addf("step", "is only for approve and goto: remove it")
	}
	if c.Job != "" && !onJobs {
		r.Addf("job", "is only for replay and drop: remove it")
	}
	takesBack := is(rollout.ActionAbort, rollout.ActionRollback)
	if c.Force && !takesBack && !is(rollout.ActionRelease) {
		r.Addf("force", "is only for abort, rollback and release: remove it")
	}
	if c.Number != 0 && onJobs {
		r.Addf("number", "is not for %s, which acts on jobs: remove it", c.Action)
	}
	if c.Location != "" && !onJobs && !onApp && !takesBack {
		r.Addf("location", "is only for abort, rollback, replay, drop, kill and release: remove it, since %s acts on every location", c.Action)
	}
	if (c.Version != "" || c.Number != 0) && is(rollout.ActionRestart) {
		r.Addf("version", "restart acts on the version that serves: remove it, and any number")
	}
	if c.Version != "" && onApp {
		r.Addf("version", "%s acts on every version: remove it, or use abort or rollback to withdraw one", c.Action)
	}
}

func (r *report) jobChoice(c rollout.Command) {
	app, rest, _ := strings.Cut(c.Job, ".")
	location, generation, _ := strings.Cut(rest, ".")
	const maxDigits = 19
	switch {
	case c.Job == "" && c.Action == rollout.ActionDrop:
		r.Addf("job", "is missing: name the job to drop, as `tidegate jobs list` shows it")
	case c.Job == "":
	case !problem.IsLabel(app) || !problem.IsLabel(location) || !problem.IsNumber(generation) || len(generation) > maxDigits:
		r.Addf("job", "%s is not a job id: use one from `tidegate jobs list`, such as shop.eu-1.1798217700123", problem.Quote(c.Job))
	case app != c.App:
		r.Addf("job", "%s belongs to the app %s: name that app, or another job", problem.Quote(c.Job), app)
	case c.Location != "" && location != c.Location:
		r.Addf("location", "the job is in %s: leave location out", location)
	}
}
