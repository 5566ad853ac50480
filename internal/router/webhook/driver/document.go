package driver

import (
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/webhook"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// document is a route as the router has it, or is to have it. A nil one is a route that is absent.
type document webhook.Route

func keyOf(b webhook.Backend) string {
	return model.Backend{Version: b.Version, Location: b.Location}.Key()
}

func newDocument(want model.Want, route model.Route) document {
	d := document{App: want.App, Location: want.Location, Route: route.Name, Generation: want.Generation}
	for _, b := range route.Backends {
		d.Backends = append(d.Backends, webhook.Backend{
			Version: b.Version, Weight: b.Share.Percent(), Endpoints: append([]string{}, b.Endpoints...), Location: b.Location, Match: b.Match,
		})
	}
	return d
}

// serving returns the backends that get traffic.
func (d *document) serving() []webhook.Backend {
	if d == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.Backends), func(b webhook.Backend) bool { return traffic.FromPercent(b.Weight) == 0 && b.Match.IsZero() })
}

// split returns what each of the route's backends gets, and what others do.
func (d *document) split(route model.Route) (split router.Split) {
	flows := d.flows()
	for _, wanted := range route.Backends {
		split.Credit(float64(flows[wanted.Key()].share), wanted)
		delete(flows, wanted.Key())
	}
	for _, unnamed := range flows {
		split.Credit(float64(unnamed.share))
	}
	return split
}

// flow is a backend's share, and the endpoints that it goes to.
type flow struct {
	share     traffic.Share
	endpoints []string
	match     rollout.Match
}

// flows returns the document's traffic by backend key. A router may list a backend in several parts.
func (d *document) flows() map[string]flow {
	return d.addFlows(map[string]flow{}) // This is inlined, so the map stays on the caller's stack.
}

func (d *document) addFlows(flows map[string]flow) map[string]flow {
	for _, b := range d.serving() {
		f := flows[keyOf(b)]
		flows[keyOf(b)] = flow{f.share + traffic.FromPercent(b.Weight), append(f.endpoints, b.Endpoints...), b.Match}
	}
	return flows
}

// difference says how the document's traffic departs from the route's, or "".
// Order does not count, and neither do backends without traffic.
func (d *document) difference(route model.Route) string {
	if d == nil {
		if len(route.Backends) == 0 {
			return ""
		}
		return fmt.Sprintf("route %s is missing", route.Name)
	}
	flows := d.flows()
	for _, wanted := range route.Backends {
		key := wanted.Key()
		found := flows[key]
		if found.share != wanted.Share {
			return fmt.Sprintf("route %s gives %s %v, not %v", route.Name, key, found.share, wanted.Share)
		}
		if !model.SameMatch(found.match, wanted.Match) {
			return fmt.Sprintf("route %s does not match the wanted requests for %s", route.Name, key)
		}
		if wanted.Active() && !slices.Equal(router.Distinct(found.endpoints), router.Distinct(wanted.Endpoints)) {
			return fmt.Sprintf("route %s has %s at %q, not %q", route.Name, key, found.endpoints, wanted.Endpoints)
		}
		delete(flows, key)
	}
	for _, b := range d.serving() {
		if _, unwanted := flows[keyOf(b)]; unwanted {
			return fmt.Sprintf("route %s gives %v to %q, which should get nothing", route.Name, b.Weight, keyOf(b))
		}
	}
	return ""
}

func (d *document) aheadOf(want model.Want) bool { return d != nil && d.Generation > want.Generation }
