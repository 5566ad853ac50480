// Package core reads an app's record: its runs, where each has members, and which runs are in each other's way.
// The packages under it hold the rules of one subject each. None of them does I/O, reads a clock or words
// a message, so the scheduler, status, the forecast and the simulation all use the same rules.
//
// A run is one attempt at rolling a version out (model.Version). A site is the app in one location.
// A member is one run in one site. To take back is to abort a run, or to roll back after it has completed.
package core

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

// Facts is what a decision needs to know from outside the app's record.
type Facts struct {
	Locations    map[string]rollout.Location
	Freezes      map[string]rollout.Freeze
	Policies     map[string]rollout.Policy
	Environments map[string]rollout.Environment
	// Fleet, unless it is nil, remembers what validation has worked out about Locations.
	Fleet *validate.Fleet
	// Homes is the index of Environments.
	Homes model.Homes
	// Others holds the records of the apps that this one's Ships need, as far as they could be read.
	Others map[string]*model.App
	// Unhealthy holds the watch's message for each location whose RouterHealthy is False.
	Unhealthy map[string]string
	// Watched holds, by location, the route that a watch has made and not yet taken down.
	Watched map[string]string
	// Owners names the app that has claimed each route.
	Owners map[model.RouteKey]string
	// Slots counts the step slots of each pool's live workers.
	Slots map[string]int
	// Outdated holds the pools with a live worker that cannot read a packed job.
	Outdated map[string]bool
	// Uptime is how long there has been a leader. Deadlines are measured in it.
	Uptime time.Duration
	Retry  jobs.RetryPolicy
}

// App is an app's line in one environment, at one moment. Only package ships is given the whole record.
type App struct {
	*model.App
	Environment string
	Facts       Facts
	Now         time.Time
}

// Args is how a command names the app in this environment.
func (a *App) Args() string {
	if a.Environment == "" {
		return a.Name
	}
	return a.Name + " --env " + a.Environment
}

// Run returns one of the app's runs.
func (a *App) Run(v *model.Version) Run { return Run{Version: v, App: a} }

// RunOf returns the run that a member is part of.
func (a *App) RunOf(m *model.Member) Run { return a.Run(a.Version(m.Number)) }

// Runs returns all runs, the oldest first.
func (a *App) Runs() iter.Seq[Run] {
	return func(yield func(Run) bool) {
		for _, v := range a.Versions {
			if !yield(a.Run(v)) {
				return
			}
		}
	}
}

// AnyRun reports whether some run passes a test.
func (a *App) AnyRun(test func(Run) bool) bool {
	return slices.ContainsFunc(a.Versions, func(v *model.Version) bool { return test(a.Run(v)) })
}

// Location returns a site's settings.
func (a *App) Location(site *model.Site) rollout.Location { return a.Facts.Locations[site.Location] }

// Fleet returns the locations, for validating against them.
func (a *App) Fleet() *validate.Fleet {
	return cmp.Or(a.Facts.Fleet, validate.FleetOf(a.Facts.Locations))
}

// Staffed reports whether some live worker can take a site's jobs.
func (a *App) Staffed(site *model.Site) bool { return a.Facts.Slots[plan.Pool(a.Location(site))] > 0 }

// RouterUnhealthy reports whether a site's router is failing its watch.
func (a *App) RouterUnhealthy(site *model.Site) bool {
	_, unhealthy := a.Facts.Unhealthy[site.Location]
	return unhealthy
}

// SettleTime is how long a change takes to reach traffic after a site's router has read it back.
func (a *App) SettleTime(site *model.Site) time.Duration { return kinds.Settle(a.Location(site)) }

// UnsettledGlobal returns a global site whose router does not have what is wanted in effect yet, or nil.
func (a *App) UnsettledGlobal() *model.Site {
	for _, site := range a.Globals() {
		if !site.Synced || site.SyncedAt.Add(a.SettleTime(site)).After(a.Now) {
			return site
		}
	}
	return nil
}

// Unsettled reports whether a member's target is not in effect yet.
func (a *App) Unsettled(_ *model.Site, m *model.Member) bool {
	return m.Pending() || m.SettledAt.After(a.Now)
}

// Settled reports whether the targets of some members are all in effect, on global routers too.
func (a *App) Settled(among Members) bool {
	return !among.Any(a.Unsettled) && a.UnsettledGlobal() == nil
}
