package driver

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/incluster"
)

func (d *driver) Survey(ctx context.Context) (router.Comparer, error) {
	ingresses, services := incluster.List(ctx, d.cluster, kube.Ingresses), incluster.List(ctx, d.cluster, kube.Services)
	return func(ctx context.Context, want model.Want, route model.Route) (router.Finding, error) {
		listed := source{ingresses.In(route.Namespace), services.In(route.Namespace), func(context.Context, []string) ([]*networkingv1.Ingress, error) {
			all, err := ingresses(route.Namespace)
			return slices.Collect(maps.Values(all)), err
		}}
		s, err := listed.load(ctx, want, route)
		if err != nil {
			return router.Finding{}, err
		}
		return router.Finding{Drift: s.drift(), State: new(d.report(ctx, s))}, nil
	}, nil
}

func (d *driver) Glance(ctx context.Context) (router.Comparer, error) {
	listed, err := d.Survey(ctx)
	return func(ctx context.Context, want model.Want, route model.Route) (router.Finding, error) {
		if !kube.Ingresses.In(d.cluster, route.Namespace).Watched() || !kube.Services.In(d.cluster, route.Namespace).Watched() {
			return listed(ctx, want, route)
		}
		s, err := d.cached(route).load(ctx, want, route)
		if err == nil && s.drift() != "" && !s.canaryEdited() {
			s, err = d.live(route).load(ctx, want, route)
		}
		if err != nil {
			return router.Finding{}, err
		}
		return router.Finding{Drift: s.drift(), State: new(d.report(ctx, s))}, nil
	}, err
}

// canaryEdited reports whether the canary of a split has been given the wanted generation, and then been changed.
func (s *snapshot) canaryEdited() bool {
	return s.canary != nil && kube.GenerationOf(s.canary) == s.want.Generation && len(s.active()) == 2 && s.needs(writeCanary)
}

// drift says why the route needs an Apply, or "". What Apply would refuse counts, so that the refusal comes to be shown.
func (s *snapshot) drift() string {
	if s.generation() > s.want.Generation {
		return fmt.Sprintf("route %s is at generation %d, ahead of %d", s.route.Name, s.generation(), s.want.Generation)
	}
	next, err := s.next()
	if err != nil {
		return err.Error()
	}
	return s.describe(next)
}

// describe says what a step would put right.
func (s *snapshot) describe(next step) string {
	if next.action == rest {
		return ""
	}
	if next.action == writeStable && !maps.Equal(s.stable.Spec.Selector, next.selector) {
		return fmt.Sprintf("Service %s selects %q, not %q", s.stable.Name, labels.Set(s.stable.Spec.Selector), labels.Set(next.selector))
	}
	shares := s.allotted()
	for _, v := range s.versions {
		if shares[v.Key()] != v.Share {
			return fmt.Sprintf("route %s gives %s %v, not %v", s.route.Name, v.Key(), shares[v.Key()], v.Share)
		}
	}
	switch {
	case next.action == writeStable, next.action == writeCanary && s.canary != nil && canaryOf(s.canary).equal(next.canary):
		return fmt.Sprintf("route %s has lost its generation", s.route.Name)
	case next.action != writeCanary:
		return fmt.Sprintf("Ingress %s is left over", s.canaryName())
	case s.canary == nil:
		return fmt.Sprintf("Ingress %s is missing", s.canaryName())
	case !reflect.DeepEqual(s.canary.Spec, next.canary.spec):
		return fmt.Sprintf("Ingress %s does not follow the paths and class of Ingress %s", s.canaryName(), s.route.Name)
	}
	return fmt.Sprintf("Ingress %s does not have the wanted annotations", s.canaryName())
}
