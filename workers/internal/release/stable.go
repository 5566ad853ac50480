package release

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// moveStable keeps pods behind a stable Service that the router's driver uses only as a marker, since other ports, routes and clients
// may lead there. It is called for a version that has completed, or is about to lose its pods.
func (p *pass) moveStable(ctx context.Context) error {
	for _, route := range p.order.Routes {
		lists := func(i *inventory) bool { return slices.Contains(i.Stable, route.StableService) }
		if route.Namespace != p.order.Namespace || len(route.Backends) == 0 || !slices.ContainsFunc(p.releases(), lists) {
			continue
		}
		serving := slices.MaxFunc(route.Backends, func(a, b model.Backend) int { return cmp.Compare(a.Share, b.Share) })
		// A version on trial gets it only once the one that completed has no traffic, and so may have no pods.
		if at := slices.IndexFunc(route.Backends, func(b model.Backend) bool { return b.Version == p.order.LastCompleted && b.Share > 0 }); at >= 0 {
			serving = route.Backends[at]
		}
		if err := p.pointAt(ctx, route.StableService, serving); err != nil {
			return err
		}
	}
	return nil
}

// pointAt gives a Service the selector of the serving version's own, if it is coming to this release or leaving it.
func (p *pass) pointAt(ctx context.Context, name string, serving model.Backend) error {
	services, arrives := kube.Services.In(p.cluster, p.order.Namespace), serving.Version == p.order.Version
	at, err := model.ServiceAt(serving.Endpoints[0])
	if err != nil || arrives != (p.order.Replicas > 0) {
		return err
	}
	stable, err := services.Get(ctx, name)
	if stable == nil || !isMovable(stable) || ways.Selects(stable, p.own.PodLabels) == arrives {
		return err
	}
	own, err := services.Get(ctx, at.Name)
	if own == nil || len(own.Spec.Selector) == 0 || maps.Equal(own.Spec.Selector, stable.Spec.Selector) {
		return err
	}
	if p.from == kube.Cache { // No write has yet confirmed that the order is not late.
		return errUnsure
	}
	selector := kube.Replacing(stable.Spec.Selector, own.Spec.Selector)
	patch, err := json.Marshal(map[string]map[string]any{"metadata": {"resourceVersion": stable.ResourceVersion}, "spec": {"selector": selector}})
	if err == nil {
		_, err = services.Patch(ctx, name, patch)
	}
	return err
}

func isMovable(service *corev1.Service) bool {
	return len(service.Spec.Selector) > 0 && !ways.Marked(service, ways.PerVersion) && !ways.Marked(service, ways.IncludeCanary)
}

// keepSelector makes a Service that is to be applied select what it selects now.
func keepSelector(whole, live *unstructured.Unstructured) {
	if selector, found, _ := unstructured.NestedStringMap(live.Object, "spec", "selector"); found {
		_ = unstructured.SetNestedStringMap(whole.Object, selector, "spec", "selector") // The API server refuses a spec that is no map.
	}
}
