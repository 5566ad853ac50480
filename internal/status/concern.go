package status

import (
	"cmp"
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// concern is how much it matters that a location is shown, when not all can be.
type concern int

const (
	calm concern = iota
	// divergent is for traffic that is split, or goes to strangers.
	divergent
	troubled
	moving
)

func concernOf(site *model.Site) concern {
	switch {
	case site.Has(func(m *model.Member) bool { return m.Pending() || m.Routed && !m.Completed && !m.Dismissed }):
		return moving
	case site.Drift.On || site.Work != nil && site.Work.Fault != nil:
		return troubled
	}
	return calm
}

func (r reading) concernWith(traffic *rollout.Split) concern {
	switch {
	case traffic == nil || servesNothing(*traffic):
		return max(r.concern, troubled)
	case len(traffic.Versions) > 1 || traffic.Foreign > 0:
		return max(r.concern, divergent)
	}
	return r.concern
}

// pick returns up to maxGroups of the groups of all readings, in their order: those of most concern,
// and then as many of the largest as it takes to have least.
func (all readings) pick(groups []rollout.ServingGroup, least int) []rollout.ServingGroup {
	if len(groups) <= least {
		return groups
	}
	// A group names only its first locations, so each location is put to its groups again.
	concerns := map[groupKey]concern{}
	for location, here := range all {
		its, keys := groupRoutes(readings{location: here}.public())
		for i, g := range its {
			concerns[keys[i]] = max(concerns[keys[i]], here[0].concernWith(g.Traffic))
		}
	}
	of, order, wanted := make([]concern, len(groups)), make([]int, len(groups)), 0
	for i, g := range groups {
		if of[i], order[i] = concerns[keyOf(g.Reading, g.Routes)], i; of[i] != calm {
			wanted++
		}
	}
	// The first of each concern comes before the second of any, so that many of one kind hide no other.
	turn, seen := make([]int, len(groups)), map[concern]int{calm: len(groups)}
	for i, c := range of {
		turn[i] = seen[c]
		seen[c]++
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(turn[a], turn[b]), cmp.Compare(of[b], of[a])) })
	order = order[:min(max(least, wanted), maxGroups)]
	slices.Sort(order)
	picked := make([]rollout.ServingGroup, len(order))
	for n, i := range order {
		picked[n] = groups[i]
	}
	return picked
}
