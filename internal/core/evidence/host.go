package evidence

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

// A host that is about to serve a version passes, by itself, the checks that the version had to pass before its first traffic.

// NextHostJob returns a checking host's next probe job if one is due and none is out, or else when one will be.
func NextHostJob(app *core.App, site *model.Site, host *model.Host) (job *model.Job, due time.Time) {
	if host.Probe != nil {
		return nil, due
	}
	m := site.Member(host.Number)
	order := hostOrder(app, site, m, host)
	if host.Checks == nil {
		for _, check := range order.Checks {
			host.Checks = append(host.Checks, &model.CheckState{Name: check.Check.Name, DueAt: app.Now})
		}
	}
	for i, state := range host.Checks {
		order.Checks[i].Evidence, order.Checks[i].DueIn = state.Evidence, max(0, state.DueAt.Sub(app.Now))
	}
	if due = slices.MinFunc(host.Checks, func(a, b *model.CheckState) int { return a.DueAt.Compare(b.DueAt) }).DueAt; due.After(app.Now) {
		return nil, due
	}
	job = &model.Job{Ticket: jobs.NewTicket(site, model.KindProbe, app.Now), Lane: model.LaneProbe, Version: host.Version, Probe: order}
	if site.TakingBack() {
		job.Lane = model.LaneRollback
	}
	host.Probe = &model.Probe{Attempt: job.Ticket.Attempt, IssuedAt: app.Now}
	return pack(app.RunOf(m), site, job), time.Time{}
}

func hostOrder(app *core.App, site *model.Site, m *model.Member, host *model.Host) *model.ProbeOrder {
	run, order := app.RunOf(m), &model.ProbeOrder{Version: m.Version, Starting: true, Witnesses: witnesses(site, m)}
	var unchecked []string
	for _, route := range host.Routes {
		document, declared := declared(app, m, route.Name)
		connected := false
		for _, check := range document.Checks {
			if check.Route == declared.Name && !check.Advisory && len(check.Steps) == 0 && !plan.NeedsTraffic(check) {
				order.Checks = append(order.Checks, model.CheckOrder{Check: forJob(run, site, check), Endpoints: route.Endpoints})
				connected = connected || connectsToEndpoints(check)
			}
		}
		if !connected && !slices.Contains(unchecked, route.Endpoints[0]) {
			unchecked = append(unchecked, route.Endpoints[0])
		}
		if identity := plan.Identity(document, declared, app.Location(site), m.OnTrial()); identity != nil {
			order.Identify = append(order.Identify, model.CountOrder{Route: route.Name, Endpoints: route.Endpoints, Questions: model.Questions{Identity: identity}})
		}
	}
	if len(unchecked) > 0 {
		order.Checks = append(order.Checks, model.CheckOrder{Check: reachable, Endpoints: unchecked})
	}
	return order
}

// TakeHostReport takes in a host's probe job, and returns a check whose failure counts against its version, or nil.
// That takes a host which was deployed for a version on trial. Any other is looked at until it is well.
func TakeHostReport(app *core.App, site *model.Site, host *model.Host, result model.Result) (failed *model.CheckState) {
	m, issuedAt := site.Member(host.Number), host.Probe.IssuedAt
	host.Probe, host.Impostor = nil, result.Impostor
	if result.Fault != nil {
		TakeFault(host.Checks, result.Fault, issuedAt, app.Now)
	}
	for _, report := range result.Checks {
		i := slices.IndexFunc(host.Checks, func(state *model.CheckState) bool { return state.Name == report.Name })
		if i < 0 {
			continue
		}
		state := host.Checks[i]
		state.Evidence, state.MeasuredAfter, state.DueAt = report.Evidence, issuedAt, app.Now.Add(report.DueIn)
		onTrial := m != nil && m.OnTrial() && m.InPlace && !host.Joining
		if !onTrial && !state.Passing() {
			state.Evidence.Verdict, state.Evidence.Streak = rollout.VerdictNoData, 0
		}
		if state.Evidence.Streak == 0 && (!state.Passing() || host.Impostor != "") {
			state.DueAt = app.Now.Add(min(report.DueIn, startingInterval))
		}
		if state.Evidence.Verdict == rollout.VerdictFail && app.RunOf(m).FailurePause == nil {
			failed = state
		}
	}
	return failed
}

// HostPasses reports whether a checking host may serve.
func HostPasses(host *model.Host) bool {
	return len(host.Checks) > 0 && host.Impostor == "" && !slices.ContainsFunc(host.Checks, func(state *model.CheckState) bool { return !state.Passing() })
}

// HostNeverReady is a test for members with a host that was deployed and does not come up, other than by the worker's own trouble.
func HostNeverReady(site *model.Site, m *model.Member) bool {
	return site.Hosts.Find(func(host *model.Host) bool {
		return host.Number == m.Number && host.Out() && (host.Impostor != "" || slices.ContainsFunc(host.Checks, func(state *model.CheckState) bool {
			return state.Evidence.Verdict == rollout.VerdictNoData
		}))
	}) != nil
}

// Headcount asks which of a member's hosts are well.
func Headcount(app *core.App, site *model.Site, m *model.Member) model.CountOrder {
	route := m.Routes[0]
	return model.CountOrder{Route: route.Name, Endpoints: route.Endpoints, Questions: model.Questions{Health: health(app, site, m, route.Name)}}
}
