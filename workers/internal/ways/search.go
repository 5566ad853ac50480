package ways

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidegate/tidegate/internal/kube"
)

// The kinds of key in servicesIndex.
const (
	named       = "name "
	owned       = "owner "
	narrowedFor = "narrowed "
	// selecting is followed by the start of a sorted selector, and then by whole if that is all of it.
	selecting = "selector "
	whole     = "."
)

// servicesIndex finds the Services of some pods without looking at others, even where many selectors share a label.
var servicesIndex = kube.NewIndex(kube.Services, serviceKeys)

func serviceKeys(service *corev1.Service) []string {
	keys, start := []string{named + service.Name}, selecting
	if deployment := service.Annotations[kube.Narrowed]; deployment != "" {
		keys = append(keys, narrowedFor+deployment)
	}
	if owner := metav1.GetControllerOf(service); owner != nil {
		keys = append(keys, owned+string(owner.UID))
	}
	if len(service.Spec.Selector) == 0 {
		return keys
	}
	for _, pair := range sortedPairs(TeamsSelector(service)) {
		start += pair
		keys = append(keys, start)
	}
	return append(keys, start+whole)
}

func sortedPairs(set map[string]string) (pairs []string) {
	for key, value := range set {
		pairs = append(pairs, key+"="+value+",")
	}
	slices.Sort(pairs)
	return pairs
}

// selectorKeys returns the keys of all selectors that add some of the pairs to a start. It tries only the starts that some Service has.
func selectorKeys(start string, pairs []string, has func(key string) bool) (keys []string) {
	for i, pair := range pairs {
		if longer := start + pair; has(longer) {
			keys = append(append(keys, longer+whole), selectorKeys(longer, pairs[i+1:], has)...)
		}
	}
	return keys
}

// Search picks the Services that meet any of its conditions.
type Search struct {
	Names  []string
	Owners []types.UID
	// NarrowedFor names a Deployment.
	NarrowedFor string
	// Pods are the labels of some. It picks the Services that select them, or would but for the keys that Tidegate adds.
	Pods []map[string]string
}

// Cached returns them as the informer last saw them. With no informer to say which keys there are, it lists all Services.
func (s Search) Cached(ctx context.Context, cluster *kube.Cluster, namespace string) ([]*corev1.Service, error) {
	if services := kube.Services.In(cluster, namespace); !services.Watched() {
		return services.List(ctx, "")
	}
	keys := s.keys(func(key string) bool { return servicesIndex.Has(cluster, namespace, key) })
	slices.Sort(keys)
	return servicesIndex.Cached(ctx, cluster, namespace, slices.Compact(keys)...)
}

func (s Search) keys(has func(key string) bool) []string {
	keys := []string{narrowedFor + s.NarrowedFor, selecting + whole}
	for _, name := range s.Names {
		keys = append(keys, named+name)
	}
	for _, owner := range s.Owners {
		keys = append(keys, owned+string(owner))
	}
	for _, pod := range s.Pods {
		keys = append(keys, selectorKeys(selecting, sortedPairs(pod), has)...)
	}
	return keys
}

// TeamsSelector returns a Service's selector without the keys that Tidegate adds.
func TeamsSelector(service *corev1.Service) map[string]string {
	selector := labels.Merge(service.Spec.Selector, nil)
	delete(selector, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(selector, kube.PodLabel+service.Name)
	return selector
}
