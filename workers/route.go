package workers

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/routejob"
)

// route may be interrupted only while it waits for its first connections, when it has written nothing.
func (w *worker) route(ctx, interruptible context.Context, a model.Assignment, clock jobClock, connections outbound.Account) (model.Result, error) {
	if a.Want.Returning() {
		ctx = kube.Hurry(ctx)
	}
	calls := &routeCalls{worker: w, ctx: ctx, patience: interruptible, job: a, clock: clock, connections: connections, turn: &outbound.Turn{}}
	defer func() { calls.turn.Release() }()
	w.noteConcerns(a.Location, a.Want)
	return routejob.Run(calls, a)
}

// routeCalls are the routejob.Calls of one job, to real routers, endpoints and Redis.
type routeCalls struct {
	*worker
	ctx context.Context
	// patience ends the wait for connections.
	patience    context.Context
	job         model.Assignment
	clock       jobClock
	connections outbound.Account
	// turn holds the connections to the router.
	turn *outbound.Turn
}

func (c *routeCalls) Now() time.Time { return c.clock.earliest() }

func (*routeCalls) Sleep(duration time.Duration) { time.Sleep(duration) }

func (c *routeCalls) Apply(want model.Want) ([]model.RouteState, error) {
	return c.dated(c.clients.Routers(c.job.Location).Apply(c.ctx, c.job.Location, want))
}

func (c *routeCalls) Lock(seize bool) (*model.Want, error) {
	return c.Store.Lock(c.ctx, c.job.Job.Ticket, seize)
}

func (c *routeCalls) Unlock() (*model.Want, error) { return c.Store.Unlock(c.ctx, c.job.Job.Ticket) }

// dated marks the routes that a call has just read.
func (c *routeCalls) dated(states []model.RouteState, err error) ([]model.RouteState, error) {
	now := c.Now().Truncate(time.Millisecond)
	for i := range states {
		if states[i].Shares != nil {
			states[i].At = now
		}
	}
	return states, err
}
