package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/judge"
	"github.com/tidegate/tidegate/internal/metric/sources"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// probeWindow is how long one job measures. It bounds both the jobs a second and what a lost job costs.
	probeWindow = 5 * time.Second
	// probeLead is how long before it is due a standing check's job may be issued. One decision then
	// takes a report and issues the next job, and one timer serves all the locations that are due soon.
	probeLead = time.Second
	// adoptingInterval is that of the built-in check while a first rollout waits for its other locations.
	adoptingInterval = 30 * time.Second
	maxWitnesses     = 8
)

// NextJob returns a member's next probe job if a check is due and no job is out, or else when a check will be due, if ever.
func NextJob(run core.Run, site *model.Site, m *model.Member) (job *model.Job, due time.Time) {
	now := run.App.Now
	checks, unchecked := applying(run, site, m)
	track(m, checks, now)
	// What a job measures is dated when it was issued, so one from before the end of a hold is of no use to it.
	if m.Probe != nil && (!run.AwaitsVerdict() || !m.Probe.IssuedAt.Before(run.Until)) {
		return nil, due
	}
	for i, state := range m.Checks {
		if stale(run, checks[i], state) && state.DueAt.After(now) {
			state.DueAt = now
		}
		if state.SkipUntil.After(state.DueAt) {
			state.DueAt = state.SkipUntil
		}
		if i == 0 || state.DueAt.Before(due) {
			due = state.DueAt
		}
	}
	awaited := !m.Ready || run.AwaitsVerdict() && Owing(run)(site, m)
	hurried := run.Doubted && Looking(run)
	standing := lane(m, awaited || hurried) == model.LaneMonitor
	if standing && awaitsOthersToBeAdopted(run, site, m) {
		due = slices.MaxFunc([]time.Time{due, m.Checks[0].MeasuredAfter.Add(adoptingInterval)}, time.Time.Compare)
	}
	early := standing && due.Sub(now) <= probeLead && staysUntil(run, due) && !slices.ContainsFunc(checks, asksAnotherServer)
	if due.After(now) && !early || m.Probe != nil && !awaited {
		return nil, due
	}
	order := &model.ProbeOrder{Version: run.Name, Starting: !m.Ready, Witnesses: witnesses(site, m), WayBack: wayBackOrders(run.App, site, m), Urgent: m.Restoring}
	order.Tolerance = m.Tolerance
	if !m.OnTrial() {
		order.Tolerance = traffic.Half
	}
	if !awaited && !hurried {
		order.Window = probeWindow
	}
	order.Checks = make([]model.CheckOrder, len(checks))
	for i, check := range checks {
		order.Checks[i] = checkOrder(run, site, m.Checks[i], check, unchecked)
	}
	job = &model.Job{Ticket: jobs.NewTicket(site, model.KindProbe, now), Lane: lane(m, awaited || hurried), Version: run.Name, Probe: order}
	m.Probe = &model.Probe{Attempt: job.Ticket.Attempt, IssuedAt: now}
	return pack(run, site, job), time.Time{}
}

// awaitsOthersToBeAdopted reports whether a member has only the built-in check, in a first rollout that is not on all its routers yet.
// It has no version to go back to, and its route job looks for itself. A look every second would cost more the longer the rest take.
func awaitsOthersToBeAdopted(run core.Run, site *model.Site, m *model.Member) bool {
	return run.Immediate && (run.Stage == model.StagePrepare || run.Stage == model.StageShift) &&
		len(m.Checks) == 1 && canBePutOff(m.Checks[0]) && !core.HasRival(site, m)
}

// asksAnotherServer is true of checks whose orders have what was known at their issue, and so should be fresh.
func asksAnotherServer(c rollout.Check) bool { return c.HTTP == nil && c.TCP == nil && c.GRPC == nil }

// staysUntil reports whether a run is not expected to move before some time.
func staysUntil(run core.Run, at time.Time) bool {
	return run.Until.After(at) || run.Stage == model.StageApprove || run.Halted()
}

// Track is NextJob for a member whose job must wait. It only notes which checks apply.
func Track(run core.Run, site *model.Site, m *model.Member) {
	checks, _ := applying(run, site, m)
	track(m, checks, run.App.Now)
}

func lane(m *model.Member, awaited bool) model.Lane {
	pressing := func(state *model.CheckState) bool {
		return state.Evidence.Streak > 0 || isProof(state) && !state.Passing()
	}
	switch {
	case m.Restoring:
		return model.LaneRollback
	case awaited || slices.ContainsFunc(m.Checks, pressing):
		return model.LaneProbe
	}
	return model.LaneMonitor
}

// track makes a member's states match the checks that apply, one for one.
func track(m *model.Member, checks []rollout.Check, now time.Time) {
	if slices.EqualFunc(m.Checks, checks, func(s *model.CheckState, c rollout.Check) bool { return s.Name == c.Name }) {
		return
	}
	states := make([]*model.CheckState, len(checks))
	for i, check := range checks {
		states[i] = cmp.Or(m.Check(check.Name), &model.CheckState{Name: check.Name, Advisory: check.Advisory, DueAt: now})
	}
	m.Checks, m.Probe = states, nil // A job that is out measures the checks of another step.
}

func checkOrder(run core.Run, site *model.Site, state *model.CheckState, check rollout.Check, unchecked [][]string) model.CheckOrder {
	order := model.CheckOrder{Check: check, DueIn: max(0, state.DueAt.Sub(run.App.Now)), Evidence: state.Evidence}
	if check.Name == reachable.Name {
		order.Endpoints = slices.Concat(unchecked...)
		if len(unchecked) > 1 {
			order.Routes = unchecked
		}
		return order
	}
	document, at, m := run.Spec().Rollout, run.App.Location(site), site.Member(run.Number)
	index := slices.IndexFunc(document.Routes, func(r rollout.Route) bool { return r.Name == check.Route })
	route := m.Routes[index]
	order.Check, order.Endpoints = forJob(run, site, check), route.Endpoints
	switch {
	case plan.IsProof(check.Name):
		order.Proof = new(plan.ProofOrder(document, document.Routes[index], at))
		order.Proof.Share, order.Proof.Before = site.ReportedShare(route.Name, run.Name), m.Before
	case check.Compare != nil:
		order.Compare = compareOrder(run, site, check, route.Name)
		if part := m.Part(check.Name); part != nil && order.Compare.Old == "" && !check.Advisory && gathering(run) {
			order.Check.Compare.Ceiling = new(judge.CeilingAlone(*check.Compare, part))
		}
		if sources.NameIn(check) != "" { // A metric source may see the proof's requests only after the step has begun.
			order.Check.Compare.MinRequests = new(*check.Compare.MinRequests + proofRequests(m))
		}
	case check.Webhook != nil:
		order.Hook = hookOrder(run, site, check)
	}
	return order
}

// oldVersion returns the older version that has the most traffic on a route, or "".
func oldVersion(run core.Run, site *model.Site, route string) (old string) {
	var most traffic.Share
	for _, older := range site.Members {
		if share := site.ReportedShare(route, older.Version); older.Number < run.Number && older.Version != run.Name && !older.Leaving && share > most {
			old, most = older.Version, share
		}
	}
	return old
}

func compareOrder(run core.Run, site *model.Site, check rollout.Check, route string) *model.CompareOrder {
	order := &model.CompareOrder{Route: route, Old: oldVersion(run, site, route), Among: layout(run, check).Among()}
	order.Again = run.App.Newest(func(v *model.Version) bool { return v.Name == run.Name && v.Number < run.Number }) != nil
	if order.Old != "" {
		queries := expand(run, site, order.Old, check).Compare
		order.OldRequests, order.OldBad = queries.Requests, queries.Bad
	}
	return order
}

// expand returns one of a run's checks as it is measured for a version in a site.
func expand(run core.Run, site *model.Site, version string, check rollout.Check) rollout.Check {
	document := run.Spec().Rollout
	document.Version = version
	check = plan.ExpandCheck(document, check, run.App.Location(site))
	if site.Followed != nil {
		plan.PutHash(check, site.Followed.Template(version).Hash)
	}
	if c := check.Compare; c != nil && c.Preset+c.Histogram != "" {
		sources.Forms.PutQueries(c, subject(run, site, version, check.Route))
	}
	return check
}

func hookOrder(run core.Run, site *model.Site, check rollout.Check) *model.HookOrder {
	index := slices.IndexFunc(run.Spec().Rollout.Checks, func(c rollout.Check) bool { return c.Name == check.Name })
	return &model.HookOrder{
		App: run.App.Name, Location: site.Location, Wave: run.Wave + 1, Step: run.Step + 1, Traffic: site.Member(run.Number).Confirmed.Percent(),
		// Numbers start over when an app is released, so the time is part of it.
		Key: fmt.Sprintf("%s.%d.%d.%s.%d.%d.%d", run.App.Name, run.Number, run.SubmittedAt.UnixMilli(), site.Location, run.Wave+1, run.Step+1, index+1),
	}
}

// witnesses returns endpoints of the other versions here, the newest first. Their answers show that the worker's path is sound.
func witnesses(site *model.Site, m *model.Member) (endpoints []string) {
	for _, other := range slices.Backward(site.Members) {
		if other.Version != m.Version && other.Served && !other.Removing {
			of := other.Hosts()
			endpoints = append(endpoints, of[:min(len(of), maxWitnesses/2)]...)
		}
	}
	return endpoints[:min(len(endpoints), maxWitnesses)]
}
