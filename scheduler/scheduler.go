// Package scheduler runs the role that decides. Any number may run; the one that holds
// the lease loads what is due, decides, commits, and only then publishes. It never touches a router.
//
// Each round of the leader:
//
//  1. renews the lease, turns expired claims into results, and reads results and due timers, in one script;
//  2. loads the records that it has not cached;
//  3. decides requests, then results and timers (internal/leader);
//  4. commits records, timers, owed jobs, owed events, answers and the request cursor in one write;
//  5. publishes.
//
// An error of Redis or NATS ends the term, and all that the leader held in memory. A fault in deciding
// does not: it sets aside only its own app, request or router watch.
package scheduler

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
	"github.com/tidegate/tidegate/state"
)

const (
	campaignInterval = 100 * time.Millisecond
	// resignTimeout bounds the wait to hand the lease over.
	resignTimeout = time.Second
)

// quarantineTime is a variable only so that tests need not wait for it.
var quarantineTime = time.Minute

// Config is what a scheduler needs.
type Config struct {
	Store  *state.Store
	Broker *queue.Broker
	Log    zerolog.Logger
	// Metrics takes the scheduler's metrics, unless it is nil.
	Metrics prometheus.Registerer
	// Process is how the scheduler is listed among the live ones.
	Process rollout.Process
	// A job is dead after MaxRetries. The wait before a retry doubles from RetryBase up to RetryCap.
	MaxRetries          int
	RetryBase, RetryCap time.Duration
	// DriftInterval is the longest that a router stays wrong before that is found.
	DriftInterval time.Duration
}

// Run stands for election, and leads when elected, until ctx ends. It then hands the lease over.
func Run(ctx context.Context, config Config) {
	var background sync.WaitGroup
	defer background.Wait()
	config.Process.DriftInterval = rollout.Duration(config.DriftInterval)
	background.Go(func() { config.Store.Attend(ctx, config.Process) })
	background.Go(func() { makeRoom(ctx, config) })

	quarantine, metrics := leader.NewQuarantine(quarantineTime), newMetrics(config)
	lastError := ""
	for ctx.Err() == nil {
		err := campaign(ctx, config, quarantine, metrics)
		// An outage is logged once, not ten times a second.
		if err != nil && ctx.Err() == nil && err.Error() != lastError {
			config.Log.Warn().Err(err).Msg("not leading")
		}
		if lastError = ""; err != nil {
			lastError = err.Error()
		}
		sleep.For(ctx, campaignInterval)
	}
}

var errNoQueue = errors.New("NATS is not connected")

// campaign serves one term if the lease is free.
func campaign(ctx context.Context, config Config, quarantine leader.Quarantine, metrics *metrics) error {
	if !config.Broker.Connected() {
		return errNoQueue
	}
	// Not ctx itself: a lease won by a call that was given up on would never be handed over.
	lease, err := config.Store.Campaign(context.WithoutCancel(ctx), config.Process.ID)
	if lease == nil {
		return err
	}
	config.Log.Info().Msg("leading")
	err = lead(ctx, config, lease, quarantine, metrics)
	resigning, cancel := context.WithTimeout(context.WithoutCancel(ctx), resignTimeout)
	defer cancel()
	switch freed, resignErr := lease.Resign(resigning); {
	case resignErr != nil: // The lease runs out by itself.
	case freed:
		config.Log.Info().Msg("handed over the lease")
	default:
		config.Log.Warn().Msg("lost the lease")
	}
	return err
}
