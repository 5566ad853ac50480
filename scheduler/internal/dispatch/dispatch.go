// Package dispatch decides when the jobs that are owed go into the queue. It keeps one
// location or app from using up the workers, limits the rate of retries, and finds jobs that were lost.
// It does no I/O, and a new leader rebuilds it from the stored jobs.
package dispatch

import (
	"iter"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidegate/tidegate/internal/model"
)

const (
	retriesPerSecond = 10
	retryBurst       = 100
	// queuedAhead lets a pool's only location keep jobs in the queue, so that no slot waits for the leader.
	queuedAhead = 4
	// grace is how long a ticket may go unclaimed, with its queue empty, before it is taken to be lost.
	grace = time.Second
)

// Capacity is what a location's pool can do.
type Capacity struct {
	Pool string
	// Slots is the number of step jobs that the pool's workers take at once.
	Slots int
	// Shared means that the pool serves other locations too.
	Shared bool
}

// Send is a ticket to publish.
type Send struct {
	Queue  model.Queue
	Ticket model.Ticket
}

// Dispatcher holds every job from its issue to its result.
type Dispatcher struct {
	capacity func(location string) Capacity
	jobs     map[model.Ticket]*entry
	lines    map[string]*line
	// busy holds the lines in which something waits.
	busy   map[string]*line
	shares shares
}

type entry struct {
	ticket model.Ticket
	lane   model.Lane
	// limited means that it needs a token.
	limited bool
	// pool is where it was first sent, and so counts.
	pool string
	// seenAt is when it was sent, or last known to be claimed. It is zero while the job waits.
	seenAt time.Time
	// withdrawn entries stay in their line until they come to its front.
	withdrawn bool
}

// line is one location's jobs that wait to be sent, with what limits them.
type line struct {
	// uncapped holds rollbacks and probes, which have slots of their own.
	uncapped, steps, retries []*entry
	inFlight                 int
	bucket                   *rate.Limiter
	// failing means that its last route job failed in a way that is retried.
	failing bool
}

// New returns an empty dispatcher.
func New(capacity func(location string) Capacity) *Dispatcher {
	return &Dispatcher{capacity: capacity, jobs: map[model.Ticket]*entry{}, lines: map[string]*line{}, busy: map[string]*line{}, shares: newShares()}
}

// Add takes on a job that has been committed.
func (d *Dispatcher) Add(job model.Job) {
	e := &entry{ticket: job.Ticket, lane: job.Lane, limited: job.Limited}
	d.jobs[job.Ticket] = e
	d.enqueue(e)
}

func (d *Dispatcher) enqueue(e *entry) {
	location := e.ticket.Location
	l := d.lines[location]
	if l == nil {
		l = &line{bucket: rate.NewLimiter(retriesPerSecond, retryBurst)}
		d.lines[location] = l
	}
	switch {
	case e.lane != model.LaneStep:
		l.uncapped = append(l.uncapped, e)
	case e.limited:
		l.retries = append(l.retries, e)
	default:
		l.steps = append(l.steps, e)
	}
	d.busy[location] = l
}

// Withdraw forgets a job.
func (d *Dispatcher) Withdraw(ticket model.Ticket) {
	e := d.jobs[ticket]
	if e == nil {
		return
	}
	delete(d.jobs, ticket)
	e.withdrawn = true
	if e.seenAt.IsZero() {
		return
	}
	d.shares.count(e.holder(e.pool), -1)
	if e.lane == model.LaneStep {
		d.lines[ticket.Location].inFlight--
	}
}

// Finish forgets a job, and notes whether its location is failing.
func (d *Dispatcher) Finish(result model.Result) {
	if l := d.lines[result.Ticket.Location]; l != nil && result.Ticket.Kind == model.KindRoute {
		l.failing = result.Fault != nil && result.Fault.Class == model.Retry
	}
	d.Withdraw(result.Ticket)
}

// limit is how many step jobs a location may have in flight. It grows with the pool, so more
// workers do more; it leaves half of the slots to other locations, and nearly all once this one fails.
func (l *line) limit(capacity Capacity) int {
	switch {
	case !capacity.Shared:
		return capacity.Slots * queuedAhead
	case l.failing:
		return max(1, capacity.Slots/8)
	}
	return max(1, capacity.Slots/2)
}

// admits reports whether the location has room for a job now, and any token that it needs.
func (l *line) admits(e *entry, capacity Capacity, now time.Time) bool {
	return e.lane != model.LaneStep || l.inFlight < l.limit(capacity) && (!e.limited || l.bucket.TokensAt(now) >= 1)
}

// Release returns the tickets that may be published now, and whether others wait only for the
// token bucket. Nothing is released to a pool that has no worker, where it would only grow stale.
func (d *Dispatcher) Release(now time.Time) (sends []Send, throttled bool) {
	sends = d.releaseDeferred(now)
	for _, location := range slices.Sorted(maps.Keys(d.busy)) {
		l, capacity := d.busy[location], d.capacity(location)
		if capacity.Slots == 0 {
			continue
		}
		release := func(waiting []*entry) []*entry {
			for ; len(waiting) > 0 && (waiting[0].withdrawn || l.admits(waiting[0], capacity, now)); waiting = waiting[1:] {
				switch e, h := waiting[0], waiting[0].holder(capacity.Pool); {
				case e.withdrawn:
				case d.shares.hasRoom(h, capacity.Slots) && len(d.shares.deferred[h]) == 0:
					sends = append(sends, d.send(e, capacity.Pool, now))
				default:
					d.shares.deferred[h] = append(d.shares.deferred[h], e)
				}
			}
			return waiting
		}
		l.uncapped, l.retries, l.steps = release(l.uncapped), release(l.retries), release(l.steps)
		throttled = throttled || len(l.retries) > 0 && l.inFlight < l.limit(capacity)
		if len(l.steps)+len(l.retries) == 0 {
			delete(d.busy, location)
		}
	}
	// A ticket waits for those ahead of it to be claimed, so an app with few goes before one with hundreds.
	slices.SortStableFunc(sends, func(a, b Send) int { return d.shares.held[a.holder()] - d.shares.held[b.holder()] })
	return sends, throttled
}

// send counts a job as in flight.
func (d *Dispatcher) send(e *entry, pool string, now time.Time) Send {
	e.seenAt, e.pool = now, pool
	d.shares.count(e.holder(pool), +1)
	if l := d.lines[e.ticket.Location]; e.lane == model.LaneStep {
		if l.inFlight++; e.limited {
			l.bucket.AllowN(now, 1)
		}
	}
	return Send{Queue: model.Queue{Pool: pool, Lane: e.lane}, Ticket: e.ticket}
}

// TokenInterval is how long a throttled location waits for its next token.
const TokenInterval = time.Second / retriesPerSecond

// AnyOwed reports whether some job has no result yet.
func (d *Dispatcher) AnyOwed() bool { return len(d.jobs) > 0 }

// AnyOverdue reports whether a job that was sent has not been seen claimed for a while, so that Lost is worth asking.
func (d *Dispatcher) AnyOverdue(now time.Time) bool {
	for _, e := range d.jobs {
		if !e.seenAt.IsZero() && now.Sub(e.seenAt) >= grace {
			return true
		}
	}
	return false
}

// Lost returns the tickets to publish again: those that no worker holds and that cannot
// still be in their queue. One too many is harmless, since a ticket is claimed only once.
func (d *Dispatcher) Lost(now time.Time, claimed map[model.Ticket]bool, backlog map[model.Queue]int) []Send {
	var sends []Send
	for ticket, e := range d.jobs {
		if e.seenAt.IsZero() || now.Sub(e.seenAt) < grace {
			continue
		}
		queue := model.Queue{Pool: d.capacity(ticket.Location).Pool, Lane: e.lane}
		switch {
		case claimed[ticket]:
			e.seenAt = now
		case backlog[queue] == 0 || now.Sub(e.seenAt) >= model.JobTTL:
			e.seenAt = now
			sends = append(sends, Send{Queue: queue, Ticket: ticket})
		}
	}
	return sends
}

// Apps names the apps that have a job in a pool, some of them more than once.
func (d *Dispatcher) Apps(pool string) []string {
	var apps []string
	for ticket := range d.jobs {
		if ticket.App != model.NoApp && d.capacity(ticket.Location).Pool == pool {
			apps = append(apps, ticket.App)
		}
	}
	return apps
}

// Owed yields every job that has no result yet, released or not, with its lane.
func (d *Dispatcher) Owed() iter.Seq2[model.Ticket, model.Lane] {
	return func(yield func(model.Ticket, model.Lane) bool) {
		for ticket, e := range d.jobs {
			if !yield(ticket, e.lane) {
				return
			}
		}
	}
}
