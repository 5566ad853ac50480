package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// These keep an event small, however many locations its app has.
const (
	maxGroups       = 8
	maxGroupMembers = 10
)

// Serving says what serves where, with a reading of each route in each location.
func Serving(app *model.App, facts Facts) *rollout.Serving {
	return read(app, facts).serving(facts.Now)
}

// Summary is Serving for an event: it goes by the record alone, and has no readings.
// staffed reports whether a site's pool has a worker.
func Summary(app *model.App, now time.Time, staffed func(*model.Site) bool) *rollout.Serving {
	all := make(readings, len(app.Sites))
	for location, site := range app.Sites {
		if all[location] = readSite(site, nil); !staffed(site) {
			for i := range all[location] {
				all[location][i].Unknown = rollout.DoubtNoWorker
			}
		}
	}
	serving := all.serving(now)
	serving.Readings = nil
	return serving
}

func (all readings) serving(now time.Time) *rollout.Serving {
	serving := &rollout.Serving{At: now, Readings: all.public()}
	groups := group(serving.Readings)
	serving.Groups, serving.Cut = all.pick(groups, maxGroups), len(groups) > maxGroups
	serving.Message = describe(groups)
	return serving
}

// public converts all readings for the API, sorted by location.
func (all readings) public() []rollout.RouteReading {
	public := make([]rollout.RouteReading, 0, len(all))
	for _, location := range slices.Sorted(maps.Keys(all)) {
		for _, r := range all[location] {
			public = append(public, rollout.RouteReading{Route: r.route, Location: location, Reading: r.public()})
		}
	}
	return public
}

// groupKey is what the members of a group have in common.
type groupKey struct {
	split, routes string
	global        bool
	unknown       rollout.Doubt
}

func keyOf(r rollout.Reading, routes []string) groupKey {
	key := groupKey{routes: strings.Join(routes, " "), global: r.Global, unknown: r.Unknown}
	if split := cmp.Or(r.Traffic, r.Last); split != nil {
		key.split = Shares(*split)
	}
	return key
}

// group gathers readings that come sorted by location: first a location's like routes, and then like locations.
func group(all []rollout.RouteReading) []rollout.ServingGroup {
	groups, index := []rollout.ServingGroup{}, map[groupKey]int{}
	for len(all) > 0 {
		n := 1
		for n < len(all) && all[n].Location == all[0].Location {
			n++
		}
		here, keys := groupRoutes(all[:n])
		for i, g := range here {
			at, seen := index[keys[i]]
			if !seen {
				at, index[keys[i]], groups = len(groups), len(groups), append(groups, g)
			}
			joined := &groups[at]
			if joined.Count++; joined.Count <= maxGroupMembers {
				joined.Locations = append(joined.Locations, all[0].Location)
			}
			joined.ReadAt = earlier(joined.ReadAt, g.ReadAt)
		}
		all = all[n:]
	}
	slices.SortStableFunc(groups, func(a, b rollout.ServingGroup) int { return cmp.Compare(b.Count, a.Count) })
	return groups
}

// groupRoutes gathers one location's readings. Routes are named only if they differ.
func groupRoutes(here []rollout.RouteReading) (groups []rollout.ServingGroup, keys []groupKey) {
	for _, r := range here {
		key := keyOf(r.Reading, nil)
		i := slices.Index(keys, key)
		if i < 0 {
			i, keys, groups = len(keys), append(keys, key), append(groups, rollout.ServingGroup{Reading: r.Reading})
		}
		groups[i].Routes, groups[i].ReadAt = append(groups[i].Routes, r.Route), earlier(groups[i].ReadAt, r.ReadAt)
	}
	if len(groups) == 1 {
		groups[0].Routes = nil
	}
	for i := range groups {
		keys[i].routes = strings.Join(groups[i].Routes, " ")
	}
	return groups, keys
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
