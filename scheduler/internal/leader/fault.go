package leader

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
)

// Fault is something that a round could not decide. It holds up nothing else.
type Fault struct {
	// Message says what the leader did about it.
	Message string
	// App, Location and Request say what it is about, as far as they apply.
	App, Location, Request string
	Err                    error
	// Stack is nil unless it came from a decision, as an error or a panic.
	Stack []byte
}

// Postponement holds results that cannot be used now. Records still wait for their
// attempts, so these must come back as lost at Until, and are then tried again.
type Postponement struct {
	Results []model.Result
	Until   time.Time
}

// guard runs a decision. The fault is zero unless that fails or panics.
func guard[T any](decision func() (T, error)) (change T, fault Fault) {
	defer func() {
		if cause := recover(); cause != nil {
			fault.Err = fmt.Errorf("deciding crashed: %v", cause)
		}
		if fault.Err != nil {
			fault.Stack = debug.Stack()
		}
	}()
	change, fault.Err = decision()
	return change, fault
}

// setAside quarantines an app, and takes all that this round decided for it out of the commit, since each
// of those changes points at a record that may be half changed. Its requests of this round are refused instead.
func (r *Round) setAside(app string, fault Fault) {
	fault.Message, fault.App = "setting the app aside", app
	r.Faults = append(r.Faults, fault)
	r.Quarantine.apps[app] = hold{cause: fault.Err, until: r.now.Add(r.Quarantine.period)}
	delete(r.apps, app)

	c := &r.Commit
	c.Changes = slices.DeleteFunc(c.Changes, func(change model.Change) bool { return change.App.Name == app })
	c.Events = slices.DeleteFunc(c.Events, func(event rollout.Event) bool { return event.Data.App == app })
	maps.DeleteFunc(c.Answers, func(key model.RequestKey, _ rollout.Answer) bool { return key.App == app })
	for _, request := range r.Taken {
		if request.App == app {
			request.Answered = r.earlierAnswer(request)
			r.answer(request, requests.Refuse(app, request.Request, fault.Err, r.now))
		}
	}
}

// postpone has an app woken, with its results as lost, when its time in quarantine is up.
func (r *Round) postpone(app string, results []model.Result, until time.Time) {
	r.Commit.Changes = append(r.Commit.Changes, model.Change{App: model.NewApp(app), WakeAt: until})
	r.Postponed = append(r.Postponed, Postponement{results, until})
}
