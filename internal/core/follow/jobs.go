package follow

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/model"
)

// An edit brings the next look forward, so these only keep counts of pods true and try again what was refused.
const (
	refreshInRollout = 10 * time.Second
	refreshRefused   = 5 * time.Second
	refreshAtRest    = 5 * time.Minute
)

// orderOf returns all that is wanted of a site's Deployment now. One job carries it out, since
// Services must be narrowed before a canary starts, and stay so until it has stopped.
func orderOf(site *model.Site) model.FollowOrder {
	f := site.Followed
	order := model.FollowOrder{
		Generation: f.Order.Generation, Namespace: f.Namespace, Name: f.Name, Routes: slices.Clone(f.Routes),
		Serving: Serving(site), HandOver: !HandingOver(site), Notice: f.Notice,
	}
	for _, version := range f.Served {
		order.Keep = append(order.Keep, f.Template(version).Hash)
	}
	for _, workload := range site.Workloads {
		m := site.Newest(func(m *model.Member) bool { return m.Version == workload.Order.Version })
		// A router has room for one canary, so the next waits until the last has handed over.
		early := !workload.Installed && m != nil && !m.Restoring && (m.Leaving || AwaitsChange(site, m) || m.OnTrial() && HandingOver(site))
		if t := f.Template(workload.Order.Version); t != nil && !workload.Order.Remove && !early {
			order.Canaries = append(order.Canaries, model.Canary{Template: *t, Replicas: workload.Order.Replicas, Urgent: m != nil && !m.OnTrial()})
		}
	}
	order.Release = f.Releasing && len(site.Workloads) == 0
	return order
}

// NextJob returns the next look at a site's Deployment if one is due, or else when one will be.
func NextJob(app *core.App, site *model.Site) (job *model.Job, due time.Time) {
	f, order := site.Followed, orderOf(site)
	changed := !model.SameJSON(order, f.Order)
	restoring := site.Has(func(m *model.Member) bool { return m.Restoring })
	unanswered := slices.ContainsFunc(site.Workloads, func(w *model.Workload) bool {
		return w.ReportedAt.IsZero() && (w.Order.Remove || ordered(f, w) != nil)
	})
	switch {
	case changed && restoring && !slices.ContainsFunc(f.Order.Canaries, func(c model.Canary) bool { return c.Urgent && c.Version != order.Serving.Version }):
	case f.Work.Attempt != 0:
		return nil, due
	case !f.Work.RetryAt.IsZero():
		due = f.Work.RetryAt
	case changed || f.Edited || unanswered:
	case f.Report.Busy:
		due = f.ReportedAt.Add(jobs.WaitDelay)
	case f.Report.Refusal != nil || f.Report.Rolling:
		due = f.ReportedAt.Add(refreshRefused)
	case len(order.Canaries) > 0:
		due = f.ReportedAt.Add(refreshInRollout)
	default:
		due = f.ReportedAt.Add(refreshAtRest)
	}
	if due.After(app.Now) {
		return nil, due
	}
	if changed {
		order.Generation = jobs.Above(order.Generation, app.Now)
	}
	sent := order
	if f.Work.Attempt == 0 && f.Work.RetryAt.IsZero() { // Otherwise a job may have written more than was reported.
		sent.Left = f.Report.Left
	}
	// An edit may have let requests through to a canary.
	job = jobs.Attempt(site, &f.Work, model.KindFollow, restoring || f.Edited && len(site.Workloads) > 0, app.Now)
	f.Order, f.Edited, f.EditedTo, job.Follow = order, false, "", &sent
	return job, time.Time{}
}

// ordered returns a workload's part in the last order, or nil.
func ordered(f *model.Followed, workload *model.Workload) *model.Canary {
	if i := slices.IndexFunc(f.Order.Canaries, func(c model.Canary) bool { return c.Version == workload.Order.Version }); i >= 0 {
		return &f.Order.Canaries[i]
	}
	return nil
}

// TakeFault times the next look after one that failed.
func TakeFault(app *core.App, site *model.Site, result model.Result) {
	f := site.Followed
	jobs.NoteResult(&f.Work, result)
	if ahead := result.Fault.RouterGeneration; ahead > 0 {
		// The state was restored. The look that follows adopts whatever has completed since.
		f.Order.Generation = jobs.Above(ahead, app.Now)
	}
	if result.Fault.Class == model.Wait {
		f.Work.RetryAt = app.Now.Add(jobs.WaitDelay)
		return
	}
	app.Facts.Retry.NoteFailure(site, &f.Work, result, app.Now)
	f.Work.History = nil // It is kept for dead jobs.
	if soon := app.Now.Add(refreshRefused); f.Work.RetryAt.After(soon) {
		f.Work.RetryAt = soon
	}
}

// TakeReport takes in a worker's answer to the last order.
func TakeReport(app *core.App, site *model.Site, report model.FollowReport) {
	f := site.Followed
	if report.Front != f.Report.Front {
		f.FrontSince = app.Now
	}
	f.Work, f.Report, f.ReportedAt = model.Work{}, report, app.Now
	f.Report.Canaries, f.Report.Leaks, f.Report.Undone = nil, nil, false
	f.ForgetAnsweredEdit()
	site.Want.Follow = &model.FollowMark{Namespace: f.Namespace, Name: f.Name, Mark: report.Mark}
	for i, route := range f.Routes {
		if port, found := report.Ports[route.Name]; found {
			f.Routes[i].Port = port
		}
	}
	Reroute(site)
	for _, workload := range slices.Clone(site.Workloads) {
		switch canary := ordered(f, workload); {
		case canary == nil && workload.Order.Remove:
			capacity.TakeReport(app, site, workload, model.WorkloadReport{Gone: true})
		case canary != nil && canary.Replicas == workload.Order.Replicas:
			found := report.Canaries[canary.Hash]
			found.Total, workload.RecountBy = Demand(site, workload.Order.Total), time.Time{}
			capacity.TakeReport(app, site, workload, found)
		}
	}
}

// Demand is the full size of a canary that had some size before. An autoscaler may
// shrink the Deployment only because its traffic has moved to the canary, so that is not followed.
func Demand(site *model.Site, before int) int {
	report := site.Followed.Report
	if report.Autoscaled {
		return max(1, report.Replicas, before)
	}
	return max(1, report.Replicas)
}
