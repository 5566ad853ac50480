package scheduler

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
	"github.com/tidegate/tidegate/state"
)

const (
	// heartbeat is the longest time between rounds. Each round renews the lease, so a leader
	// that is stuck loses it; and each finds the results whose follow-ups were lost.
	heartbeat = 250 * time.Millisecond
	maxEdits  = 1024
)

// term joins the leader's memory to Redis, NATS and the clock. Any error ends it.
// Only the goroutine that runs lead touches it.
type term struct {
	Config
	lease     *state.Term
	leader    *leader.Leader
	reception *reception
	outbox    *outbox
	ration    ration
	metrics   *metrics
	// processes are those that were live at listedAt.
	processes []rollout.Process
	listedAt  time.Time
	// owesJobs is the one field that another goroutine reads.
	owesJobs atomic.Bool
}

func lead(ctx context.Context, config Config, lease *state.Term, quarantine leader.Quarantine, metrics *metrics) error {
	snapshot, err := keepingLease(ctx, lease, func() (model.Snapshot, error) { return lease.Snapshot(ctx) })
	if err != nil {
		return err
	}
	if snapshot.Cursor == nil {
		first, err := config.Broker.FirstCursor(ctx)
		if err != nil {
			return err
		}
		snapshot.Cursor = &first
		if err := lease.Commit(ctx, model.Commit{Cursor: &first}); err != nil {
			return err
		}
	}
	metrics.beginTerm()
	defer metrics.endTerm()

	var background sync.WaitGroup
	defer background.Wait()
	// The term's own context outlives ctx, so that a round in hand is finished. Events
	// that are still owed at the end are left to the next leader.
	termCtx, endTerm := context.WithCancel(context.WithoutCancel(ctx))
	defer endTerm()
	in := inbox{followUps: make(chan struct{}, 1), backlogs: make(chan map[model.Queue]int, 1), edits: make(chan string, maxEdits)}
	t := &term{
		Config: config, lease: lease, metrics: metrics,
		reception: newReception(config, *snapshot.Cursor), outbox: newOutbox(snapshot.Outbox, in.followUps),
	}
	t.leader = leader.New(leader.Config{
		Store: termStore{termCtx, t}, Backlog: t.reception, Quarantine: quarantine,
		DriftInterval: config.DriftInterval, Clock: time.Now, TakeBackCame: t.reception.takeBackCame.Load, Jitter: rand.N[time.Duration],
	}, snapshot)
	t.leader.Facts.Retry = jobs.RetryPolicy{Max: config.MaxRetries, Base: config.RetryBase, Cap: config.RetryCap}

	if err := config.Broker.OnFollowUp(termCtx, func() { signal(in.followUps) }); err != nil {
		return err
	}
	if err := config.Broker.OnEdit(termCtx, func(location string) { offer(in.edits, location) }); err != nil {
		return err
	}
	background.Go(func() { t.reception.run(termCtx, *snapshot.Cursor) })
	background.Go(func() { t.outbox.run(termCtx, config) })
	background.Go(func() { pollBacklog(termCtx, config, &t.owesJobs, in.backlogs) })

	if err := t.loop(ctx, termCtx, in); err != nil {
		return err
	}
	return lease.Commit(termCtx, model.Commit{EventsSent: t.outbox.takeSent()})
}

// inbox is what can start a round, besides a request.
type inbox struct {
	followUps chan struct{}
	backlogs  chan map[model.Queue]int
	edits     chan string
}

func signal(flag chan struct{}) { offer(flag, struct{}{}) }

// offer drops what there is no room for.
func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (t *term) loop(stop, ctx context.Context, in inbox) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	// Follow-ups and timers start no round while resting is set.
	var resting <-chan time.Time
	for stop.Err() == nil {
		followUps, due := in.followUps, timer.C
		if resting != nil && len(t.leader.Requests) == 0 {
			followUps, due = nil, nil
		}
		select {
		case <-stop.Done():
			return nil
		case <-resting:
			resting = nil
			continue
		case <-t.reception.ready:
		case backlog := <-in.backlogs:
			if err := t.resendLost(ctx, backlog); err != nil {
				return err
			}
		case edited := <-in.edits:
			if location, app, _ := strings.Cut(edited, "/"); t.leader.Edited(location, app) {
				timer.Reset(0)
			}
			continue
		case <-followUps:
		case <-due:
		}
		if !t.Broker.Connected() {
			return errNoQueue // Another scheduler may still reach it.
		}
		began := time.Now()
		wait, gap, err := t.round(ctx)
		if err != nil {
			return err
		}
		timer.Reset(wait)
		if resting = nil; gap > 0 {
			resting = time.After(gap - time.Since(began))
		}
	}
	return nil
}
