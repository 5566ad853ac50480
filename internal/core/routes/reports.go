package routes

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/core/jobs"
	"github.com/tidegate/tidegate/internal/model"
)

const (
	// drainDelay is the pause before writing again to a router that has requests in flight to a removed endpoint.
	drainDelay    = time.Second
	keptAddresses = 64
	// keptUnconfirmed is for addresses that the router may still hold, and covers several of the largest routes.
	keptUnconfirmed = 4096
)

// TakeReadBack notes that the router has what is wanted. The next Steer confirms the members' targets.
func TakeReadBack(site *model.Site, states []model.RouteState, now time.Time) {
	jobs.ClearDead(site, site.Work.DeadID)
	evidence.CreditRise(site, now)
	site.Synced, site.SyncedAt, site.Work, site.Reported = true, now, nil, nil
	for _, state := range states {
		own(site, state.Name, state.Addresses, keptAddresses)
		site.Reported = append(site.Reported, asStored(state, now))
		if state.Draining {
			site.Work = &model.Work{RetryAt: now.Add(drainDelay)}
		}
	}
}

// TakePartial keeps what a failed attempt found out, and forgets nothing that it did not.
func TakePartial(site *model.Site, states []model.RouteState, now time.Time) {
	for _, state := range states {
		ownMore(site, state.Name, state.Addresses)
		if state.Shares != nil {
			site.Reported = append(slices.DeleteFunc(site.Reported, func(old model.RouteState) bool { return old.Name == state.Name }), asStored(state, now))
		}
	}
}

func asStored(state model.RouteState, now time.Time) model.RouteState {
	state.Addresses = nil
	if state.Shares != nil && state.At.IsZero() {
		state.At = now // The first release's workers date nothing.
	}
	return state
}

// TakeDrift starts a repair of what a check, issued at some time, has found, unless a change on its way explains it.
func TakeDrift(site *model.Site, drift model.Drift, issuedAt, now time.Time) {
	if drift.Edited {
		if site.Followed != nil {
			site.Followed.NoteEdit(drift.Mark)
		}
		return
	}
	if drift.Generation != site.Want.Generation || jobs.RouterIsAhead(site) || !site.SyncedAt.Before(issuedAt) || site.Has((*model.Member).Pending) && !site.Synced {
		return
	}
	switch {
	case site.Work == nil:
		site.Work = &model.Work{}
	case site.Work.Dead():
		// No rollout is waiting to be mended by a person, and the router answers again.
		jobs.ClearDead(site, site.Work.DeadID)
		site.Work = &model.Work{Limited: true}
	default:
		return
	}
	site.Synced, site.Drift, site.DriftAt = false, model.Flag{On: true, Note: model.Clip(drift.Detail)}, now
	for _, workload := range site.Workloads {
		capacity.Recount(site, workload.Order.Version, now)
	}
}

// own remembers the addresses that a route's backends occupy, and some that they did before. The first call for a route adopts it.
func own(site *model.Site, route string, addresses []string, kept int) {
	ownership := site.Owned[route]
	if !site.Written(route) {
		ownership.Adopted = addresses
	}
	current := slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return slices.Contains(ownership.Adopted, a) })
	past := slices.DeleteFunc(slices.Clone(ownership.Recent), func(a string) bool { return slices.Contains(current, a) })
	ownership.Recent = slices.Concat(past[max(0, len(past)-kept):], current)
	if site.Owned == nil {
		site.Owned = map[string]model.Ownership{}
	}
	site.Owned[route] = ownership
}

// ownMore remembers addresses that a write may have occupied. Only a confirmed write adopts a route.
func ownMore(site *model.Site, route string, addresses []string) {
	if site.Written(route) && len(addresses) > 0 {
		own(site, route, addresses, keptUnconfirmed)
	}
}

// ownUnconfirmed is for a Want that is about to be replaced. Its write may have landed unseen, and the next must be free to undo it.
func ownUnconfirmed(site *model.Site) {
	if site.Synced {
		return
	}
	for _, route := range site.Want.Routes {
		var endpoints []string
		for _, backend := range route.Backends {
			endpoints = append(endpoints, backend.Endpoints...)
		}
		ownMore(site, route.Name, endpoints)
	}
}
