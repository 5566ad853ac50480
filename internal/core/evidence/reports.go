package evidence

import (
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// startingInterval bounds the wait between looks at a version that has not answered yet.
	startingInterval = time.Second
	// unhealthyInterval bounds that between looks at a check whose evidence was set aside.
	unhealthyInterval = 30 * time.Second
)

// TakeFault records that a job brought no measurement. It is not retried: the next round replaces it.
func TakeFault(checks []*model.CheckState, fault *model.Fault, issuedAt, now time.Time) {
	for _, state := range checks {
		if state.Evidence.Verdict != rollout.VerdictFail {
			state.Evidence.Verdict, state.Evidence.Errors = rollout.VerdictError, []string{fault.Message}
		}
		state.MeasuredAfter, state.DueAt = issuedAt, now.Add(jobs.WaitDelay)
	}
}

// TakeReport takes in one check's report from a job, and reports whether it is a failure to act on.
func TakeReport(run core.Run, site *model.Site, m *model.Member, report model.CheckReport, issuedAt time.Time) (failed bool) {
	state, found, now := m.Check(report.Name), report.Evidence, run.App.Now
	if state == nil {
		return false
	}
	found = vetted(run, state, found)
	// No verdict is final against a version that traffic has yet to go back to: it goes as soon as that is well.
	if !m.OnTrial() && !m.Ready && found.Verdict != rollout.VerdictPass {
		found.Streak = 0
		if found.Verdict == rollout.VerdictFail {
			found.Verdict = rollout.VerdictNoData
		}
	}
	before := *state
	state.Evidence, state.MeasuredAfter, state.DueAt = found, issuedAt, now.Add(report.DueIn)
	if run.App.RouterUnhealthy(site) && restsOnTraffic(run, report.Name, found) {
		state.Evidence = model.Evidence{Verdict: rollout.VerdictError, Errors: []string{"not judged while the router is unhealthy"}}
	}
	switch {
	case !m.Ready && !state.Passing() && state.Evidence.Streak == 0:
		state.DueAt = now.Add(min(report.DueIn, startingInterval))
	case state.Evidence.Verdict != found.Verdict:
		state.DueAt = now.Add(min(report.DueIn, unhealthyInterval)) // The worker took it to be settled.
	case canBePutOff(state) && before.DueAt.After(state.DueAt):
		state.DueAt = before.DueAt
	}
	takeAcross(run, site, m, before.Evidence, before.MeasuredAfter, state)
	isNews := !state.Advisory || before.Evidence.Verdict != rollout.VerdictFail
	return state.Evidence.Verdict == rollout.VerdictFail && isNews && run.FailurePause == nil && Running(run, site, m)
}

// restsOnTraffic reports whether what a check found depends on a sound router. A one-off check's pass does not.
func restsOnTraffic(run core.Run, check string, found model.Evidence) bool {
	return slices.ContainsFunc(run.Spec().Rollout.Checks, func(c rollout.Check) bool {
		return c.Name == check && plan.NeedsTraffic(c) && (!plan.RunsOnce(c) || found.Verdict != rollout.VerdictPass)
	})
}

// CreditRise puts off the built-in check of a version whose share is being confirmed higher on all its routes. The route
// job connected to each of its endpoints first, which is all that the check would do. So quick steps need no probes between them.
func CreditRise(site *model.Site, now time.Time) {
	// In place, a route job looks at no more than half of the hosts.
	if len(site.Members) == 0 || site.Want.TakeBack || site.Members[len(site.Members)-1].InPlace {
		return
	}
	m := site.Members[len(site.Members)-1]
	if state := m.Check(reachable.Name); canBePutOff(state) && !slices.ContainsFunc(m.Routes, func(route model.MemberRoute) bool {
		return site.Want.Share(route.Name, m.Version) <= site.ReportedShare(route.Name, m.Version)
	}) {
		state.DueAt = now.Add(time.Duration(*reachable.Interval))
	}
}

// canBePutOff reports whether a route job's connections may stand in for a check's next look.
func canBePutOff(state *model.CheckState) bool {
	return state.Passing() && state.Name == reachable.Name && state.Evidence.Streak == 0
}

// FailureOf sums up a check that has failed in a site.
func FailureOf(run core.Run, site *model.Site, state *model.CheckState) *rollout.Failure {
	failure := &rollout.Failure{Check: state.Name, Location: site.Location, Summary: state.Evidence.Summary, Errors: slices.Clone(state.Evidence.Errors), Requests: requestsGiven(run)}
	for _, other := range site.Member(run.Number).Checks {
		if counted := other.Evidence.Comparison; counted != nil && (failure.Comparison == nil || other == state) {
			failure.Comparison, failure.ComparedBy = &counted.Comparison, other.Name
		}
	}
	if together := failedTogether(run, site.Member(run.Number), state.Name); len(together) > 1 {
		failure.Together = together
		if state.Evidence.Comparison.Against != "" {
			failure.Pool = new(poolOf(run, run.GatheredOf(state.Name)))
		}
	}
	return failure
}

// requestsGiven is the most that any one comparison has counted. Locations that send one source the same query count once.
func requestsGiven(run core.Run) (most int64) {
	for _, check := range run.Spec().Rollout.Checks {
		bySource := map[string]int64{}
		for site, m := range run.Everywhere() {
			state := m.Check(check.Name)
			if state == nil || state.Evidence.Comparison == nil {
				continue
			}
			source := countersOf(run, site, check)
			bySource[source] = max(bySource[source], state.Evidence.Comparison.New.Requests)
		}
		var total int64
		for _, requests := range bySource {
			total += requests
		}
		most = max(most, total)
	}
	return most
}

// UnreadyByOwnFault reports whether a member is not ready, and that is not the worker's trouble. That
// takes a platform's word, or silence while the worker could reach the version that serves.
func UnreadyByOwnFault(site *model.Site, m *model.Member) bool {
	if capacity.Lacking(site, m) {
		return true
	}
	reachedNothing := m.WayBack != nil && !slices.ContainsFunc(slices.Collect(maps.Values(m.WayBack.Routes)), func(c model.Headcount) bool { return c.Ready > 0 })
	return !m.Ready && !reachedNothing && slices.ContainsFunc(m.Checks, func(c *model.CheckState) bool {
		return !c.Advisory && c.Evidence.Verdict == rollout.VerdictNoData
	})
}
