package leader

import (
	"maps"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
)

// decideFleet decides a request that belongs to no app. It changes the facts that all apps share, and nudges the apps that may care.
func (r *Round) decideFleet(request Request) error {
	began, key := r.Clock(), request.decision()
	change, fault := guard(func() (requests.FleetChange, error) {
		if cause := r.Quarantine.of(key).cause; cause != nil {
			return requests.FleetChange{}, cause
		}
		return requests.Fleet(r.Facts, request.Request, r.now), nil
	})
	r.budget.charge(key, 0, began)
	if fault.Err != nil {
		fault.Message, fault.Request = "rejecting a request that cannot be decided", request.ID
		r.Faults = append(r.Faults, fault)
		change.Answer = requests.Refuse("the fleet", request.Request, fault.Err, r.now)
		change.Answer.Data.App = ""
	}
	r.answer(request, change.Answer)
	maps.Copy(r.Commit.Locations, change.Locations)
	maps.Copy(r.Commit.Freezes, change.Freezes)
	maps.Copy(r.Commit.Policies, change.Policies)
	maps.Copy(r.Commit.Environments, change.Environments)
	for name, location := range change.Locations {
		before, known := r.Facts.Locations[name]
		Update(r.Facts.Locations, name, location)
		r.indexLocations()
		r.watchTimes.wake(name)
		if known && location != nil && plan.Pool(before) != plan.Pool(*location) {
			r.nudgePool(plan.Pool(*location))
		}
	}
	for name, freeze := range change.Freezes {
		Update(r.Facts.Freezes, name, freeze)
	}
	for name, policy := range change.Policies {
		Update(r.Facts.Policies, name, policy)
	}
	for name, environment := range change.Environments {
		Update(r.Facts.Environments, name, environment)
		r.Facts.Homes = model.HomesOf(r.Facts.Environments)
	}
	if len(change.Freezes)+len(change.Environments) == 0 {
		return nil
	}
	return r.nudgeUnderWay()
}

// nudgeUnderWay nudges each app that has something under way: it has a job out or a timer set, or was decided in this very round.
func (r *Round) nudgeUnderWay() error {
	for pool := range r.PoolSizes {
		r.nudgePool(pool)
	}
	timed, err := r.Store.Timed()
	for _, app := range timed {
		r.nudged[app] = true
	}
	for app := range r.apps {
		r.nudged[app] = true
	}
	return err
}

// Update applies one entry of a commit's documents: it stores the value, or deletes it if it is nil.
func Update[T any](values map[string]T, name string, value *T) {
	if delete(values, name); value != nil {
		values[name] = *value
	}
}
