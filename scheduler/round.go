package scheduler

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/routerwatch"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
	"github.com/tidegate/tidegate/state"
)

// round reads, decides, commits and publishes. It returns how long it is until more is due, and the round's Gap.
func (t *term) round(ctx context.Context) (wait, gap time.Duration, err error) {
	t.leader.Requests = t.reception.waiting()
	poll, answered, err := t.read(ctx)
	if err != nil || t.leader.Overtaken() {
		return 0, 0, err
	}
	polled := time.Now()
	round, err := t.leader.Decide(poll, answered)
	if err == nil {
		err = t.commit(ctx, round, poll.Now)
	}
	for _, fault := range round.Faults {
		logFault(&t.Log, fault)
	}
	if err != nil {
		return 0, 0, err
	}
	wait = t.publish()
	t.announce(round)
	if err := t.outbox.refill(ctx, t.lease); err != nil {
		return 0, 0, err
	}
	for _, due := range []time.Time{round.NextWake(), t.leader.NextCheck()} {
		if !due.IsZero() {
			wait = min(wait, due.Sub(poll.Now))
		}
	}
	if wait > 0 {
		wait += time.Millisecond // Redis's time is read in whole ms.
	}
	err = t.takeCensus(ctx, poll.Now)
	return wait - time.Since(polled), round.Gap, err
}

// read polls, and meanwhile looks up the answers and grants that requests have, and the live processes. That saves round trips.
func (t *term) read(ctx context.Context) (poll model.Poll, answered map[model.RequestKey]rollout.Answer, err error) {
	var lookup errgroup.Group
	if keys := t.leader.RequestKeys(); len(keys) > 0 {
		lookup.Go(func() (err error) {
			answered, err = t.lease.Answers(ctx, keys)
			return err
		})
	}
	var grants map[string]model.Grant
	if ids := t.leader.GrantIDs(); len(ids) > 0 {
		lookup.Go(func() (err error) {
			grants, err = t.Store.Grants(ctx, ids)
			return err
		})
	}
	var processes []rollout.Process
	listing := time.Since(t.listedAt) >= heartbeat/2
	if listing {
		lookup.Go(func() (err error) {
			processes, err = t.Store.Processes(ctx)
			return err
		})
	}
	if t.leader.NeedsResults() {
		poll, err = t.lease.Poll(ctx)
	} else {
		poll, err = t.lease.Renew(ctx)
	}
	if err = cmp.Or(err, lookup.Wait()); err == nil && listing {
		t.leader.SetProcesses(processes)
		t.processes, t.listedAt = processes, time.Now()
	}
	t.leader.TakeGrants(grants)
	return poll, answered, err
}

func (t *term) commit(ctx context.Context, round *leader.Round, now time.Time) error {
	for _, postponed := range round.Postponed {
		if err := t.lease.Postpone(ctx, postponed.Results, postponed.Until); err != nil {
			return err
		}
	}
	var lost, dropped int
	if round.Commit.Cursor, lost = t.reception.decided(len(round.Taken)); lost > 0 {
		round.Commit.Events = append(round.Commit.Events, requestsLost(lost, now))
	}
	commit := round.Commit
	owed, stalled := t.outbox.owed()
	commit.Events, dropped = t.ration.apply(commit.Events, owed, stalled)
	stamp(commit.Events)
	commit.EventsSent = t.outbox.takeSent()
	err := t.lease.KeepAlive(ctx) // A large commit needs most of the lease.
	if err == nil {
		err = t.lease.Commit(ctx, commit)
	}
	if err != nil {
		round.Failed(err)
		return err
	}
	round.Committed()
	t.outbox.add(commit.Events)
	for _, event := range commit.Events {
		if event.Type == rollout.EventEventsDropped { // The round's own are logged even if they are dropped.
			logEvent(t.Log, event)
		}
	}
	t.metrics.eventsOwed.Set(float64(owed))
	t.metrics.eventsDropped.Add(float64(dropped))
	t.metrics.requestsLost.Add(float64(lost))
	return nil
}

// announce tells the log and the metrics of a round that is committed.
func (t *term) announce(round *leader.Round) {
	for _, event := range round.Commit.Events {
		logEvent(t.Log, event)
	}
	t.metrics.noteRound(round.Used, round.Commit.Events)
	for _, w := range round.WatchChanges {
		if t.metrics.watches.note(w.Location, w.Change); w.Abandoned != "" {
			t.Log.Warn().Str("location", w.Location).Msgf("cannot take the watch's route %s down; remove it by hand: %s", routerwatch.Claim(w.Before.Location), w.Abandoned)
		}
	}
}

// termStore is the leader.Store of a term, which lasts as long as its context.
type termStore struct {
	ctx context.Context
	*term
}

func (s termStore) Apps(names []string) ([]model.Loaded, error) {
	return keepingLease(s.ctx, s.lease, func() ([]model.Loaded, error) { return s.Store.Apps(s.ctx, names) })
}

func (s termStore) Timed() ([]string, error) { return s.lease.Timed(s.ctx) }

// keepingLease renews the lease during a read, which many large records can make outlast it.
// Redis's timeouts bound the read, so a leader that is stuck still loses the lease.
func keepingLease[T any](ctx context.Context, lease *state.Term, read func() (T, error)) (none T, err error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	for err == nil {
		select {
		case err := <-done:
			return value, err
		case <-time.After(heartbeat):
			err = lease.KeepAlive(ctx)
		}
	}
	return none, err
}
