package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// checkPatience is how long a measurement may take to come in once it is due.
	checkPatience = time.Minute
	// replicaInterval is the longest between two counts of a workload's replicas, with time for the second to be made.
	replicaInterval = 6 * time.Minute
)

func (p snapshot) version(v *model.Version) rollout.VersionStatus {
	planned := p.app.Specs[v.Number].Plan
	status := rollout.VersionStatus{
		Version: v.Name, Number: v.Number, Phase: v.Standing.Phase, Reason: v.Standing.Reason, Message: p.message(v),
		RequestID: v.RequestID, Actor: v.Actor, SubmittedAt: v.SubmittedAt, FinishedAt: v.FinishedAt, Failure: v.FailedCheck,
		Environment: v.Environment, Ship: v.Ship, Links: v.Links, Pools: evidence.Pools((&core.App{App: p.app}).Run(v)),
		Wave: v.Wave + 1, Waves: len(planned.Waves), Step: v.Step + 1, Steps: len(planned.Waves[v.Wave].Steps),
	}
	if left := p.app.Version(v.Restores); left != nil {
		status.RollbackOf = left.Name
	}
	for i, wave := range planned.Waves {
		for _, name := range wave.Locations {
			location := rollout.VersionLocation{Name: name, Wave: i + 1, Status: rollout.PresenceDeleted, RolledBack: slices.Contains(v.RolledBackIn, name)}
			if site := p.app.Sites[name]; site != nil {
				if m := site.Member(v.Number); m != nil {
					p.describeMember(&location, v, site, m)
				}
				p.describeWorkload(&location, v, site)
				location.Hosts = p.hosts(v, site)
			}
			status.Locations = append(status.Locations, location)
		}
	}
	return status
}

// message says that a run has all the traffic only while fresh readings show it.
func (p snapshot) message(v *model.Version) string {
	locations := p.app.Specs[v.Number].Plan.Locations
	if v.Standing.Phase == rollout.PhaseCompleted && !slices.ContainsFunc(locations, func(location string) bool { return !p.hasAll(v, location) }) {
		return v.Name + " has all the traffic in " + list(locations, len(locations)) + "."
	}
	return storedMessage(p.app, v)
}

// storedMessage returns a run's stored message. The first release stored "has all the traffic" for a completed run,
// which may no longer be true, so that one is reworded.
func storedMessage(app *model.App, v *model.Version) string {
	if v.Standing.Phase != rollout.PhaseCompleted || !strings.HasPrefix(v.Standing.Message, v.Name+" has all the traffic") {
		return say.AdvisedNow(app, v)
	}
	locations := app.Specs[v.Number].Plan.Locations
	return v.Name + " was rolled out to " + list(locations, len(locations)) + "."
}

// hasAll reports whether fresh readings give a run the whole of each of its routes in a location.
func (p snapshot) hasAll(v *model.Version, location string) bool {
	site := p.app.Sites[location]
	if site == nil || site.Member(v.Number) == nil {
		return false
	}
	return !slices.ContainsFunc(site.Member(v.Number).Routes, func(route model.MemberRoute) bool {
		r := p.readings.of(location, route.Name)
		return r.Unknown != "" || r.shares[v.Name] != traffic.All || !ownsTraffic(site, site.Member(v.Number), route.Name)
	})
}

// wanted is the part of a route's whole traffic that a version is to get, beside the strangers that were last seen.
func wanted(site *model.Site, r reading, version string) traffic.Share {
	if r.foreign == 0 {
		return site.Want.Share(r.route, version)
	}
	state := model.RouteState{Shares: map[string]traffic.Share{}, Foreign: r.foreign}
	for _, backend := range site.Want.Backends(r.route) {
		state.Shares[backend.Key()] = backend.Share
	}
	return ofWhole(state)[version]
}

func (p snapshot) describeMember(location *rollout.VersionLocation, v *model.Version, site *model.Site, m *model.Member) {
	r := p.readings.of(site.Location, m.Routes[0].Name)
	if location.Freshness = r.Freshness; ownsTraffic(site, m, r.route) {
		location.Traffic, location.Wanted = r.shares[m.Version].Percent(), wanted(site, r, m.Version).Percent()
	}
	switch {
	case m.Removing || m.Closing || m.Leaving && !m.Dismissed:
		location.Status = rollout.PresenceDeleting
	case m.Held && v.Advancing():
		location.Status = rollout.PresenceRollingOut // Weights steer it in every wave at once.
	case m.Held:
		location.Status = rollout.PresenceRolledOut
	case m.Dismissed && location.Traffic == 0:
		location.Status = rollout.PresenceDeleting
	case v.Stage == model.StageQueued || m.Wave > v.Wave:
		location.Status = rollout.PresenceWaiting
	case !m.Routed:
		location.Status = rollout.PresenceStarting
	case v.Stage == model.StageEnded || m.Wave < v.Wave || v.Stage == model.StageBake:
		location.Status = rollout.PresenceRolledOut
	default:
		location.Status = rollout.PresenceRollingOut
	}
	if work := site.Work; work != nil && work.Fault != nil && (m.Pending() || m.Removing) {
		location.Message = work.Fault.Message
	}
	run := (&core.App{App: p.app}).Run(v)
	running := evidence.Wanted(run, site, m)
	for _, check := range m.Checks {
		if plan.IsProof(check.Name) && m.Completed && (r.own[m.Version] != m.Confirmed || location.Traffic == 0) {
			continue // It measured a share that has moved since.
		}
		status := p.check(site.Location, check, evidence.Shown(run, site, m, check), running)
		if check.Name == plan.Proof && status.Verdict != rollout.VerdictUnknown {
			location.Measured = check.Evidence.Measured
		}
		location.Checks = append(location.Checks, status)
	}
}

// Stopped returns the status of a check that is no longer measured.
func Stopped(check *model.CheckState, found model.Evidence) rollout.CheckStatus {
	status := rollout.CheckStatus{
		Name: check.Name, Verdict: cmp.Or(found.Verdict, rollout.VerdictNoData), Advisory: check.Advisory, Summary: found.Summary, Errors: found.Errors,
		Freshness: rollout.Freshness{ReadAt: check.MeasuredAfter, Unknown: rollout.DoubtStopped},
	}
	if found.Comparison != nil {
		status.Comparison = &found.Comparison.Comparison
	}
	return status
}

func (p snapshot) check(location string, check *model.CheckState, found model.Evidence, running bool) rollout.CheckStatus {
	status := Stopped(check, found)
	if running {
		status.Unknown = p.facts.outage(location)
		if p.facts.Now.Sub(check.DueAt) > checkPatience {
			status.Unknown = cmp.Or(status.Unknown, rollout.DoubtStale)
		}
		if status.Unknown != "" {
			status.Verdict, status.Last = rollout.VerdictUnknown, found.Verdict
		}
	}
	return status
}

// describeWorkload adds a version's replicas. A workload outlives its member, until the platform says that it is gone.
func (p snapshot) describeWorkload(location *rollout.VersionLocation, v *model.Version, site *model.Site) {
	m, workload := site.Member(v.Number), site.Workload(v.Name)
	ofOtherRun := m == nil && slices.ContainsFunc(site.Members, func(other *model.Member) bool { return other.Version == v.Name })
	if workload == nil || ofOtherRun {
		if m != nil && m.Total > 0 {
			location.Replicas = &rollout.Replicas{}
		}
		return
	}
	location.Replicas = &rollout.Replicas{
		Ready: workload.Report.Ready, Wanted: workload.Order.Replicas, Freshness: p.facts.freshness(site.Location, workload.ReportedAt, replicaInterval),
	}
	if workload.Work.Failures > 0 {
		location.Replicas.Unknown = cmp.Or(p.facts.outage(site.Location), rollout.DoubtUnreadable)
	}
	if m == nil || m.Dismissed && workload.Order.Remove {
		location.Status = rollout.PresenceDeleting
	}
	switch fault := workload.Work.Fault; {
	case location.Message != "":
	case fault != nil:
		location.Message = fault.Message
	case location.Replicas.Ready < location.Replicas.Wanted:
		location.Message = workload.Report.Reason
	}
}
