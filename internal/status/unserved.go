package status

import (
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

const (
	reasonNotServing = "NotServing"
	// nothingServes begins the warning, by which an overview knows it.
	nothingServes = "Nothing serves in "
)

// unserved warns if a route that has been served, and was not taken down, now leads nowhere. Otherwise it returns "".
func unserved(line *model.App, all []rollout.RouteReading) string {
	down := only(all, func(r rollout.RouteReading) bool {
		return r.Traffic != nil && servesNothing(*r.Traffic) && line.Sites[r.Location].Has(func(m *model.Member) bool {
			return m.Served && !m.Killed && !m.Closing && !m.Removing && m.Endpoints(r.Route) != nil
		})
	})
	if len(down) == 0 {
		return ""
	}
	// Grouped by themselves, a location's dead routes would pass for all that it has.
	var places []string
	for _, r := range down {
		if slices.ContainsFunc(all, func(other rollout.RouteReading) bool { return other.Location == r.Location && other.Route != r.Route }) {
			r.Location += " (route " + r.Route + ")"
		}
		places = append(places, r.Location)
	}
	return nothingServes + list(places, len(places)) + ": the router has no endpoint to send requests to. Check that the hosts are up."
}

func servesNothing(split rollout.Split) bool { return len(split.Versions) == 0 && split.Foreign == 0 }
