package driver

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router/incluster"
	"github.com/tidegate/tidegate/internal/router/ingressnginx"
)

// snapshot is a wanted route beside the objects that carry it. Any of them may be missing.
type snapshot struct {
	want  model.Want
	route model.Route

	ingress *networkingv1.Ingress
	stable  *corev1.Service
	canary  *networkingv1.Ingress
	// nameTaken means that the canary's name belongs to an Ingress that is not this app's canary. That Ingress is kept out of the snapshot, so no step can touch it.
	nameTaken bool
	// neighbours are the user's Ingress and the others that may bear on it, oldest first.
	neighbours []*networkingv1.Ingress
	// stableEmpty means that the stable Service has no ready pod. It is found out only for a report.
	stableEmpty bool
	// moved means that this Apply has given the stable Service another selector.
	moved    bool
	versions []*version
	warnings []string
}

// version is a backend with its Service, which may be missing.
type version struct {
	model.Backend
	ref     model.Service
	service *corev1.Service
}

// source finds objects by name in one namespace.
type source struct {
	ingress func(context.Context, string) (*networkingv1.Ingress, error)
	service func(context.Context, string) (*corev1.Service, error)
	// neighbours finds at least the Ingresses that lead to some Services, and those that reach far.
	neighbours func(ctx context.Context, services []string) ([]*networkingv1.Ingress, error)
}

func (d *driver) live(route model.Route) source {
	return source{kube.Ingresses.In(d.cluster, route.Namespace).Get, kube.Services.In(d.cluster, route.Namespace).Get, d.neighbours(route)}
}

func (d *driver) cached(route model.Route) source {
	return source{kube.Ingresses.In(d.cluster, route.Namespace).Cached, kube.Services.In(d.cluster, route.Namespace).Cached, d.neighbours(route)}
}

// liveFor finds one object live, and that only once, and all others in the cache.
func liveFor[T any](one string, live, cached func(context.Context, string) (*T, error)) func(context.Context, string) (*T, error) {
	var found *T
	return func(ctx context.Context, name string) (_ *T, err error) {
		if name != one {
			return cached(ctx, name)
		}
		if found == nil {
			found, err = live(ctx, name)
		}
		return found, err
	}
}

// neighbours come from the informer: a list for each write would slow every take-back in a large namespace.
func (d *driver) neighbours(route model.Route) func(context.Context, []string) ([]*networkingv1.Ingress, error) {
	return func(ctx context.Context, services []string) ([]*networkingv1.Ingress, error) {
		near, err := d.cluster.IngressesTo(ctx, route.Namespace, services)
		if err != nil {
			return nil, err
		}
		far, err := byReach.Cached(ctx, d.cluster, route.Namespace, farReaching)
		return append(near, far...), err
	}
}

func (from source) load(ctx context.Context, want model.Want, route model.Route) (s *snapshot, err error) {
	if route.Namespace == "" {
		return nil, model.Faultf(model.Stop, model.ReasonBadEndpoint,
			"route %s has no namespace, and the location's router is now in a cluster: release the app there, and roll it out with routes[].service", route.Name)
	}
	s = &snapshot{want: want, route: route}
	if s.ingress, err = from.ingress(ctx, route.Name); err != nil {
		return nil, err
	}
	if s.canary, err = from.ingress(ctx, s.canaryName()); err != nil {
		return nil, err
	}
	if s.canary != nil && s.canary.Labels[ownerLabel] != want.App {
		s.canary, s.nameTaken = nil, true
	}
	if s.stable, err = from.service(ctx, route.StableService); err != nil {
		return nil, err
	}
	services := []string{route.StableService}
	for _, backend := range route.Backends {
		v := &version{Backend: backend, ref: incluster.ServiceOf(backend)}
		s.versions = append(s.versions, v)
		// A bad endpoint matters only to a version with traffic, and is refused then.
		if v.ref.Name != "" {
			services = append(services, v.ref.Name)
			if v.service, err = from.service(ctx, v.ref.Name); err != nil {
				return nil, err
			}
		}
	}
	others, err := from.neighbours(ctx, services)
	if err != nil {
		return nil, err
	}
	s.meet(others)
	return s, nil
}

func (s *snapshot) canaryName() string { return s.route.Name + ingressnginx.CanarySuffix }

// active returns the versions that are to get requests.
func (s *snapshot) active() []*version {
	return slices.DeleteFunc(slices.Clone(s.versions), func(v *version) bool { return !v.Active() })
}

// onStable reports whether the stable Service selects the version.
func (s *snapshot) onStable(v *version) bool {
	if s.route.Followed {
		return s.stable != nil && incluster.OnStable(s.route, v.Backend)
	}
	return s.stable != nil && v.service != nil && len(v.service.Spec.Selector) > 0 && maps.Equal(s.stable.Spec.Selector, v.service.Spec.Selector)
}

// onCanary reports whether the canary leads to the version, and nowhere else.
func (s *snapshot) onCanary(v *version) bool {
	if s.canary == nil {
		return false
	}
	found := false
	for _, path := range paths(s.canary) {
		if found = leadsTo(path, v.ref.Name); !found {
			break
		}
	}
	return found
}

// largest returns the version with the largest share among those that pass a test. Several pass if they have a Service in common.
func largest(versions []*version, test func(*version) bool) *version {
	var best *version
	for _, v := range versions {
		if test(v) && (best == nil || v.Share > best.Share) {
			best = v
		}
	}
	return best
}

// generation is the highest that has been written.
func (s *snapshot) generation() (highest int64) {
	if s.stable != nil {
		highest = kube.GenerationOf(s.stable)
	}
	if s.canary != nil {
		highest = max(highest, kube.GenerationOf(s.canary))
	}
	return highest
}
