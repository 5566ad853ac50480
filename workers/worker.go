// Package workers runs the role that acts: it takes jobs from the queue, changes routers and
// takes measurements, and records results in Redis. A worker keeps nothing between jobs,
// so workers may join, leave or die at any time.
package workers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/parallel"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
	"github.com/tidegate/tidegate/workers/internal/clients"
	"github.com/tidegate/tidegate/workers/internal/notify"
)

const (
	retryDelay = 100 * time.Millisecond
	// laneConnections is how many connections the jobs of one lane may have open.
	laneConnections = 2048
	// checkPace is in connections a second, well below what one core can make.
	checkPace = 2000
)

// Config is what a worker needs.
type Config struct {
	Store  *state.Store
	Broker *queue.Broker
	Log    zerolog.Logger
	// Process is how the worker is listed among the live ones. It gives the pool, and the number of step slots.
	Process rollout.Process
	// ChartDirs are the folders from which rollouts may take charts.
	ChartDirs []string
	// Metrics takes the worker's metrics, unless it is nil.
	Metrics       prometheus.Registerer
	Notifications Notifications
}

type worker struct {
	Config
	dialer  outbound.Dialer
	admins  *poolAdmins
	budgets map[model.Lane]*outbound.Budget
	clients *clients.Clients
	metrics jobMetrics
	claims  claims
	crew    parallel.Crew
	jobs    sync.WaitGroup
	// awaiting counts the jobs that may be waiting for pods.
	awaiting atomic.Int64
	// toldOf is how many of the store's round trips had ended at the last follow-up.
	toldOf atomic.Uint64
}

// Run takes jobs until ctx ends, and then finishes those in hand.
func Run(ctx context.Context, config Config) { run(ctx, config, time.Minute) }

// run closes unused clients at the given interval.
func run(ctx context.Context, config Config, sweepInterval time.Duration) {
	w := &worker{Config: config, metrics: newJobMetrics(config.Metrics), budgets: map[model.Lane]*outbound.Budget{}}
	for _, lane := range model.Lanes {
		w.budgets[lane] = outbound.NewBudget(laneConnections)
	}
	w.budgets[model.LaneProbe].Pace(checkPace)
	w.budgets[model.LaneMonitor].Pace(checkPace)
	w.admins = &poolAdmins{life: ctx, store: w.Store, pool: w.Process.Pool}
	w.dialer = outbound.Guarding(&w.admins.Admins)
	w.clients = clients.New(w.dialer, w.edited)
	defer w.clients.Close()
	w.serveProfiles(ctx)
	// Jobs outlast ctx, and so must their claims.
	working, finish := context.WithCancel(context.WithoutCancel(ctx))
	defer finish()
	w.crew, w.claims.held = parallel.NewCrew(working), map[*claim]bool{}
	go w.claims.keep(working, w.Store)
	var lanes sync.WaitGroup
	lanes.Go(func() { w.Store.Attend(ctx, w.Process) })
	lanes.Go(func() { w.catchUp(ctx) })
	lanes.Go(func() { w.clients.Sweep(ctx, w.Store, w.Process.Pool, sweepInterval) })
	for _, lane := range model.Lanes {
		lanes.Go(func() { w.serve(ctx, lane) })
	}
	lanes.Go(func() {
		notify.Run(ctx, notify.Config{Broker: w.Broker, Dialer: w.dialer, Log: w.Log, Metrics: w.Metrics}, w.Notifications.destinations)
	})
	lanes.Wait()
	w.jobs.Wait()
}

// serve asks for as many jobs as a lane has free slots, and no more.
func (w *worker) serve(ctx context.Context, lane model.Lane) {
	slots := lane.Slots(w.Process.Slots)
	pull := w.Broker.JobPuller(model.Queue{Pool: w.Process.Pool, Lane: lane})
	taken := make(chan struct{}, slots)
	for failing := false; ; {
		select {
		case taken <- struct{}{}:
			<-taken // Only this goroutine takes slots, so the one that was free stays free.
		case <-ctx.Done():
			return
		}
		err := pull(ctx, slots-len(taken), func(ticket model.Ticket, done func()) {
			taken <- struct{}{}
			w.jobs.Add(1)
			w.crew.Go(func() {
				defer w.jobs.Done()
				defer func() { <-taken }()
				w.attempt(ctx, ticket, lane, done)
			})
		})
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			if !failing {
				w.Log.Warn().Err(err).Str("lane", string(lane)).Msg("cannot take jobs; trying again")
			}
			time.Sleep(retryDelay)
		}
		failing = err != nil
	}
}
