package machine

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/core/routes"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
)

// TakeResult takes in how an attempt ended. That of an attempt which was withdrawn is dropped.
// It calls before ahead of acting on a comparison that has failed across locations, which the result does not show.
func (m *Machine) TakeResult(site *model.Site, result model.Result, before func()) {
	switch attempt := result.Ticket.Attempt; result.Ticket.Kind {
	case model.KindProbe:
		if member := site.Newest(func(member *model.Member) bool { return member.Probe != nil && member.Probe.Attempt == attempt }); member != nil {
			m.probeResult(site, member, result, before)
		}
		if member := site.Newest(func(member *model.Member) bool { return member.Reading != nil && member.Reading.Attempt == attempt }); member != nil {
			evidence.TakeReading(m.RunOf(member), site, member, result)
		}
		if host := site.Hosts.Find(func(host *model.Host) bool { return host.Probe != nil && host.Probe.Attempt == attempt }); host != nil {
			m.hostProbeResult(site, host, result)
		}
	case model.KindHost:
		m.hostResult(site, result)
	case model.KindWorkload:
		if i := slices.IndexFunc(site.Workloads, func(w *model.Workload) bool { return w.Work.Attempt == attempt }); i >= 0 {
			m.workloadResult(site, site.Workloads[i], result)
		}
	case model.KindFollow:
		if f := site.Followed; f != nil && f.Work.Attempt == attempt {
			m.followResult(site, result)
		}
	default:
		if site.Work != nil && site.Work.Attempt == attempt {
			m.routeResult(site, result)
		}
	}
}

func (m *Machine) routeResult(site *model.Site, result model.Result) {
	work, fault := site.Work, result.Fault
	refusedBefore := work.Failing(model.ReasonNotReady)
	jobs.NoteResult(work, result)
	if fault == nil {
		// A read-back of another generation proves nothing, and the job runs again.
		if result.Generation == site.Want.Generation {
			routes.TakeReadBack(site, result.Routes, m.Now)
			m.endRepair(site)
		}
		return
	}
	routes.TakePartial(site, result.Routes, m.Now)
	if site.Drift.On && work.Failing(model.ReasonNotReady) {
		m.repairRefused(site, !refusedBefore)
	}
	switch {
	case fault.Class == model.Wait:
		work.RetryAt = m.Now.Add(jobs.WaitDelay)
	case site.Want.TakeBack && fault.RouterGeneration > m.Now.UnixMilli():
		// A generation from the future is a wrong clock, not a later decision, and must not stop a take-back.
		jobs.RestartRoutes(site, m.Now)
		work.RetryAt = m.Now.Add(jobs.WaitDelay)
	default:
		m.attemptFailed(site, work, result, routes.Concerned(m.App, site))
	}
}

// endRepair gives each hold or bake back the time in which a drifted site was known not to have its traffic.
func (m *Machine) endRepair(site *model.Site) {
	if !site.Drift.On {
		return
	}
	m.emit(rollout.EventDriftRepaired, routes.Concerned(m.App, site), say.DriftRepaired(site))
	for _, member := range site.Members {
		if run := m.RunOf(member); !run.Until.IsZero() && member.Wave == run.Wave {
			run.Until = m.Now.Add(min(max(0, run.Until.Sub(site.DriftAt)), run.HoldLength()))
		}
	}
	site.Drift, site.DriftAt = model.Flag{}, time.Time{}
}

// repairRefused tells of a repair that cannot be made, unless an unfinished run will by being Blocked.
func (m *Machine) repairRefused(site *model.Site, isNews bool) {
	last := site.LastCompleted()
	if last == nil || m.AnyRun(func(run core.Run) bool {
		return run.Unfinished() && run.Awaited().Any(func(other *model.Site, member *model.Member) bool { return other == site && member.Routed })
	}) {
		return
	}
	site.Work.Fault.Message = say.HowToRepair(site, last.Version)
	if isNews {
		m.emit(rollout.EventRolloutBlocked, nil, say.RepairBlocked(site))
	}
}

func (m *Machine) workloadResult(site *model.Site, workload *model.Workload, result model.Result) {
	jobs.NoteResult(workload.Work, result)
	workload.RecountBy = time.Time{}
	if result.Fault != nil {
		m.attemptFailed(site, workload.Work, result, m.LatestRun(workload.Order.Version))
		return
	}
	capacity.TakeReport(m.App, site, workload, *result.Workload)
}

// attemptFailed backs off, or declares the job dead. It was for the run v, if that is not nil.
func (m *Machine) attemptFailed(site *model.Site, work *model.Work, result model.Result, v *model.Version) {
	if m.Facts.Retry.NoteFailure(site, work, result, m.Now) {
		jobs.DeclareDead(site, work, result.Ticket, cmp.Or(v, &model.Version{}).Name, m.Now)
		m.emit(rollout.EventJobDead, v, say.JobDead(site, work))
	}
}

func (m *Machine) probeResult(site *model.Site, member *model.Member, result model.Result, before func()) {
	run, issuedAt := m.RunOf(member), member.Probe.IssuedAt
	member.Probe = nil
	if result.Fault != nil {
		evidence.TakeFault(member.Checks, result.Fault, issuedAt, m.Now)
	}
	if evidence.TakeWayBack(site, member, result.WayBack) {
		m.emit(rollout.EventRolloutWarning, run.Version, say.PoorWayBack(site, member))
	}
	for _, report := range result.Checks {
		state := member.Check(report.Name)
		if state == nil {
			continue
		}
		was := *state
		failed := evidence.TakeReport(run, site, member, report, issuedAt)
		m.noteRates(run, member, was, state)
		if failed {
			before()
			m.checkFailed(run, site, state)
		}
	}
	member.Ready = member.Ready || !member.Leaving && !evidence.Owing(run)(site, member)
}

func (m *Machine) checkFailed(run core.Run, site *model.Site, state *model.CheckState) {
	event := say.CheckFailed(run, state, evidence.FailureOf(run, site, state))
	m.emit(rollout.EventCheckFailed, run.Version, event)
	if !state.Advisory {
		run.FailedCheck = event.Failure
		m.fail(run, model.Standing{Phase: rollout.PhaseRolledBack, Reason: event.Reason, Message: event.Message})
	}
}
