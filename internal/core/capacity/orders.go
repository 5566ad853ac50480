package capacity

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/traffic"
)

// A workload that is as it should be is still asked after, to keep its ready count true.
const (
	refreshInRollout = 10 * time.Second
	refreshAtRest    = 5 * time.Minute
)

// Provision orders each workload at the size that its members ask for, and never smaller than the traffic
// that some routes ask it to carry, or that it may still be carrying. One with no member is removed.
func Provision(app *core.App, site *model.Site, asked []model.Route) {
	var orders map[string]model.WorkloadOrder
	for _, m := range site.Members {
		if m.Total == 0 || !m.Started && !m.Served {
			continue
		}
		if orders == nil {
			orders = map[string]model.WorkloadOrder{}
		}
		order := orderFor(app, site, m, asked)
		order.Replicas = max(order.Replicas, orders[m.Version].Replicas) // Two runs of a version share its workload.
		orders[m.Version] = order
		if site.Workload(m.Version) == nil {
			site.Workloads = append(site.Workloads, &model.Workload{Order: model.WorkloadOrder{Version: m.Version}, Work: &model.Work{Workload: m.Version}})
		}
	}
	for _, workload := range site.Workloads {
		order, needed := orders[workload.Order.Version]
		if site.Written(workload.UnconfirmedOn) {
			workload.UnconfirmedOn = ""
		}
		if workload.UnconfirmedOn != "" && order.Replicas < workload.Order.Replicas {
			continue
		}
		if !needed {
			order = model.WorkloadOrder{Version: workload.Order.Version, Total: workload.Order.Total, Namespace: workload.Order.Namespace, Remove: true}
		}
		place(app, site, workload, order)
	}
}

func orderFor(app *core.App, site *model.Site, m *model.Member, asked []model.Route) model.WorkloadOrder {
	need := m.Capacity
	for _, route := range m.Routes {
		need = max(need, model.Want{Routes: asked}.Share(route.Name, m.Version), site.Want.Share(route.Name, m.Version))
	}
	// Until the router confirms, the version may have whatever any write has given it.
	if workload := site.Workload(m.Version); workload != nil && m.Routed && !site.Synced {
		need = max(need, traffic.Covered(workload.Order.Total, workload.Order.Replicas))
	}
	document, at := app.Specs[m.Number].Rollout, app.Location(site)
	order := model.WorkloadOrder{Version: m.Version, Total: m.Total, Replicas: replicas(m, need), Namespace: plan.WorkloadNamespace(document, at)}
	_, order.Parameters = plan.WorkloadAt(document, at)
	order.Steady = order.Namespace != "" && m == site.Members[len(site.Members)-1] &&
		!site.Has(func(other *model.Member) bool { return !other.Completed || other.Held })
	if latest := site.Newest(func(other *model.Member) bool { return (other.Started || other.Served) && !other.Leaving }); latest != nil {
		order.Latest = order.Namespace != "" && latest.Version == m.Version
	}
	// The version that completed last may have no pods for all the traffic while that is coming back, or is steered by weights.
	order.Serves = order.Namespace != "" && plan.IsClusterWorkload(document.Workload) && m == site.LastCompleted() &&
		!site.Has(func(other *model.Member) bool {
			return other.State() == model.StateLeaving || other.Restoring || other.Held
		})
	return order
}

// place makes an order the workload's own, unless it asks for nothing new.
func place(app *core.App, site *model.Site, workload *model.Workload, order model.WorkloadOrder) {
	before := workload.Order
	if before.Generation != 0 && before.Replicas == order.Replicas && before.Remove == order.Remove &&
		before.Steady == order.Steady && before.Latest == order.Latest && before.Serves == order.Serves {
		return
	}
	// The site's serial outlives the workload, so a version that comes back orders above its own removal.
	site.Serial = jobs.Above(site.Serial, app.Now)
	order.Generation = site.Serial
	workload.Order, workload.ReportedAt = order, time.Time{}
	workload.Report = model.WorkloadReport{Ready: min(workload.Report.Ready, order.Replicas)}
	workload.Shortage.Excused = min(workload.Shortage.Excused, order.Replicas-workload.Report.Ready)
	if order.Replicas > before.Replicas {
		expectGrowth(app, site, workload)
	}
	jobs.Restart(workload.Work)
}

// NextJob returns a workload's next attempt if one is due, or else when one will be, if ever.
// It asks more often while the app is busy with a rollout.
func NextJob(app *core.App, site *model.Site, workload *model.Workload, busy bool) (job *model.Job, due time.Time) {
	work, order := workload.Work, workload.Order
	short := workload.Report.Ready < order.Replicas
	urgent := (short || !workload.RecountBy.IsZero()) && site.AwaitsTakeBack() && receiver(site, order.Version) != nil
	switch {
	case work.Attempt != 0 || work.Dead() && !urgent:
		return nil, due
	case work.Failures > 0 || workload.ReportedAt.IsZero():
		due = work.RetryAt
	case order.Remove || short && busy:
		due = workload.ReportedAt.Add(jobs.WaitDelay)
	case short || busy:
		due = workload.ReportedAt.Add(refreshInRollout)
	default:
		due = workload.ReportedAt.Add(refreshAtRest)
	}
	if due.After(app.Now) {
		return nil, due
	}
	job = jobs.Attempt(site, work, model.KindWorkload, urgent, app.Now)
	job.Version, job.Workload = order.Version, &order
	if m := site.Newest(func(m *model.Member) bool { return m.Version == order.Version && m.Total > 0 }); m != nil && order.Namespace != "" && !order.Remove {
		source := plan.WorkloadSource
		if app.RunOf(m).Packs(site) {
			source, job.Workload, job.Packed = plan.BareSource, nil, &model.Packed{Number: m.Number, Workload: &order}
		}
		order.Source = source(app.Specs[m.Number].Rollout, app.Location(site))
		order.Source.Routes, order.Source.OnTrial = m.Routes, m.OnTrial() && !m.Served
	}
	if order.Namespace != "" {
		order.Routes = site.Want.Routes
		if m := site.LastCompleted(); m != nil {
			order.LastCompleted = m.Version
		}
	}
	return job, time.Time{}
}

// TakeReport takes in a platform's answer to a workload's order.
func TakeReport(app *core.App, site *model.Site, workload *model.Workload, report model.WorkloadReport) {
	jobs.ClearDead(site, workload.Work.DeadID)
	jobs.Restart(workload.Work)
	report.Ready = min(report.Ready, workload.Order.Replicas) // Any more are on their way out.
	workload.Report, workload.ReportedAt, workload.Installed = report, app.Now, true
	followShortage(app, site, workload)
	// The platform knows the full size better. An order with no generation is worked out again.
	if report.Total > 0 && report.Total != workload.Order.Total {
		workload.Order.Total, workload.Order.Generation = report.Total, 0
		for _, m := range site.Members {
			if m.Version == workload.Order.Version && m.Total > 0 {
				m.Total = report.Total
			}
		}
	}
	if workload.Order.Remove && report.Gone {
		site.Workloads = slices.DeleteFunc(site.Workloads, func(other *model.Workload) bool { return other == workload })
	}
}

// KeepUnconfirmed is for a Want that is about to be replaced by the next routes. Its write may have landed
// unseen. On a route that is now given up, no later write will undo that, so its workloads must go on running.
func KeepUnconfirmed(site *model.Site, next []model.Route) {
	if site.Synced || site.Work.Failing(model.ReasonForeignTraffic) && len(site.Want.Routes) == 1 {
		return
	}
	for _, route := range site.Want.Routes {
		if slices.ContainsFunc(next, func(r model.Route) bool { return r.Name == route.Name }) {
			continue
		}
		for _, m := range site.Members {
			if workload := site.Workload(m.Version); workload != nil && !m.Killed && site.Want.Share(route.Name, m.Version) > 0 {
				workload.UnconfirmedOn = route.Name
			}
		}
	}
}

// DropUnconfirmed lets the workloads that KeepUnconfirmed kept be removed, and reports whether there were any.
func DropUnconfirmed(site *model.Site) (found bool) {
	for _, workload := range site.Workloads {
		found, workload.UnconfirmedOn = found || workload.UnconfirmedOn != "", ""
	}
	return found
}

// KeptUnconfirmed is a test for members whose workload KeepUnconfirmed has kept.
func KeptUnconfirmed(site *model.Site, m *model.Member) bool {
	workload := site.Workload(m.Version)
	return workload != nil && workload.UnconfirmedOn != ""
}
