package leader

import (
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/dispatch"
)

// indexLocations is called whenever one has changed.
func (l *Leader) indexLocations() {
	l.PoolSizes, l.Facts.Fleet = map[string]int{}, validate.FleetOf(l.Facts.Locations)
	for _, location := range l.Facts.Locations {
		l.PoolSizes[plan.Pool(location)]++
	}
}

// PoolOf also knows the pool of a location that is gone, while its router watch is being taken down.
func (l *Leader) PoolOf(location string) string {
	if at, known := l.Facts.Locations[location]; known {
		return plan.Pool(at)
	}
	return plan.Pool(l.Watches[location].Location)
}

func (l *Leader) capacity(location string) dispatch.Capacity {
	pool := l.PoolOf(location)
	return dispatch.Capacity{Pool: pool, Slots: l.Facts.Slots[pool], Shared: l.PoolSizes[pool] > 1}
}

// SetProcesses takes the live processes, and nudges the apps that wait on a pool whose last worker has left or whose first has come.
func (l *Leader) SetProcesses(processes []rollout.Process) {
	slots, outdated := map[string]int{}, map[string]bool{}
	for _, process := range processes {
		slots[process.Pool] += process.Slots
		if process.Slots > 0 && process.Format <= model.FirstFormat {
			outdated[process.Pool] = true
		}
	}
	for pool := range l.PoolSizes {
		// A new leader cannot tell what changed while there was none.
		if l.Facts.Slots == nil || (slots[pool] == 0) != (l.Facts.Slots[pool] == 0) {
			l.nudgePool(pool)
		}
	}
	l.Facts.Slots, l.Facts.Outdated = slots, outdated
}

// nudgePool has the next round decide for each app with a job in a pool.
func (l *Leader) nudgePool(pool string) {
	for _, app := range l.Dispatcher.Apps(pool) {
		l.nudged[app] = true
	}
	for app := range l.held { // Those of other pools too, which does no harm.
		if app != model.NoApp {
			l.nudged[app] = true
		}
	}
}

// NudgeLocation has the next round decide for each app with a route in a location.
func (l *Leader) NudgeLocation(location string) {
	for route, app := range l.Facts.Owners {
		if route.Location == location {
			l.nudged[app] = true
		}
	}
}
