package world

import (
	"cmp"
	"errors"
	"iter"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/readiness"
	"github.com/tidegate/tidegate/internal/routejob"
)

// Write is a change of one route that a router took.
type Write struct {
	App, Location, Route string
	// After is Sent, and any backends that were not the writer's to touch.
	Before, Sent, After []model.Backend
	// Read is when the worker last saw that this was wanted; Checked, when it checked readiness.
	Read    Moment
	Checked time.Time
	// Returning marks a take-back or a repair, and Forced one that a person forced. Blind means that the worker could reach no version.
	Returning, Forced, Blind bool
	// Late means that the attempt had been withdrawn or given up as lost.
	Late bool
	// CompareAndSet means that the router refuses older generations.
	CompareAndSet bool
}

// routeJob makes the calls of the real route job, which runs as a coroutine: before each call it hands
// control back to the world, which resumes it when that step is due.
type routeJob struct {
	*attempt
	yield func(Step) bool
	// asleep, unless it is 0, is how long the next step is away in place of a call's latency.
	asleep time.Duration
	// These go into each Write.
	read    Moment
	checked time.Time
	blind   bool
}

// errAbandoned is what each call gives once the worker has crashed.
var errAbandoned = errors.New("the job is abandoned")

func (a *attempt) runRouteJob() {
	j := &routeJob{attempt: a, read: a.Moment()}
	var result model.Result
	next, stop := iter.Pull(func(yield func(Step) bool) {
		var err error
		j.yield = yield
		if result, err = routejob.Run(j, *a.Assignment); err != nil {
			result.Fault = model.AsFault(err)
		}
	})
	a.abandon = stop
	var resume func()
	resume = func() {
		if step, more := next(); more {
			a.later(cmp.Or(j.asleep, a.Network.Latency()), step, resume)
			j.asleep = 0
		} else {
			a.finish(result)
		}
	}
	resume()
}

// Sleep oversleeps, so that waiting for a lock takes few steps.
func (j *routeJob) Sleep(duration time.Duration) {
	j.asleep = max(duration, 100*time.Millisecond)
	j.yield(StepLock) // If the job is abandoned, its next call fails.
}

// CheckReadiness reads the router only if some version may not be ready, as workers do.
func (j *routeJob) CheckReadiness(want model.Want) (readiness.Verdict, []model.RouteState, error) {
	if !j.yield(StepReadiness) {
		return readiness.Verdict{}, nil, errAbandoned
	}
	j.checked, j.blind = j.Now(), j.worker.Blind
	candidates := readiness.Candidates(&want)
	counts := make([]readiness.Count, len(candidates))
	for i, c := range candidates {
		counts[i] = j.headcount(c.Endpoints, c.Questions())
	}
	if verdict := readiness.Judge(candidates, counts, nil); verdict.Fault == nil {
		return verdict, nil, nil
	}
	states, fault := j.Router(j.ticket.Location).read(want, j.Now())
	if fault != nil {
		return readiness.Verdict{}, nil, fault
	}
	return readiness.Judge(candidates, counts, states), states, nil
}

// Apply stops at the first route that fails, unless traffic is going back.
func (j *routeJob) Apply(want model.Want) (states []model.RouteState, err error) {
	if !j.yield(StepWrite) {
		return nil, errAbandoned
	}
	router := j.Router(j.ticket.Location)
	for _, route := range want.Routes {
		state := model.RouteState{Name: route.Name}
		if err == nil || want.Returning() {
			before := router.Backends(route.Name)
			outcome := router.apply(want, route)
			if outcome.written {
				j.OnWrite(Write{
					App: j.ticket.App, Location: j.ticket.Location, Route: route.Name,
					Before: before, Sent: route.Backends, After: router.Backends(route.Name),
					Returning: want.Returning(), Forced: want.Force, Blind: j.blind,
					Read: j.read, Checked: j.checked, Late: !j.claimed(j.ticket), CompareAndSet: router.compareAndSet,
				})
			}
			if state = outcome.state; err == nil && outcome.fault != nil {
				err = outcome.fault
			}
		}
		state.At = j.Now()
		states = append(states, state)
	}
	return states, err
}

func (j *routeJob) Lock(seize bool) (*model.Want, error) {
	switch {
	case !j.yield(StepLock):
		return nil, errAbandoned
	case !j.lock(j.ticket, seize):
		return nil, nil
	}
	return j.readWant(), nil
}

func (j *routeJob) Unlock() (*model.Want, error) {
	if !j.yield(StepLookAgain) {
		return nil, errAbandoned
	}
	j.unlock(j.ticket)
	return j.readWant(), nil
}

func (j *routeJob) readWant() *model.Want {
	j.read = j.Moment()
	return new(j.Store.Want(j.ticket.Location, j.ticket.App))
}

// checkDrift reads what is wanted, and a moment later the router.
func (a *attempt) checkDrift() {
	var wants []model.Want
	for _, app := range sortedKeys(a.Store.wants[a.ticket.Location]) {
		wants = append(wants, a.Store.Want(a.ticket.Location, app))
	}
	a.then(StepMeasure, func() {
		router := a.Router(a.ticket.Location)
		result := model.Result{Fault: router.silence()}
		a.Store.surveys[a.ticket.Location] = model.Survey{At: a.Now(), Fault: result.Fault}
		for _, want := range wants {
			if states, fault := router.read(want, a.Now()); fault == nil {
				a.Store.sightings[model.SiteKey{App: want.App, Location: want.Location}] = states
			}
			if want.Follow != nil && want.Follow.Mark != a.Cluster(want.Location).mark() {
				result.Drifts = append(result.Drifts, model.Drift{App: want.App, Edited: true, Mark: a.Cluster(want.Location).mark()})
			}
			if detail := router.Difference(want); detail != "" && result.Fault == nil {
				result.Drifts = append(result.Drifts, model.Drift{App: want.App, Generation: want.Generation, Detail: detail})
			}
		}
		a.finish(result)
	})
}
