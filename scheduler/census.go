package scheduler

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/internal/status/forecast"
)

const censusInterval = time.Second

// census is what the leader last counted. It is never changed once made, so a scrape needs nothing of the leader's goroutine.
type census struct {
	takenAt   time.Time
	claimed   map[model.Ticket]bool
	queues    map[model.Queue]waiting
	workers   map[string]int
	locations map[string]int
	// routers counts the watched ones by the status of their health.
	routers map[string]int
	// turns has the pools whose standing checks take turns.
	turns map[string]turns
}

// waiting describes the jobs that no worker has taken, whether they are in NATS or still held back.
type waiting struct {
	depth  int
	oldest time.Duration
}

// takeCensus counts again if it is time to. now is Redis's time, which a ticket's number can be compared with.
func (t *term) takeCensus(ctx context.Context, now time.Time) error {
	last := t.metrics.census.Load()
	if last == nil {
		last = &census{}
	}
	if time.Since(last.takenAt) < censusInterval {
		return nil
	}
	claimed, err := t.lease.Claimed(ctx)
	if err != nil {
		return err
	}
	c := &census{
		takenAt: time.Now(), claimed: claimed, queues: map[model.Queue]waiting{},
		workers: map[string]int{}, locations: t.leader.PoolSizes,
	}
	for pool := range t.leader.PoolSizes {
		c.workers[pool] = 0
		for _, lane := range model.Lanes {
			c.queues[model.Queue{Pool: pool, Lane: lane}] = waiting{}
		}
	}
	for _, process := range t.processes {
		if process.Slots > 0 {
			c.workers[process.Pool]++
		}
	}
	c.routers = t.countRouters(now, c.workers)
	monitoring := map[string]int{}
	for ticket, lane := range t.leader.Dispatcher.Owed() {
		queue := model.Queue{Pool: t.leader.PoolOf(ticket.Location), Lane: lane}
		if claimed[ticket] && lane == model.LaneMonitor {
			monitoring[queue.Pool]++
		}
		// One that was claimed last time has ended, and its result is about to be read.
		if claimed[ticket] || last.claimed[ticket] {
			continue
		}
		w := c.queues[queue]
		c.queues[queue] = waiting{depth: w.depth + 1, oldest: max(w.oldest, now.Sub(ticket.IssuedAt()))}
	}
	c.turns = c.takingTurns(last.turns, monitoring)
	t.metrics.census.Store(c)
	return t.recordTurns(ctx, c.turns)
}

// countRouters counts routers by their health as status shows it, and drops the reachable gauge of a watch that is out of date.
func (t *term) countRouters(now time.Time, workers map[string]int) map[string]int {
	facts := status.Facts{Surroundings: forecast.Surroundings{Now: now, Locations: t.leader.Facts.Locations}, Queue: true, Leader: true, Workers: workers}
	counts := map[string]int{}
	for location, record := range t.leader.Watches {
		found := record.Condition()
		health := status.RouterHealth(record.Location, found, facts)
		if counts[health.Status]++; health.Status != found.Status {
			t.metrics.watches.reachable.DeleteLabelValues(location)
		}
	}
	return counts
}
