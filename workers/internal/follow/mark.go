package follow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router/incluster"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// mark stands for all in a cluster that an order's writes depend on, apart from how many pods there are.
func mark(deployment *controller, sets []*controller, services []*corev1.Service) string {
	if deployment == nil {
		return "none"
	}
	parts := []string{fmt.Sprint(deployment.UID, deployment.Generation)}
	selector := deployment.selector()
	for _, set := range sets {
		if owner := metav1.GetControllerOf(set); set.active() && set.DeletionTimestamp == nil && selector.Matches(labels.Set(set.Labels)) && owner != nil &&
			(owner.UID == deployment.UID || owner.Kind == revisions.Name && set.Name == model.Suffixed(deployment.Name, set.hash())) {
			parts = append(parts, set.Name)
		}
	}
	for _, service := range services {
		if bearsOn(service, deployment) {
			parts = append(parts, fmt.Sprint(service.Name, service.Spec.Selector, service.Annotations[ways.IncludeCanary], string(encode(service.Spec.Ports))))
		}
	}
	slices.Sort(parts)
	return model.ShortHash(encode(parts))
}

func bearsOn(service *corev1.Service, deployment *controller) bool {
	return selects(service, deployment.Spec.Template) || service.Annotations[narrowedKey] == deployment.Name
}

// concerned returns the names of a Deployment, which may be nil, and of its Services.
func concerned(name string, deployment *controller, services []*corev1.Service) []string {
	names := []string{name}
	for _, service := range services {
		if deployment != nil && bearsOn(service, deployment) {
			names = append(names, service.Name)
		}
	}
	return names
}

// Edited returns a drift for each want whose Deployment is not as a worker last left it. It lists, once, each namespace that is not watched yet.
// One that it cannot read counts too, so that the look which follows runs into the cause, and shows it.
func Edited(ctx context.Context, cluster *kube.Cluster, wants []model.Want) (drifts []model.Drift) {
	allDeployments, allSets, allServices := incluster.List(ctx, cluster, deployments), incluster.List(ctx, cluster, replicaSets), incluster.List(ctx, cluster, kube.Services)
	read := func(namespace, name string) (*controller, []*controller, []*corev1.Service, error) {
		if !watched(cluster, namespace) {
			found, errDeployments := allDeployments(namespace)
			sets, errSets := allSets(namespace)
			services, errServices := allServices(namespace)
			return found[name], slices.Collect(maps.Values(sets)), slices.Collect(maps.Values(services)), errors.Join(errDeployments, errSets, errServices)
		}
		deployment, err := deployments.In(cluster, namespace).Cached(ctx, name)
		if err != nil || deployment == nil {
			return nil, nil, nil, err
		}
		sets, errSets := replicaSets.In(cluster, namespace).CachedList(ctx, deployment.selector())
		services, errServices := ways.Search{NarrowedFor: name, Pods: []map[string]string{deployment.Spec.Template.Metadata.Labels}}.Cached(ctx, cluster, namespace)
		return deployment, sets, services, errors.Join(errSets, errServices)
	}
	for _, want := range wants {
		if want.Follow == nil {
			continue
		}
		deployment, sets, services, err := read(want.Follow.Namespace, want.Follow.Name)
		cluster.Concern(want.App, want.Follow.Namespace, concerned(want.Follow.Name, deployment, services)...)
		if err != nil {
			drifts = append(drifts, model.Drift{App: want.App, Edited: true})
		} else if found := mark(deployment, sets, services); found != want.Follow.Mark {
			drifts = append(drifts, model.Drift{App: want.App, Edited: true, Mark: found})
		}
	}
	return drifts
}
