// Package leader is what a leader holds in memory, and the round in which it decides what to commit.
//
// It does no I/O, and has no clock or random numbers of its own, so the scheduler, its rehearsals and the
// simulation all run it. The caller polls the store, calls [Leader.Decide], stores the round's Commit,
// and then calls [Round.Committed] or [Round.Failed].
package leader

import (
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/scheduler/internal/decide"
	"github.com/tidegate/tidegate/scheduler/internal/dispatch"
)

// Store is what a round reads as it goes. An error from it ends the term.
type Store interface {
	// Apps returns the committed records of some apps, in order.
	Apps(names []string) ([]model.Loaded, error)
	// Timed names the apps that have a timer set.
	Timed() ([]string, error)
}

// Backlog says how far a leader has come with the requests that were waiting at its election.
type Backlog interface {
	// Behind reports whether some that bear on an app are still undecided.
	Behind(app string) bool
	// CaughtUp reports whether all are decided.
	CaughtUp() bool
}

// Config is what a leader needs from outside.
type Config struct {
	Store Store
	// Backlog is nil for a leader that decides nothing but requests.
	Backlog    Backlog
	Quarantine Quarantine
	// DriftInterval is the longest that a router stays wrong before that is found.
	DriftInterval time.Duration
	// Clock only measures how long a round takes. Decisions go by the poll's time.
	Clock func() time.Time
	// TakeBackCame reports whether one has come since Requests was set. It may be nil.
	TakeBackCame func() bool
	// Jitter returns some duration below a limit.
	Jitter func(limit time.Duration) time.Duration
}

// Leader is the memory of one term. All of it can be rebuilt from the store, so after any
// error it is simply thrown away. It is not safe for concurrent use.
type Leader struct {
	Config
	Facts      core.Facts
	Dispatcher *dispatch.Dispatcher
	// Requests wait to be decided, in order. The caller sets them before each round.
	Requests []Request
	// PoolSizes counts each pool's locations. The map is replaced, never changed, so it may be shared.
	PoolSizes map[string]int
	// Watches holds the record of each location's router watch.
	Watches map[string]model.Watch

	// apps caches the records of apps that have something under way.
	apps map[string]*model.App
	// inputs holds, by app, the results and timers that a round took in and left undecided.
	inputs map[string]*decide.Inputs
	// resultsTaken are the stored results behind inputs. They stay stored until the last app
	// has had its own, so the next leader may give one to an app again, which ignores it.
	resultsTaken []model.Result
	// backedUp means that the poll which brought them had to leave some.
	backedUp bool
	// nudged holds apps to decide in the next round, because a fact changed.
	nudged map[string]bool
	// waitingOn holds, by app, those whose Ships need it.
	waitingOn  map[string][]string
	drift      driftChecks
	watchTimes watchTimes
	// held holds the jobs of apps that are behind with their requests, since one of those may be an abort.
	held map[string]map[model.Ticket]model.Job
	// caughtUp means that the leader has gone on from the election's requests to results and timers. firstRound is when it began on those requests.
	caughtUp   bool
	firstRound time.Time
	// last is how the latest round ended. inputsOwed means that requests have filled a round since results and timers had one.
	last       ending
	inputsOwed bool
	// routeCounts counts each app's routes, which tells how large its record is.
	routeCounts map[string]int
}

// New returns the memory of a term that begins with a snapshot, whose maps it keeps and changes.
func New(config Config, snapshot model.Snapshot) *Leader {
	l := &Leader{
		Config: config, apps: map[string]*model.App{}, inputs: map[string]*decide.Inputs{}, nudged: map[string]bool{}, waitingOn: map[string][]string{},
		Facts: core.Facts{
			Locations: snapshot.Locations, Freezes: snapshot.Freezes, Owners: snapshot.Owners,
			Policies: snapshot.Policies, Environments: snapshot.Environments, Homes: model.HomesOf(snapshot.Environments),
		},
		drift: newDriftChecks(snapshot), held: map[string]map[model.Ticket]model.Job{}, routeCounts: map[string]int{},
	}
	for _, app := range snapshot.Owners {
		l.routeCounts[app]++
	}
	l.indexLocations()
	l.loadWatches(snapshot)
	l.Dispatcher = dispatch.New(l.capacity)
	for _, job := range snapshot.Jobs {
		l.hold(job)
	}
	return l
}

// NextCheck is when a drift check or a router watch may next be due, or zero.
func (l *Leader) NextCheck() time.Time {
	if !l.caughtUp {
		return time.Time{}
	}
	return earliest(l.drift.next, l.watchTimes.next)
}

// earliest takes a zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
