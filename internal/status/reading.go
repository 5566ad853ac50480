package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// reading is the latest that is known of a route in a location.
type reading struct {
	route string
	// shares are parts of the route's whole traffic, by backend key. It is nil if the route was never read.
	shares  map[string]traffic.Share
	foreign traffic.Share
	// own is the same, as parts of the traffic that does not go to foreign backends.
	own    map[string]traffic.Share
	global bool
	// concern is that of its location.
	concern concern
	rollout.Freshness
}

// readings holds an app's by location, each location's sorted by route.
type readings map[string][]reading

func (all readings) of(location, route string) reading {
	for _, r := range all[location] {
		if r.route == route {
			return r
		}
	}
	return reading{}
}

// read takes each route's latest state, from the last write's read-back or the last drift check, and marks those in doubt.
func read(app *model.App, facts Facts) readings {
	all := make(readings, len(app.Sites))
	for location, site := range app.Sites {
		all[location] = readSite(site, facts.Sightings[model.SiteKey{App: app.Name, Location: location}])
		for i := range all[location] {
			r := &all[location][i]
			if survey := facts.Surveys[location]; survey.Fault != nil && survey.At.After(r.ReadAt) {
				r.Unknown = rollout.DoubtUnreadable
			}
			if _, unhealthy := facts.Unhealthy[location]; unhealthy {
				r.concern = max(r.concern, troubled)
			}
			r.Unknown = cmp.Or(facts.outage(location), r.Unknown, facts.freshness(location, r.ReadAt, facts.DriftInterval).Unknown)
		}
	}
	return all
}

// readSite returns a location's readings, with only the doubts that follow from the record itself.
func readSite(site *model.Site, sighted []model.RouteState) []reading {
	names := routeNames(site)
	all := make([]reading, len(names))
	for i, name := range names {
		state, doubt := stateOf(site.Reported, name), rollout.Doubt("")
		if state.At.IsZero() && state.Name != "" {
			state.At = site.SyncedAt
		}
		if sighting := stateOf(sighted, name); sighting.At.After(state.At) {
			state = sighting
		} else if site.Drift.On && site.DriftAt.After(state.At) {
			doubt = rollout.DoubtChanged
		}
		if unreachedAt(site.Work).After(state.At) {
			doubt = rollout.DoubtUnreadable
		}
		all[i] = reading{route: name, global: slices.Contains(site.Merges, name), concern: concernOf(site), Freshness: rollout.Freshness{ReadAt: state.At, Unknown: doubt}}
		if state.At.IsZero() {
			all[i].Unknown = cmp.Or(doubt, rollout.DoubtNotRead)
		} else {
			all[i].shares, all[i].foreign, all[i].own = ofWhole(state), state.Foreign, state.Shares
		}
	}
	return all
}

// routeNames lists the routes that an app has in a location, or is about to have.
func routeNames(site *model.Site) []string {
	names := slices.Clone(site.Merges)
	for _, route := range site.Want.Routes {
		names = append(names, route.Name)
	}
	for _, m := range site.Members {
		for _, route := range m.Routes {
			names = append(names, route.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func stateOf(states []model.RouteState, route string) model.RouteState {
	if i := slices.IndexFunc(states, func(s model.RouteState) bool { return s.Name == route }); i >= 0 {
		return states[i]
	}
	return model.RouteState{}
}

// unreachedAt is when a route job last failed to get an answer from its router, if that is its latest failure.
func unreachedAt(work *model.Work) time.Time {
	if work == nil || len(work.History) == 0 {
		return time.Time{}
	}
	if last := work.History[len(work.History)-1]; last.Reason == model.ReasonRouterUnreachable || last.Reason == model.ReasonClusterUnreachable {
		return last.At
	}
	return time.Time{}
}

// ofWhole scales shares down to parts of all the traffic, which includes that of foreign backends.
func ofWhole(state model.RouteState) map[string]traffic.Share {
	if state.Foreign == 0 && state.Shares != nil {
		return state.Shares
	}
	keys := slices.Sorted(maps.Keys(state.Shares))
	// If a router's instances disagree, the shares add up to less than all.
	weights, unclaimed := make([]float64, len(keys)), traffic.All
	for i, key := range keys {
		weights[i], unclaimed = float64(state.Shares[key]), unclaimed-state.Shares[key]
	}
	parts := traffic.Divide(max(0, traffic.All-state.Foreign), append(weights, float64(unclaimed)))
	shares := make(map[string]traffic.Share, len(keys))
	for i, key := range keys {
		shares[key] = parts[i]
	}
	return shares
}

// public converts a reading for the API. A global router's backends are summed by version, and a value in doubt goes in Last.
func (r reading) public() rollout.Reading {
	public := rollout.Reading{Global: r.global, Freshness: r.Freshness}
	if r.shares == nil {
		return public
	}
	split := &rollout.Split{Versions: make(map[string]rollout.Percent, len(r.shares)), Foreign: r.foreign.Percent()}
	for key, share := range r.shares {
		if version, _, _ := strings.Cut(key, "@"); share > 0 {
			split.Versions[version] = (traffic.FromPercent(split.Versions[version]) + share).Percent()
		}
	}
	if r.Unknown == "" {
		public.Traffic = split
	} else {
		public.Last = split
	}
	return public
}
