package world

import (
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/dispatch"
	"github.com/tidegate/tidegate/scheduler/internal/intake"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
)

// Crash is the point of a round at which a leader dies.
type Crash int

// The points at which a leader may die. The last two wait for a round that decides something.
const (
	CrashNow Crash = iota + 1
	CrashBeforeCommit
	CrashAfterCommit
)

// term joins the real leader to the world's store, queue and clock.
type term struct {
	*World
	leader   *leader.Leader
	backlog  *intake.Backlog
	polledAt time.Time
	// alarm is the time of the round that was last asked for.
	alarm   time.Time
	crashAt Crash
}

// Elect starts a term if there is no leader.
func (w *World) Elect() {
	if w.term != nil {
		return
	}
	backlog := intake.New(model.Cursor{})
	l := leader.New(leader.Config{
		Store: w.Store, Backlog: backlog, Quarantine: leader.NewQuarantine(time.Minute), Clock: w.Now,
		Jitter: func(limit time.Duration) time.Duration { return time.Duration(w.Jitter * float64(limit-1)) },
	}, w.Store.snapshot())
	l.Facts.Unhealthy = w.unhealthy
	// Each leader parses afresh, since decisions may keep parts of a request.
	for _, message := range w.requests[w.Store.cursor:] {
		backlog.Add(message, leader.TakesBack(message))
	}
	backlog.ReachedEnd()
	w.term = &term{World: w, leader: l, backlog: backlog, polledAt: w.Now()}
	w.After(0, w.wakeLeader)
}

// CrashLeader ends the term, if there is one. No other begins until Elect.
func (w *World) CrashLeader(at Crash) {
	switch {
	case at == CrashNow:
		w.term = nil
	case w.term != nil:
		w.term.crashAt = at
	}
}

// SetRouterHealth plays a location's router watch.
func (w *World) SetRouterHealth(location string, healthy bool) {
	if delete(w.unhealthy, location); !healthy {
		w.unhealthy[location] = "the echo does not answer"
	}
	if w.term != nil {
		w.term.leader.NudgeLocation(location)
	}
}

func (w *World) wakeLeader() {
	if w.term != nil {
		w.term.round()
	}
}

func (t *term) round() {
	t.Store.uptime += t.Now().Sub(t.polledAt)
	t.polledAt, t.leader.Facts.Retry, t.leader.DriftInterval = t.Now(), t.Retry, t.DriftInterval
	t.expireClaims()
	t.leader.SetProcesses(t.processes())
	t.leader.Requests = t.parseRequests()
	t.leader.TakeGrants(t.grants)
	poll := t.Store.poll(t.Now())
	if !t.leader.NeedsResults() {
		poll.Results, poll.Due, poll.More = nil, nil, true
	}
	round, _ := t.leader.Decide(poll, t.Store.answers) // Only the store can fail it.
	for _, fault := range round.Faults {
		t.Failf("%s: %v\n%s", fault.Message, fault.Err, fault.Stack)
	}
	round.Commit.Cursor = t.backlog.Decided(len(round.Taken))
	crashes := t.crashAt != 0 && len(round.Commit.Changes) > 0
	if !crashes || t.crashAt == CrashAfterCommit {
		t.commit(round.Commit)
	}
	if crashes {
		t.CrashLeader(CrashNow)
		return
	}
	round.Committed()
	sends, throttled := t.leader.Release(t.Now())
	if t.send(sends); throttled {
		t.wakeAt(t.Now().Add(dispatch.TokenInterval))
	}
	// A drift check waits for a heartbeat.
	if next := round.NextWake(); len(t.parseRequests()) > 0 {
		t.wakeAt(t.Now())
	} else if !next.IsZero() {
		t.wakeAt(next)
	}
}

func (t *term) parseRequests() []leader.Request {
	for _, next := range []func() *intake.Entry{t.backlog.NextTakeBack, t.backlog.NextOther} {
		for entry := next(); entry != nil; entry = next() {
			t.backlog.Parsed(entry, leader.Parse(entry.Message))
		}
	}
	return t.backlog.Ready()
}

func (t *term) commit(commit model.Commit) {
	t.Store.commit(commit)
	for _, event := range commit.Events {
		t.OnEvent(event)
	}
	if !t.Audit {
		return
	}
	for _, change := range commit.Changes {
		change.App.Track() // That of an app which was set aside has not been through a decision.
		err := t.Store.audit(change.App)
		// A request for the fleet may have changed the facts since the app was decided.
		if len(commit.Locations)+len(commit.Freezes)+len(commit.Environments) == 0 {
			err = errors.Join(err, auditRules(change.App, t.leader.Facts, t.Now()))
		}
		if err != nil {
			t.Failf("%v", err)
		}
	}
}

// wakeAt asks for a round before the next heartbeat.
func (t *term) wakeAt(at time.Time) {
	if wait := at.Sub(t.Now()); wait <= 0 || wait <= heartbeat && !at.Equal(t.alarm) {
		t.alarm = at
		t.After(wait, t.wakeLeader)
	}
}

// processes lists the workers that have been heard from lately.
func (w *World) processes() (live []rollout.Process) {
	for _, worker := range w.workers {
		if w.Now().Sub(worker.seenAt) < model.ClaimTTL {
			live = append(live, rollout.Process{Pool: worker.pool, Slots: stepSlots, Format: model.Format})
		}
	}
	return live
}

func (t *term) resendLost() {
	if !t.leader.Dispatcher.AnyOverdue(t.Now()) {
		return
	}
	claimed, backlog := map[model.Ticket]bool{}, map[model.Queue]int{}
	for ticket := range t.Store.claims {
		claimed[ticket] = true
	}
	for queue, tickets := range t.queues {
		backlog[queue] = len(tickets)
	}
	t.send(t.leader.Dispatcher.Lost(t.Now(), claimed, backlog))
}
