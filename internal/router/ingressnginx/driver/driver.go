// Package driver splits an Ingress's traffic between two sides: the pods that the
// user's stable Service selects, and the Service that a canary Ingress leads to.
package driver

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/incluster"
)

const (
	// maxSteps is well above the seven of a promotion.
	maxSteps = 12
	// maxConflicts bounds how often one Apply starts again because an object changed under it.
	maxConflicts = 4
)

type driver struct {
	cluster *kube.Cluster
	clock   settleClock
}

// New returns a driver for a cluster in which a change takes the settle time to reach traffic.
func New(cluster *kube.Cluster, settle time.Duration) router.Driver {
	return &driver{cluster: cluster, clock: settleClock{settle: settle, seen: map[string]firstSeen{}}}
}

func (d *driver) Close() {}

func (d *driver) Apply(ctx context.Context, want model.Want, route model.Route) (model.RouteState, error) {
	s, refusal := d.reweigh(ctx, want, route)
	if s != nil && s.needs(rest) {
		return d.report(ctx, s), nil
	}
	// A promotion goes on from there, since each of its writes is a compare-and-set. What goes wrong is looked at again.
	if s != nil && !route.Followed && s.needs(writeStable) && d.converge(ctx, s, nil) == nil {
		return d.report(ctx, s), nil
	}
	for conflicts := 0; ; conflicts++ {
		load := d.live(route).load
		if conflicts == 0 && route.Followed && !route.Adopt {
			load = d.loadFollowed
		}
		s, err := load(ctx, want, route)
		if err != nil {
			return model.RouteState{}, err
		}
		switch err = d.converge(ctx, s, refusal); {
		case outdated(err) && conflicts < maxConflicts:
		case outdated(err), err != nil && model.AsFault(err).Reason == model.ReasonClusterUnreachable:
			return model.RouteState{}, err // The objects may not be as they were read.
		default:
			return d.report(ctx, s), err
		}
	}
}

// reweigh makes an ordinary change of weight in one request. It returns no snapshot unless it has tried.
func (d *driver) reweigh(ctx context.Context, want model.Want, route model.Route) (_ *snapshot, refusal error) {
	s, ordinary := d.loadOrdinary(ctx, want, route)
	if !ordinary {
		return nil, nil
	}
	next, _ := s.next() // needs has just seen it succeed.
	if err := d.writeCanary(ctx, s, next.canary); s.refused(err) {
		return nil, err
	}
	return s, nil
}

// loadOrdinary reports whether the canary is to be written, and the informers are good enough for that.
// A canary at 0% or 100% is left to live reads: a selector may have moved that the informer has yet to see.
func (d *driver) loadOrdinary(ctx context.Context, want model.Want, route model.Route) (*snapshot, bool) {
	s, err := d.cached(route).load(ctx, want, route)
	ordinary := err == nil && !route.Adopt && (splits(s.canary) || s.beginsInstalled())
	if ordinary && s.canary == nil {
		s.stable, err = d.live(route).service(ctx, route.StableService)
	}
	return s, ordinary && err == nil && s.needs(writeCanary)
}

// beginsInstalled reports whether a version that Tidegate has installed, and so has vetted, is to get its first share.
// Making its canary fails if there is one, so only the stable Service needs a live read.
func (s *snapshot) beginsInstalled() bool {
	onTrial := func(v *version) bool { return v.Admission != nil && v.Admission.Sized && v.Admission.OnTrial }
	return s.canary == nil && !s.route.Followed && !s.want.Returning() && slices.ContainsFunc(s.versions, onTrial) && s.needs(writeCanary)
}

func (s *snapshot) needs(a action) bool {
	next, err := s.next()
	return err == nil && next.action == a
}

// converge takes steps until the route is as wanted or has to wait. Each step is chosen from the answer to the last write.
// A refusal is that of an earlier write of the canary, which is then not tried again.
func (d *driver) converge(ctx context.Context, s *snapshot, refusal error) error {
	next, err := s.next()
	if err == nil && refusal != nil {
		return d.detour(ctx, s, writeCanary, refusal)
	}
	if err == nil && s.route.Adopt && len(s.route.Backends) > 0 {
		err = incluster.LookTwice(ctx, func() error { return d.checkAdoption(ctx, s) })
	}
	for steps := 0; err == nil; steps++ {
		if next.action == rest {
			d.clock.forget(s)
			return d.awaitEndpoints(ctx, s, next.primary)
		}
		if steps == maxSteps {
			return model.Faultf(model.Retry, model.ReasonReadBackDiffers,
				"the cluster accepted the change, but %s: check that no admission webhook rewrites it", s.describe(next))
		}
		if err = d.take(ctx, s, next); s.refused(err) {
			return d.detour(ctx, s, next.action, err)
		}
		if err == nil {
			next, err = s.next()
		}
	}
	return err
}

func (d *driver) take(ctx context.Context, s *snapshot, next step) error {
	switch next.action {
	case writeCanary:
		return d.writeCanary(ctx, s, next.canary)
	case writeStable:
		return d.writeStable(ctx, s, next.selector)
	case handOver:
		if err := d.awaitStable(ctx, s, next.primary); err != nil {
			return err
		}
		return d.writeCanary(ctx, s, next.canary)
	case retireCanary:
		if err := d.clock.await(s, s.canary.ObjectMeta, fmt.Sprintf("Ingress %s is at zero", s.canary.Name)); err != nil {
			return err
		}
		// The generation must outlive the canary.
		if s.stable != nil && kube.GenerationOf(s.stable) < s.want.Generation {
			if err := d.writeStable(ctx, s, s.stable.Spec.Selector); err != nil {
				return err
			}
		}
	}
	return d.deleteCanary(ctx, s)
}

func (d *driver) Read(ctx context.Context, want model.Want, route model.Route) (model.RouteState, error) {
	s, err := d.live(route).load(ctx, want, route)
	if err != nil {
		return model.RouteState{}, err
	}
	state := d.report(ctx, s)
	state.Allotted = s.allotted()
	return state, nil
}
