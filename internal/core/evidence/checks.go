// Package evidence says which checks apply to a member and what they have shown, orders their measurements, and takes in the reports.
package evidence

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/metric/sources"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

// reachable is the check that stands in for routes which no other check connects to.
var reachable = rollout.Check{
	Name: plan.Reachable, TCP: &rollout.TCPCheck{}, Failures: new(3),
	Interval: new(rollout.Duration(time.Second)), Timeout: new(rollout.Duration(2 * time.Second)),
}

// Running reports whether a member's checks are measured now. They begin once its workload is up, or it has a host.
func Running(run core.Run, site *model.Site, m *model.Member) bool {
	return run.Stage != model.StageQueued && len(m.Hosts()) > 0 && (m.Ready || !capacity.Lacking(site, m)) && Wanted(run, site, m)
}

// Wanted reports whether a member's checks still matter. Under weights they do only for what has traffic or is to get some.
func Wanted(run core.Run, site *model.Site, m *model.Member) bool {
	switch {
	case m.Leaving:
		return false
	case m.Restoring:
		return !m.Ready
	case m.Held && run.App.Weights != nil:
		return m.Target > 0 || run.App.Goal(site, m) > 0
	case run.Stage == model.StageWeights:
		return m.Target > 0
	}
	return run.Advancing()
}

// applying returns the checks that apply to a member now, and the endpoints of each route that is left to the built-in one.
func applying(run core.Run, site *model.Site, m *model.Member) (checks []rollout.Check, unchecked [][]string) {
	if len(m.Hosts()) == 0 {
		return nil, nil
	}
	spec := run.Spec()
	planned := spec.Plan.Waves[m.Wave].Steps
	step := len(planned) - 1
	if m.Wave == run.Wave {
		step = run.Step
	}
	leftOut := func(check rollout.Check) bool {
		atStep := len(check.Steps) == 0 || m.Routed && !run.Immediate && !m.Held && plan.Applies(check, step, planned[step])
		return !atStep || plan.NeedsTraffic(check) && !hasTrafficFor(run, m, check)
	}
	// Every decision asks this for every member, so the document's own list is not copied without need.
	if checks = slices.Clip(spec.Rollout.Checks); slices.ContainsFunc(checks, leftOut) {
		checks = slices.DeleteFunc(slices.Clone(checks), leftOut)
	}
	for i, route := range spec.Rollout.Routes {
		if !slices.ContainsFunc(checks, func(c rollout.Check) bool { return c.Route == route.Name && connectsToEndpoints(c) }) {
			unchecked = append(unchecked, m.Routes[i].Endpoints)
		}
	}
	if len(unchecked) > 0 {
		checks = append(checks, reachable)
	}
	return append(checks, proofs(run, site, m)...), unchecked
}

func connectsToEndpoints(c rollout.Check) bool {
	return !c.Advisory && (c.HTTP != nil && c.HTTP.Port == 0 || c.TCP != nil && c.TCP.Port == 0 || c.GRPC != nil && c.GRPC.Port == 0)
}

// hasTrafficFor reports whether a member has come far enough for a check that needs it on its routes.
func hasTrafficFor(run core.Run, m *model.Member, check rollout.Check) bool {
	switch {
	case run.Immediate || !m.Routed:
		return false
	case plan.RunsOnce(check):
		return hasStepTraffic(run, m)
	case check.Compare != nil || m.Held:
		return m.Confirmed > 0
	}
	return true
}

// hasStepTraffic reports whether a member has the traffic of the step that its run stands at.
func hasStepTraffic(run core.Run, m *model.Member) bool {
	return m.Wave == run.Wave && (run.Stage == model.StageHold || run.Stage == model.StageApprove || run.Stage == model.StageBake)
}

// stale reports whether a hold or bake needs a newer pass from a check than the one that it has.
func stale(run core.Run, check rollout.Check, state *model.CheckState) bool {
	if !run.AwaitsVerdict() || !state.MeasuredAfter.Before(run.Until) || check.Advisory || plan.RunsOnce(check) {
		return false
	}
	// A second proof's requests would pass for customers' in a comparison, which shows by itself that the version has traffic.
	if plan.IsProof(check.Name) && slices.ContainsFunc(run.Spec().Rollout.Checks, func(c rollout.Check) bool { return c.Compare != nil && !c.Advisory }) {
		return false
	}
	// After a hold of no length the built-in checks add nothing: the same connections and requests have only just been made.
	builtIn := check.Name == reachable.Name || plan.IsProof(check.Name)
	return !builtIn || run.Stage == model.StageBake || run.PlannedStep().Hold > 0
}

// Owed returns the first check from which a member still needs a pass, if there is one.
func Owed(run core.Run, site *model.Site, m *model.Member) (check string, owed bool) {
	checks, _ := applying(run, site, m)
	for _, check := range checks {
		if state := m.Check(check.Name); !check.Advisory && (!passing(run, site, m, state) || stale(run, check, state)) {
			return check.Name, true
		}
	}
	return "", false
}

// Owing returns a test for a run's members that still need a pass from some check.
func Owing(run core.Run) core.Test {
	return func(site *model.Site, m *model.Member) bool {
		_, owed := Owed(run, site, m)
		return owed
	}
}

// BeginStep keeps what was seen at earlier steps from passing this one.
func BeginStep(run core.Run, m *model.Member) {
	for _, part := range m.Parts {
		part.Sound = false
	}
	for _, check := range run.Spec().Rollout.Checks {
		state := m.Check(check.Name)
		switch {
		case state == nil || state.Evidence.Verdict == rollout.VerdictFail:
			continue
		case plan.RunsOnce(check):
			state.Evidence = model.Evidence{}
		case state.Evidence.Comparison != nil:
			next := *state.Evidence.Comparison // Jobs that are out share the old one.
			next.Step = model.ComparedStep{}
			state.Evidence = model.Evidence{Verdict: rollout.VerdictNoData, Summary: state.Evidence.Summary, Comparison: &next, Reading: state.Evidence.Reading.AtNewStep()}
		case sources.Named(check):
			state.Evidence.Verdict, state.Evidence.Reading = rollout.VerdictNoData, state.Evidence.Reading.AtNewStep()
		case check.Compare == nil:
			continue
		}
		state.DueAt, m.Probe = run.App.Now, nil
	}
}

// scrapeLag is how long requests may take to show in a metric source's counters.
const scrapeLag = 15 * time.Second

// SkipWindow keeps the requests of the last moments out of a member's comparisons. They count from their next reading on.
func SkipWindow(m *model.Member, now time.Time) {
	for _, state := range m.Checks {
		if state.Evidence.Comparison == nil {
			continue
		}
		next := *state.Evidence.Comparison // Jobs that are out share the old one.
		next.NewSide.Read, next.NewSide.Open, next.OldSide.Read, next.OldSide.Open = false, model.Counts{}, false, model.Counts{}
		state.Evidence.Comparison, state.SkipUntil, m.Probe = &next, now.Add(scrapeLag), nil
		if reading := state.Evidence.Reading; reading != nil {
			state.SkipUntil = state.SkipUntil.Add(reading.Delay)
		}
	}
}

// DemandFresh keeps a hold that ran out while its run stood still from ending on what was measured back then.
func DemandFresh(run core.Run) {
	if run.AwaitsVerdict() {
		run.Until = run.App.Now
	}
}
