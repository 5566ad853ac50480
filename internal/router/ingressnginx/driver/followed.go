package driver

import (
	"context"
	"slices"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/incluster"
	"github.com/tidegate/tidegate/rollout"
)

// loadFollowed asks the API server only for what no compare-and-set will confirm. A followed route moves no selector,
// so all that Tidegate decides is in the canary, and in the generation that the stable Service keeps while there is none.
func (d *driver) loadFollowed(ctx context.Context, want model.Want, route model.Route) (*snapshot, error) {
	from, live := d.cached(route), d.live(route)
	s, err := from.load(ctx, want, route)
	if err != nil {
		return nil, err
	}
	switch next, err := s.next(); {
	case err != nil:
		from = live
	case next.action == writeCanary && s.canary == nil:
		from.service = liveFor(route.StableService, live.service, from.service)
	case next.action == writeCanary:
		return s, nil
	default:
		from.ingress = liveFor(s.canaryName(), live.ingress, from.ingress)
		if s, err = from.load(ctx, want, route); err != nil || s.canary != nil || !s.needs(writeCanary) {
			return s, err
		}
		from = live // The informer is behind, and a later job may have deleted the canary.
	}
	return from.load(ctx, want, route)
}

// nextFollowed is next for a route whose stable Service is the team's own. Only the canary is left to steer with.
func (s *snapshot) nextFollowed() (step, error) {
	if incluster.AtRest(s.route) {
		return s.nextToRest()
	}
	active := s.active()
	if err := s.check(active); err != nil {
		return step{}, err
	}
	tried := slices.DeleteFunc(active, s.onStable)
	if len(tried) > 1 {
		return step{}, router.Refusef("neither %s nor %s is behind Service %s, and a canary Ingress leads to only one: abort one of them", tried[0].Version, tried[1].Version, s.stable.Name)
	}
	wanted, err := s.canaryTo(tried[0])
	if err != nil {
		if !s.want.TakeBack || !s.onCanary(tried[0]) {
			return step{}, err
		}
		wanted = canaryOf(s.canary) // The old paths will do for a take-back.
	}
	if wanted = wanted.taking(tried[0].Share, tried[0].Match); !s.holds(wanted) {
		return step{action: writeCanary, canary: wanted}, s.checkCanary(wanted, tried[0])
	}
	return step{action: rest}, nil
}

// nextToRest removes the canary. Past adoption, the team's own objects are theirs to arrange.
func (s *snapshot) nextToRest() (step, error) {
	if s.route.Adopt {
		if err := s.checkFollowable(); err != nil {
			return step{}, err
		}
	}
	if !s.hasCanary() {
		if s.ingress == nil && !s.want.TakeBack && len(s.versions) > 0 {
			return step{}, noIngress(s.route)
		}
		return step{action: rest}, nil
	}
	if zero := canaryOf(s.canary).taking(0, rollout.Match{}); !s.holds(zero) {
		return step{action: writeCanary, canary: zero}, nil
	}
	return step{action: retireCanary}, nil
}

// checkFollowable gives the refusals that the first canary would meet.
func (s *snapshot) checkFollowable() error {
	active := s.active()
	err := s.check(active)
	if err != nil || len(active) == 0 {
		return err
	}
	if _, err = s.canaryTo(active[0]); err != nil || s.want.Returning() {
		return err
	}
	return s.checkSplittable()
}

func (d *driver) StablePort(ctx context.Context, route model.Route) (int, error) {
	ingress, err := kube.Ingresses.In(d.cluster, route.Namespace).Cached(ctx, route.Name)
	if err != nil {
		return 0, err
	}
	if ingress == nil {
		return 0, noIngress(route)
	}
	stable, err := kube.Services.In(d.cluster, route.Namespace).Cached(ctx, route.StableService)
	if err != nil {
		return 0, err
	}
	if stable == nil {
		return 0, incluster.NoStable(route)
	}
	for _, path := range paths(ingress) {
		if !leadsTo(path, stable.Name) {
			continue
		}
		i := portUsed(stable, path.Backend.Service.Port)
		if i < 0 {
			return 0, model.Faultf(model.Stop, model.ReasonRouteNotFound,
				"Ingress %s leads to a port that Service %s does not have: correct the Ingress", route.Claim(route.Name), stable.Name)
		}
		return int(stable.Spec.Ports[i].Port), nil
	}
	return 0, noPath(route)
}
