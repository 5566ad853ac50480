// Package status works out what users are told. It says only what has been seen: each measured fact
// has an age, and one that nothing is refreshing is unknown. It does no I/O and reads no clock.
package status

import (
	"cmp"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/status/forecast"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// grace is how long a reading may be overdue before the one before it is stale.
	grace = 5 * time.Second
	// firstDriftInterval is assumed for a leader of the first release, which does not report its interval.
	firstDriftInterval = 30 * time.Second
)

// Facts is what a status needs to know from outside an app's record. Its Now is Redis's time, which dates all readings.
type Facts struct {
	forecast.Surroundings
	Environments map[string]rollout.Environment
	// Homes is the index of Environments.
	Homes model.Homes
	// Queue means that NATS is connected, and Leader that a scheduler leads. Workers counts each pool's.
	Queue, Leader bool
	Workers       map[string]int
	// DriftInterval is the leader's.
	DriftInterval time.Duration
	// Surveys has each location's last drift check, and Sightings the routes that drift checks have read.
	Surveys   map[string]model.Survey
	Sightings map[model.SiteKey][]model.RouteState
	// Unhealthy says what is wrong with each location's router, if anything is known to be. Only an Overview needs it.
	Unhealthy map[string]string
	// Others has the records of the apps that Ships wait for. Only an Overview needs it.
	Others map[string]*model.App
}

// Count takes the facts about the leader and the pools from the live processes.
func (f *Facts) Count(processes []rollout.Process) {
	f.Workers = map[string]int{}
	for _, process := range processes {
		if process.Slots > 0 {
			f.Workers[process.Pool]++
		}
		if process.Leader && process.Role == "scheduler" {
			f.Leader, f.DriftInterval = true, cmp.Or(time.Duration(process.DriftInterval), firstDriftInterval)
		}
	}
}

// NoteHealth finds the routers that fail their watch, or their drift check. It needs all other facts first.
func (f *Facts) NoteHealth(stored []rollout.LocationStatus) {
	f.Unhealthy = map[string]string{}
	for _, location := range stored {
		for _, condition := range Location(location, true, *f).Conditions {
			if condition.Status == "False" {
				f.Unhealthy[location.Name] = condition.Message
			}
		}
	}
}

// standstill says what keeps anything from being done anywhere, or "".
func (f Facts) standstill() rollout.Doubt {
	switch {
	case !f.Queue:
		return rollout.DoubtNoQueue
	case !f.Leader:
		return rollout.DoubtNoLeader
	}
	return ""
}

// outage says what keeps anything from being measured in a location, or "".
func (f Facts) outage(location string) rollout.Doubt {
	if f.Workers[plan.Pool(f.Locations[location])] == 0 {
		return cmp.Or(f.standstill(), rollout.DoubtNoWorker)
	}
	return f.standstill()
}

// freshness judges a fact that was read at some time, and should be read again within an interval.
func (f Facts) freshness(location string, at time.Time, interval time.Duration) rollout.Freshness {
	fresh := rollout.Freshness{ReadAt: at, Unknown: f.outage(location)}
	switch {
	case fresh.Unknown != "":
	case at.IsZero():
		fresh.Unknown = rollout.DoubtNotRead
	case f.Now.Sub(at) > interval+grace:
		fresh.Unknown = rollout.DoubtStale
	}
	return fresh
}
