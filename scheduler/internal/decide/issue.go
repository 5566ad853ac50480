package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/core/follow"
	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/core/routes"
	"github.com/tidegate/tidegate/internal/model"
)

// maxIssueWeight is about how many bytes of one run's probe jobs a decision issues, and how many of a line's jobs for
// workloads and hosts. The rest are left to the next, which is due at once, so that other apps get their turn in between.
const maxIssueWeight = 1 << 20

// issuer collects a line's jobs.
type issuer struct {
	app    *core.App
	next   *alarm
	issued []model.Job
	weight int
}

// issueJobs returns the attempts that are due now in a line, and sets an alarm for the next.
func issueJobs(app *core.App, next *alarm) []model.Job {
	i := &issuer{app: app, next: next}
	for run := range app.Runs() {
		if run.Advancing() || app.Weights != nil {
			i.probes(run)
		}
	}
	for _, site := range app.Sites {
		i.take(routes.NextJob(app, site))
	}
	i.workloadsAndHosts()
	// Sites come in any order, and the same inputs must give the same change.
	slices.SortStableFunc(i.issued, func(a, b model.Job) int { return cmp.Compare(a.Ticket.Location, b.Ticket.Location) })
	return i.issued
}

func (i *issuer) take(job *model.Job, due time.Time) {
	i.next.set(due)
	if job != nil {
		i.issued, i.weight = append(i.issued, *job), i.weight+job.Weight()
	}
}

// inTurn visits sites, and tells for each whether there is room for its jobs. Where it begins changes
// with the time, so that sites whose jobs end quickly cannot keep the others waiting.
func (i *issuer) inTurn(sites []*model.Site, visit func(site *model.Site, room bool)) {
	i.weight = 0
	for n := range sites {
		room := i.weight < maxIssueWeight
		if !room {
			i.next.set(i.app.Now.Add(time.Millisecond))
		}
		visit(sites[(i.app.Now.UnixMilli()+int64(n))%int64(len(sites))], room)
	}
}

func (i *issuer) probes(run core.Run) {
	var sites []*model.Site
	for site, m := range run.Reached() {
		if evidence.Running(run, site, m) {
			sites = append(sites, site)
		}
	}
	i.inTurn(sites, func(site *model.Site, room bool) {
		if m := site.Member(run.Number); room {
			i.take(evidence.NextJob(run, site, m))
		} else {
			evidence.Track(run, site, m)
		}
	})
	evidence.NextReadings(run, i.take)
}

func (i *issuer) workloadsAndHosts() {
	app := i.app
	busy := app.Weights != nil && !app.Weights.Reached || app.AnyRun(core.Run.Unfinished)
	sites := app.SitesWhere(func(site *model.Site) bool { return len(site.Workloads) > 0 || !site.Hosts.IsZero() || follow.Is(site) })
	i.inTurn(sites, func(site *model.Site, room bool) {
		if !room {
			return
		}
		hosts.NextJobs(app, site, i.take)
		if follow.Is(site) {
			i.take(follow.NextJob(app, site))
			return
		}
		for _, workload := range site.Workloads {
			i.take(capacity.NextJob(app, site, workload, busy))
		}
	})
}
