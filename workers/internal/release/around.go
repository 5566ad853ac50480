package release

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// surroundings are what a namespace holds when a release arrives.
type surroundings struct {
	ways.Ways
	running []*appsv1.Deployment
	pods    []*corev1.Pod
}

// lookAround takes all of the namespace from the API server. From the informers it takes only what
// may bear on the release, so that an installation costs no more in a namespace with a thousand apps.
func (p *pass) lookAround(ctx context.Context, c contents, objects []object) (around surroundings, err error) {
	search := p.search(c)
	if around.Ways, err = ways.Read(ctx, p.cluster, p.order.Namespace, p.from, search); err != nil {
		return around, err
	}
	if p.from == kube.Live {
		if around.running, err = deployments.In(p.cluster, p.order.Namespace).List(ctx, ""); err == nil {
			around.pods, err = kube.Pods.In(p.cluster, p.order.Namespace).List(ctx, "")
		}
		return around, err
	}
	selectors, err := selectorsOf(c, objects, around.Services)
	for i := 0; i < len(selectors) && err == nil; i++ {
		err = p.addPicked(ctx, &around, selectors[i])
	}
	if err != nil {
		return around, err
	}
	// Some of those pods may be an old version's that Tidegate did not install, and other Services may lead to them.
	search.Pods = append(search.Pods, around.otherPods(c)...)
	around.Services, err = search.Cached(ctx, p.cluster, p.order.Namespace)
	return around, err
}

// search picks the Services that the release or its routes name, and those that select any installed version's pods.
func (p *pass) search(c contents) ways.Search {
	search := ways.Search{Pods: []map[string]string{c.PodLabels}}
	for _, other := range p.others {
		search.Pods = append(search.Pods, other.PodLabels)
	}
	for _, r := range c.Objects {
		if r.isService() {
			search.Names = append(search.Names, r.Name)
		}
	}
	for _, route := range p.routes() {
		search.Names = append(search.Names, route.StableService)
		for _, backend := range route.Backends {
			for _, endpoint := range backend.Endpoints {
				service, _ := model.ServiceAt(endpoint) // One that is no Service names none.
				search.Names = append(search.Names, service.Name)
			}
		}
	}
	return search
}

// routes returns the app's, and then the arriving version's.
func (p *pass) routes() []model.Route {
	routes := slices.Clone(p.order.Routes)
	for _, route := range p.order.Source.Routes {
		routes = append(routes, model.Route{Name: route.Name, Anchor: route.Anchor, Backends: []model.Backend{{Version: p.order.Version, Endpoints: route.Endpoints}}})
	}
	return routes
}

// selectorsOf returns those of a release, and of some Services that are there already.
func selectorsOf(c contents, objects []object, services []*corev1.Service) (selectors []labels.Selector, _ error) {
	services = slices.Clone(services)
	for _, o := range objects {
		if o.isService() {
			service, err := decode[corev1.Service](o)
			if err != nil {
				return nil, err
			}
			services = append(services, &service)
		}
	}
	for _, service := range services {
		if len(service.Spec.Selector) > 0 {
			selectors = append(selectors, labels.SelectorFromValidatedSet(service.Spec.Selector))
		}
	}
	return append(selectors, c.parsedSelectors()...), nil
}

func (p *pass) addPicked(ctx context.Context, to *surroundings, selector labels.Selector) error {
	running, err := p.cluster.DeploymentsOf(ctx, p.order.Namespace, selector)
	if err != nil {
		return err
	}
	for _, deployment := range running {
		if selector.Matches(labels.Set(deployment.Spec.Template.Labels)) {
			to.running = append(to.running, deployment)
		}
	}
	pods, err := kube.Pods.In(p.cluster, p.order.Namespace).CachedList(ctx, selector)
	to.pods = append(to.pods, pods...)
	return err
}

// otherPods returns the labels of the pods, whatever runs them, and of those that Deployments may start. The release's own are left out.
func (s surroundings) otherPods(c contents) (all []map[string]string) {
	var own *appsv1.Deployment
	for _, deployment := range s.running {
		if deployment.Name == c.Deployment {
			own = deployment
		} else if deployment.DeletionTimestamp == nil {
			all = append(all, deployment.Spec.Template.Labels)
		}
	}
	for _, pod := range s.pods {
		if pod.DeletionTimestamp == nil && kube.PodReady(pod) && (own == nil || !isOf(pod, own)) {
			all = append(all, pod.Labels)
		}
	}
	return all
}
