package status

import (
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// uneven warns if a route is served by different versions in the locations of a line where nothing is under way, or returns "".
func (p snapshot) uneven(all []rollout.RouteReading) string {
	if len(p.app.Sites) < 2 || p.app.Weights != nil && !p.app.Weights.Reached {
		return ""
	}
	atRest := only(all, func(r rollout.RouteReading) bool {
		return r.Traffic != nil && len(r.Traffic.Versions) > 0 && !r.Global && !p.app.Sites[r.Location].Has(func(m *model.Member) bool {
			v := p.app.Version(m.Number)
			return m.Pending() || v != nil && v.Stage != model.StageEnded
		})
	})
	first := map[string]*rollout.Split{}
	differs := slices.ContainsFunc(atRest, func(r rollout.RouteReading) bool {
		if first[r.Route] == nil {
			first[r.Route] = r.Traffic
		}
		return !maps.EqualFunc(first[r.Route].Versions, r.Traffic.Versions, func(_, _ rollout.Percent) bool { return true })
	})
	if !differs {
		return ""
	}
	return "Locations run different versions, with no rollout under way there: " + describe(group(atRest))
}
