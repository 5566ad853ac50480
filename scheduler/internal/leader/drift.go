package leader

import (
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/scheduler/internal/decide"
)

const (
	// editGap bounds how often edits can have an app checked, or a whole location.
	editGap = 200 * time.Millisecond
	// gapPerRoute makes that longer for a large location, so that its checks take no more of a worker than a small one's.
	gapPerRoute = 5 * time.Millisecond
)

// driftChecks times one job a location, which compares all of its routes with what is wanted.
type driftChecks struct {
	locations map[string]*driftCheck
	// next is the earliest time at which one may be due.
	next time.Time
}

type driftCheck struct {
	routes   int
	dueAt    time.Time
	issuedAt time.Time
	// partial means that the last check was of only some apps.
	inFlight, partial bool
	// edited means that the router was edited since the last check of all its routes was issued.
	edited bool
	// editedApps are those whose own objects were, and rested says when each app that has just been checked may be again.
	editedApps map[string]bool
	rested     map[string]time.Time
}

func newDriftChecks(snapshot model.Snapshot) driftChecks {
	c := driftChecks{locations: map[string]*driftCheck{}}
	for route := range snapshot.Owners {
		c.count(route, +1)
	}
	// A cluster's edits are reported only to a leader, so any that were made while there was none are lost.
	for location, check := range c.locations {
		check.edited = snapshot.Locations[location].Kubernetes != nil
	}
	for _, job := range snapshot.Jobs {
		if job.Ticket.Kind == model.KindDrift {
			c.at(job.Ticket.Location).inFlight = true
		}
	}
	return c
}

// count notes that a claim has come or gone. One on a Policy or an Environment is in no location.
func (c *driftChecks) count(route model.RouteKey, change int) {
	if route.Location != "" {
		c.at(route.Location).routes += change
	}
}

func (c *driftChecks) at(location string) *driftCheck {
	if c.locations[location] == nil {
		c.locations[location], c.next = &driftCheck{editedApps: map[string]bool{}, rested: map[string]time.Time{}}, time.Time{}
	}
	return c.locations[location]
}

// Edited brings a location's next drift check forward, because someone else has changed its router.
// With an app, it has only that one checked. It reports whether that is news.
func (l *Leader) Edited(location, app string) bool {
	switch check := l.drift.locations[location]; {
	case check == nil, app == "" && check.edited, check.editedApps[app]:
		return false
	case app == "":
		check.edited = true
	default:
		check.editedApps[app] = true
	}
	l.drift.next = time.Time{}
	return true
}

// dueDriftChecks returns the jobs to issue now.
func (r *Round) dueDriftChecks() []model.Job {
	// A quarter of the interval is left for the check itself and the repair.
	c, now, period := &r.drift, r.now, r.DriftInterval*3/4
	if c.next.After(now) {
		return nil
	}
	var jobs []model.Job
	c.next = now.Add(period)
	for location, check := range c.locations {
		if soon := check.issuedAt.Add(max(editGap, time.Duration(check.routes)*gapPerRoute)); check.edited && !check.inFlight && (check.dueAt.IsZero() || soon.Before(check.dueAt)) {
			check.dueAt = soon
		}
		switch {
		case check.dueAt.IsZero():
			// First checks come soon, since the last leader's are of unknown age, but not all at once.
			check.dueAt = now.Add(r.Jitter(period/4 + 1))
		case !check.dueAt.After(now):
			// One that falls due during a partial check follows that.
			check.dueAt, check.edited = now.Add(period), (check.edited || check.inFlight && check.partial) && check.routes > 0
			if check.routes > 0 && !check.inFlight {
				check.inFlight, check.partial, check.edited, check.issuedAt = true, false, false, now
				clear(check.editedApps)
				jobs = append(jobs, r.driftJob(location, nil))
			}
		}
		apps, next := check.takeEditedApps(now)
		if len(apps) > 0 {
			check.inFlight, check.partial, jobs = true, true, append(jobs, r.driftJob(location, apps))
		}
		if next.Before(c.next) {
			c.next = next
		}
	}
	return jobs
}

// takeEditedApps returns those to check now, and when the location next has anything due.
func (c *driftCheck) takeEditedApps(now time.Time) (apps []string, next time.Time) {
	if next = c.dueAt; c.inFlight {
		return nil, next
	}
	maps.DeleteFunc(c.rested, func(_ string, at time.Time) bool { return !at.After(now) })
	for app := range c.editedApps {
		if at, resting := c.rested[app]; !resting {
			apps, c.rested[app] = append(apps, app), now.Add(editGap)
			delete(c.editedApps, app)
		} else if at.Before(next) {
			next = at
		}
	}
	slices.Sort(apps)
	return apps, next
}

// driftJob checks some of a location's apps, or with none all.
func (r *Round) driftJob(location string, only []string) model.Job {
	order := model.DriftOrder{Only: only}
	if r.Facts.Locations[location].Kubernetes != nil {
		for ticket := range r.Dispatcher.Owed() {
			if ticket.Kind == model.KindRoute && ticket.Location == location && (only == nil || slices.Contains(only, ticket.App)) {
				order.Moving = append(order.Moving, ticket.App)
			}
		}
		slices.Sort(order.Moving)
	}
	ticket := model.Ticket{App: model.NoApp, Location: location, Kind: model.KindDrift, Attempt: r.now.UnixMilli()}
	return model.Job{Ticket: ticket, Lane: model.LaneProbe, Drift: order}
}

// driftResult hands each difference to its app.
func (r *Round) driftResult(result model.Result) {
	location := result.Ticket.Location
	check := r.drift.at(location)
	if check.inFlight = false; check.edited || len(check.editedApps) > 0 {
		r.drift.next = time.Time{}
	}
	if _, known := r.Facts.Locations[location]; !known {
		delete(r.drift.locations, location)
		return
	}
	for _, drift := range result.Drifts {
		inputs := r.inputsOf(drift.App)
		inputs.Drifts = append(inputs.Drifts, decide.Drift{Location: location, After: result.Ticket.IssuedAt(), Drift: drift})
	}
}
