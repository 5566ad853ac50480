package driver

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router/remote"
)

// maxWarnings keeps a version of thousands of endpoints from having a warning for each.
const maxWarnings = 20

// withinReach returns the route without the endpoints that cannot be shown to be where the location allows,
// and a warning for each. It refuses a route that cannot do without them. Current is called only if there are any.
func withinReach(want model.Want, route model.Route, failed map[string]*remote.Lookup, current func() *document) (model.Route, []string, error) {
	if len(failed) == 0 {
		return route, nil, nil
	}
	// An endpoint that the router already serves may stay.
	flows := sync.OnceValue(func() map[string]flow { return current().flows() })
	var warnings []string
	route.Backends = slices.Clone(route.Backends)
	for i, b := range route.Backends {
		if !b.Active() {
			continue
		}
		var unfit []*remote.Lookup
		for _, endpoint := range b.Endpoints {
			switch l := failed[endpoint]; {
			case l == nil:
			case l.Refused() && !want.TakeBack:
				return route, nil, l.Fault
			case l.Unanswered && want.Returning() && flows()[b.Key()].endpoints == nil: // It has had traffic, so its names have passed before.
			case !slices.Contains(flows()[b.Key()].endpoints, endpoint):
				unfit = append(unfit, l)
			}
		}
		if spare, _ := remote.Spare(want, route, b, len(b.Endpoints)); len(unfit) > spare {
			// When no name at all resolves on the way back, the resolver is probably at fault, so the endpoints stay.
			if want.Returning() && !slices.ContainsFunc(unfit, (*remote.Lookup).Refused) {
				continue
			}
			return route, nil, unfit[0].Fault
		}
		route.Backends[i].Endpoints = slices.DeleteFunc(slices.Clone(b.Endpoints), func(e string) bool { return slices.Contains(unfit, failed[e]) })
		for _, l := range unfit {
			warnings = append(warnings, l.Fault.Message)
		}
	}
	return route, warnings[:min(len(warnings), maxWarnings)], nil
}

// failedLookups checks the endpoints that are to get traffic. Without ranges only the router may know a name,
// so it is looked up only if it has the port of an admin address, and need not resolve.
func (d *driver) failedLookups(ctx context.Context, want model.Want, route model.Route) map[string]*remote.Lookup {
	if want.App == model.NoApp {
		return nil
	}
	var lookups []*remote.Lookup
	for _, b := range route.Backends {
		for _, endpoint := range b.Endpoints {
			if _, err := netip.ParseAddrPort(endpoint); b.Active() && (err == nil || d.dialer.HasRanges() || d.dialer.GuardsPort(endpoint)) {
				lookups = append(lookups, &remote.Lookup{Endpoint: endpoint, Hasty: want.Returning()})
			}
		}
	}
	remote.LookUp(ctx, d.dialer, lookups)
	failed := map[string]*remote.Lookup{}
	for _, l := range lookups {
		if l.Refused() || l.Fault != nil && d.dialer.HasRanges() {
			failed[l.Endpoint] = l
		}
	}
	return failed
}
