// Package router is what the rest of Tidegate knows of routers. It does no I/O.
// Each kind of router has a folder below it, and its Driver in that folder's package driver.
package router

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
)

// Driver steers one location's router. It is safe for concurrent use, and its errors hold a *model.Fault.
// It connects only through the outbound.Dialer or kube.Cluster that it was opened with.
type Driver interface {
	// Apply writes one of the want's routes, reads it back and compares. It must be safe to repeat.
	// A router with CompareAndSet answers an older generation with Behind.
	// With an error, the state still holds any addresses that the attempt occupied.
	Apply(ctx context.Context, want model.Want, route model.Route) (model.RouteState, error)
	// Read returns the shares in effect, and what the backends are allotted.
	Read(ctx context.Context, want model.Want, route model.Route) (model.RouteState, error)
	// Survey lists the router once, for any number of comparisons.
	Survey(ctx context.Context) (Comparer, error)
	// Close drops idle connections. Calls in progress go on.
	Close()
}

// Counter is a Driver whose router counts requests.
type Counter interface {
	// Counters returns a route's counts by version. With a bound above 0, slower requests are the bad ones.
	Counters(ctx context.Context, route model.Route, slowerThan time.Duration) (map[string]model.Counts, error)
}

// Timer is a Driver whose router keeps a histogram of latencies.
type Timer interface {
	// Histograms returns a route's by version.
	Histograms(ctx context.Context, route model.Route) (map[string]model.Histogram, error)
}

// PortFinder is a Driver whose routes lead to a stable Service.
type PortFinder interface {
	// StablePort returns the first port of that Service that a route leads to. It needs no backends, and reads from informers.
	StablePort(ctx context.Context, route model.Route) (int, error)
}

// Comparer looks up one of a want's routes in a survey. What it could find stands even with an error.
type Comparer func(ctx context.Context, want model.Want, route model.Route) (Finding, error)

// Finding is one route in a survey.
type Finding struct {
	// Drift says how the route differs from what is wanted. It is "" if Apply would leave it as it is.
	Drift string
	// State is nil if the route could not be read.
	State *model.RouteState
}

// WantedShares returns the route's shares by backend.
func WantedShares(route model.Route) map[string]traffic.Share {
	shares := make(map[string]traffic.Share, len(route.Backends))
	for _, backend := range route.Backends {
		shares[backend.Key()] = backend.Share
	}
	return shares
}

// Refusef is the fault of a route that its router cannot serve as it is asked to. The format says why, and what to do.
func Refusef(format string, args ...any) *model.Fault {
	return model.Faultf(model.Stop, model.ReasonRouterRefused, format, args...)
}

// maxGeneration leaves room to count on from a router's generation.
const maxGeneration = 1 << 62

// Behind is the fault of a write to a route that is already at a later generation. The format says which route and generation.
func Behind(routerGeneration int64, format string, args ...any) error {
	if routerGeneration > maxGeneration {
		return model.Faultf(model.Stop, model.ReasonStateBehindRouter,
			"%s, and it is too high for a replay to pass: make the router forget it, then replay the job", fmt.Sprintf(format, args...))
	}
	fault := model.Faultf(model.Stop, model.ReasonStateBehindRouter,
		"%s: check that Redis has not lost writes, and that no other Tidegate steers this route", fmt.Sprintf(format, args...))
	fault.RouterGeneration = routerGeneration
	return fault
}

// Distinct returns the texts of some lists, sorted and without repeats.
func Distinct(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
