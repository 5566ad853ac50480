// Package routing steers the router of each location: it writes routes, reads
// them back, and finds the ones that have drifted.
//
// Its errors say whether to wait, retry or stop. The caller checks that versions
// are ready, retries, and, for a router with no compare-and-set such as HAProxy,
// lets only one Apply run at a time for an app in a location.
package routing

import (
	"cmp"
	"context"
	"reflect"
	"sync"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/internal/router/remote"
	"github.com/tidegate/tidegate/rollout"
)

// Routers keeps a driver, with its connections, for each location. It is safe for concurrent use.
type Routers struct {
	dialer   outbound.Dialer
	clusters *kube.Clusters

	mu     sync.Mutex
	opened map[string]opened
}

type opened struct {
	settings settings
	cluster  *kube.Cluster
	driver   router.Driver
}

// settings are the parts of a Location that its driver, and what that may reach, depend on.
type settings struct {
	router    rollout.Router
	allow     *rollout.Allow
	workloads *rollout.Workloads
}

// New returns Routers that connect through the dialer, or through the clusters for a router in one.
func New(dialer outbound.Dialer, clusters *kube.Clusters) *Routers {
	return &Routers{dialer: dialer, clusters: clusters, opened: map[string]opened{}}
}

// Close drops the connections to every router.
func (r *Routers) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, o := range r.opened {
		o.driver.Close()
	}
	clear(r.opened)
}

// Apply writes each of the want's routes, reads it back and compares. It stops at the
// first route that fails, unless the want gives traffic back: then all are tried at once.
// A route that only has to wait holds up no other.
//
// There is a state for each route, in order. With an error, states may lack shares,
// but their Addresses are occupied all the same, and belong in Route.Owned.
func (r *Routers) Apply(ctx context.Context, location rollout.Location, want model.Want) ([]model.RouteState, error) {
	driver, err := r.open(location)
	if err != nil {
		return nil, err
	}
	states := make([]model.RouteState, len(want.Routes))
	for i, route := range want.Routes {
		states[i].Name = route.Name
	}
	apply := func(i int) error {
		route := want.Routes[i]
		err := cmp.Or(validate(route), checkNamespace(location, want, route))
		if err == nil {
			states[i], err = driver.Apply(ctx, want, route)
			states[i].Name = route.Name
		}
		return err
	}
	if want.Returning() {
		return states, remote.Each(len(states), len(states), apply)
	}
	var waiting error
	for i := range states {
		err := apply(i)
		if err != nil && model.AsFault(err).Class != model.Wait {
			return states, err
		}
		waiting = cmp.Or(waiting, err)
	}
	return states, waiting
}

// Read returns, for each of the want's routes, the shares that its backends have now, by key.
// An absent route has none. Rules or instances that disagree give their mean, and a warning.
func (r *Routers) Read(ctx context.Context, location rollout.Location, want model.Want) ([]model.RouteState, error) {
	driver, err := r.open(location)
	if err != nil {
		return nil, err
	}
	states := make([]model.RouteState, len(want.Routes))
	// All at once, so that the waits for an instance that hangs do not add up.
	err = remote.Each(len(states), len(states), func(i int) (err error) {
		states[i], err = driver.Read(ctx, want, want.Routes[i])
		states[i].Name = want.Routes[i].Name
		return err
	})
	if err != nil {
		return nil, err
	}
	return states, nil
}

// open returns the location's driver, and replaces one whose settings have changed.
func (r *Routers) open(location rollout.Location) (router.Driver, error) {
	var cluster *kube.Cluster
	if kinds.Of(location).InCluster {
		var err error
		if cluster, err = r.clusters.Open(location); err != nil {
			return nil, err
		}
	}
	now := settings{location.Router, location.Allow, location.Workloads}
	r.mu.Lock()
	defer r.mu.Unlock()
	old, known := r.opened[location.Name]
	if known && old.cluster == cluster && reflect.DeepEqual(old.settings, now) {
		return old.driver, nil
	}
	fresh, err := newDriver(r.dialer.Within(allow.Reach(location)), cluster, location)
	if err != nil {
		return nil, err
	}
	if known {
		old.driver.Close()
	}
	r.opened[location.Name] = opened{settings: now, cluster: cluster, driver: fresh}
	return fresh, nil
}
