package leader

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/scheduler/internal/dispatch"
)

// catchUpTime is how long results and timers wait for all the requests that were waiting at the election.
// After it, only those of an app that is itself behind do, for as long again each time.
const catchUpTime = time.Second

func (l *Leader) behind(app string) bool { return l.Backlog == nil || l.Backlog.Behind(app) }

func (l *Leader) catchUp(now time.Time) {
	if l.firstRound.IsZero() {
		l.firstRound = now
	}
	l.caughtUp = l.caughtUp || !l.behind(model.NoApp) && (l.Backlog.CaughtUp() || now.Sub(l.firstRound) >= catchUpTime)
}

func (l *Leader) hold(job model.Job) {
	app := job.Ticket.App
	if l.held[app] == nil {
		l.held[app] = map[model.Ticket]model.Job{}
	}
	l.held[app][job.Ticket] = job
}

// owe takes a job that has been committed.
func (l *Leader) owe(job model.Job) {
	if app := job.Ticket.App; l.held[app] != nil || l.behind(app) {
		l.hold(job)
		return
	}
	l.Dispatcher.Add(job)
}

// Release returns the tickets that may be published now, and whether others wait only for a rate limit.
func (l *Leader) Release(now time.Time) (sends []dispatch.Send, throttled bool) {
	var freed []model.Job
	for app, jobs := range l.held {
		if !l.behind(app) {
			freed = slices.AppendSeq(freed, maps.Values(jobs))
			delete(l.held, app)
		}
	}
	slices.SortFunc(freed, func(a, b model.Job) int {
		return cmp.Or(cmp.Compare(a.Ticket.Attempt, b.Ticket.Attempt), cmp.Compare(a.Ticket.App, b.Ticket.App),
			cmp.Compare(a.Ticket.Location, b.Ticket.Location), cmp.Compare(a.Ticket.Kind, b.Ticket.Kind))
	})
	for _, job := range freed {
		l.Dispatcher.Add(job)
	}
	return l.Dispatcher.Release(now)
}
