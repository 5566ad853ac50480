package leader

import (
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide"
	"github.com/tidegate/tidegate/scheduler/internal/watch"
)

const (
	// maxNudges bounds the apps that one round decides for no input of their own.
	maxNudges = 128
	// One read takes so many records and, beyond the first, those of so many routes: a take-back may be waiting behind it.
	recordsPerRead = 16
	routesPerRead  = 256
)

// Round is one pass over what is waiting, and what it has decided.
type Round struct {
	// Commit is to be stored in one write. Its events have no ids yet.
	Commit model.Commit
	// Taken holds the requests that it decided: the first of those that were waiting. The caller sets the commit's Cursor.
	Taken []Request
	// Used holds the results that the commit drops, which an earlier round may have taken in.
	Used []model.Result
	// Postponed is to be stored before it.
	Postponed []Postponement
	// Faults are to be logged, even if the round fails.
	Faults []Fault
	// WatchChanges holds the decisions that changed a router watch's record, in order.
	WatchChanges []WatchChange
	// Gap is how long after this round's start the next may begin, unless there is a request.
	Gap time.Duration

	*Leader
	now    time.Time
	poll   model.Poll
	budget budget
	// answered holds the answers of earlier rounds.
	answered map[model.RequestKey]rollout.Answer
	// changedOwners holds the apps that have claimed or released a route. They are not decided again in this round:
	// a fault would drop their earlier changes, on which decisions for others may rest by then.
	changedOwners map[string]bool
	// collected means that the round has taken in its own poll's results and timers.
	collected bool
}

// WatchChange is a decision for the router watch of a location.
type WatchChange struct {
	Location string
	Before   model.Watch
	watch.Change
}

// Decide runs a round, as far as its budget goes. It takes the stored answers to the waiting requests' ids.
// It returns the round even with an error.
func (l *Leader) Decide(poll model.Poll, answered map[model.RequestKey]rollout.Answer) (*Round, error) {
	l.Facts.Uptime = poll.Uptime
	l.Quarantine.release(poll.Now)
	r := &Round{
		Leader: l, now: poll.Now, poll: poll, answered: answered, changedOwners: map[string]bool{},
		budget: budget{clock: l.Clock, began: l.Clock(), free: 1},
		Commit: model.Commit{
			Locations: map[string]*rollout.Location{}, Freezes: map[string]*rollout.Freeze{},
			Policies: map[string]*rollout.Policy{}, Environments: map[string]*rollout.Environment{},
			Watches: map[string]*model.Watch{}, Answers: map[model.RequestKey]rollout.Answer{},
		},
	}
	l.catchUp(poll.Now)
	count := len(l.Requests)
	switch takeBacks := l.leadingTakeBacks(); {
	case l.last == barredByRequests:
		count = 0
	case l.inputsOwed || takeBacks > 0 && l.last != endedForTakeBack:
		count = takeBacks
	}
	if err := r.decideRequests(count); err != nil {
		return r, err
	}
	r.last = r.ending(r.last)
	r.inputsOwed = r.caughtUp && r.last != wentOn && (r.inputsOwed || r.budget.spent())
	if !r.caughtUp || r.last != wentOn {
		if r.last == endedForTakeBack || r.last == endedForRequest {
			r.Gap = busyGap // A rollback gets a head start.
		}
		r.decideWatches(nil)
		return r, nil
	}
	r.budget.free = len(r.budget.decided) + 1
	var watchResults []model.Result
	if r.collected = len(r.inputs) == 0; r.collected {
		watchResults = r.collect()
	}
	r.decideWatches(watchResults)
	apps := len(r.inputs)
	err := r.decideInputs()
	if !r.backedUp && len(r.nudged) == 0 {
		r.Gap = r.gapAfter(apps)
	}
	return r, err
}

// ending says whether a round went on from its requests to results and timers, or why not.
type ending int

const (
	wentOn ending = iota
	// endedForTakeBack gets an abort's jobs out first.
	endedForTakeBack
	// endedForRequest is for one that had to be left for the next round.
	endedForRequest
	// filledByRequests has used up the budget. Until results and timers have had a round, only take-backs are taken.
	filledByRequests
	// barredByRequests came to results or timers that may not share a round with its requests. The next takes none.
	barredByRequests
)

// ending is asked once the requests are decided. No round ends early for the same reason as the one before, so that nothing starves.
func (r *Round) ending(before ending) ending {
	switch {
	case before != endedForTakeBack && slices.ContainsFunc(r.Taken, Request.TakesBack):
		return endedForTakeBack
	case r.inputsOwed:
		return wentOn
	case r.budget.spent():
		return filledByRequests
	case before == wentOn && len(r.Requests) > 0:
		return endedForRequest
	}
	return wentOn
}

func (r *Round) inputsOf(app string) *decide.Inputs {
	if r.inputs[app] == nil {
		r.inputs[app] = &decide.Inputs{}
	}
	return r.inputs[app]
}

// collect sorts the poll's results and timers by app, and returns the results of router watches.
func (r *Round) collect() (watchResults []model.Result) {
	r.resultsTaken, r.backedUp = r.poll.Results, r.poll.More
	for _, result := range r.poll.Results {
		r.Dispatcher.Finish(result)
		delete(r.held[result.Ticket.App], result.Ticket)
		switch ticket := result.Ticket; {
		case ticket.App == "": // It was unreadable.
		case ticket.App != model.NoApp:
			inputs := r.inputsOf(ticket.App)
			inputs.Results = append(inputs.Results, result)
		case ticket.Kind == model.KindWatch:
			watchResults = append(watchResults, result)
		default:
			r.driftResult(result)
		}
	}
	for _, app := range r.poll.Due {
		r.inputsOf(app)
	}
	nudges := 0
	for app := range r.nudged {
		if nudges++; nudges > maxNudges {
			break
		}
		r.inputsOf(app)
		delete(r.nudged, app)
	}
	r.Commit.Issued = r.dueDriftChecks()
	return watchResults
}

// load reads the first app's record unless the cache has it, and with it some of those that come next.
func (r *Round) load(apps []string) error {
	needed := func(name string) bool {
		return name != model.NoApp && r.apps[name] == nil && r.Quarantine.apps[name].cause == nil
	}
	if !needed(apps[0]) {
		return nil
	}
	names, routes := []string{apps[0]}, 0
	for _, name := range apps[1:] {
		if len(names) < recordsPerRead && routes+r.routeCounts[name] <= routesPerRead && needed(name) && !slices.Contains(names, name) {
			names, routes = append(names, name), routes+r.routeCounts[name]
		}
	}
	records, err := r.Store.Apps(names)
	for i, record := range records {
		if r.apps[names[i]] = record.App; record.Err != nil {
			r.setAside(names[i], Fault{Err: record.Err})
		}
	}
	return err
}

// decideInputs gives apps their results and timers.
func (r *Round) decideInputs() error {
	apps := slices.Sorted(maps.Keys(r.inputs))
	r.Commit.Changes, r.Commit.Events = slices.Grow(r.Commit.Changes, len(apps)), slices.Grow(r.Commit.Events, len(apps))
	for i, app := range apps {
		if r.givesWay(i) {
			return nil
		}
		key, inputs := decisionKey{app: app}, *r.inputs[app]
		// A request of this round may let the app's inputs out of quarantine, once it is committed.
		if !r.hasRoomFor(key) || r.changedOwners[app] || r.Quarantine.of(key).cause != nil && r.budget.covers(app) {
			if i == 0 {
				r.last = barredByRequests
			}
			return nil
		}
		if r.behind(app) {
			delete(r.inputs, app)
			r.postpone(app, inputs.Results, r.now.Add(catchUpTime))
			continue
		}
		if err := r.load(apps[i:]); err != nil {
			return err
		}
		delete(r.inputs, app)
		others, err := r.others(app, inputs)
		if err != nil {
			return err
		}
		if r.Quarantine.of(key).cause != nil || !r.decideApp(key, inputs, others) {
			r.postpone(app, inputs.Results, r.Quarantine.of(key).until)
		}
	}
	r.Commit.ResultsUsed, r.Used, r.resultsTaken = len(r.resultsTaken), r.resultsTaken, nil
	return nil
}

// decideApp adds a decision to the commit, or reports false and sets the app aside.
func (r *Round) decideApp(key decisionKey, inputs decide.Inputs, others map[string]*model.App) bool {
	began, facts := r.Clock(), r.Facts
	facts.Others = others
	change, fault := guard(func() (model.Change, error) { return decide.Decide(r.apps[key.app], facts, inputs, r.now) })
	if fault.Err != nil {
		r.budget.charge(key, 0, began)
		r.setAside(key.app, fault)
		return false
	}
	r.budget.charge(key, change.Weight(), began)
	for _, route := range change.Claimed {
		r.Facts.Owners[route], r.changedOwners[key.app] = key.app, true
		r.drift.count(route, +1)
	}
	if r.routeCounts[key.app] += len(change.Claimed) - len(change.Released); r.routeCounts[key.app] == 0 {
		delete(r.routeCounts, key.app)
	}
	for _, route := range change.Released {
		delete(r.Facts.Owners, route)
		r.changedOwners[key.app] = true
		r.drift.count(route, -1)
	}
	r.noteNeeds(change)
	r.Commit.Changes = append(r.Commit.Changes, change)
	r.Commit.Events = append(r.Commit.Events, change.Events...)
	return true
}

// Committed tells the leader that the round is stored. Only now may its jobs go out.
func (r *Round) Committed() {
	for _, job := range r.Commit.Issued {
		r.owe(job)
	}
	for _, change := range r.Commit.Changes {
		for _, job := range change.Issued {
			r.owe(job)
		}
		for _, ticket := range change.Withdrawn {
			r.Dispatcher.Withdraw(ticket)
			delete(r.held[ticket.App], ticket)
		}
		// The answer to a job would have the record read again.
		if len(change.Issued) == 0 && atRest(change.App) {
			delete(r.apps, change.App.Name)
		}
	}
	r.Quarantine.forgetOverruns(r.budget.decided)
}

func atRest(app *model.App) bool {
	for _, line := range app.Lines {
		if line.Weights != nil {
			return false
		}
	}
	return app.Weights == nil && !slices.ContainsFunc(app.Versions, (*model.Version).Unfinished)
}

// NextWake is when there will be an app to decide for even if nothing happens: the poll's
// own time if something was left waiting, and zero for never.
func (r *Round) NextWake() time.Time {
	switch {
	case len(r.Requests) > 0:
		return r.now
	case !r.caughtUp && (r.behind(model.NoApp) || !r.Backlog.CaughtUp()):
		return time.Time{}
	case r.poll.More || !r.collected || len(r.nudged)+len(r.inputs) > 0:
		return r.now
	}
	next := r.poll.NextWake
	for _, change := range r.Commit.Changes {
		next = earliest(next, change.WakeAt)
	}
	return next
}
