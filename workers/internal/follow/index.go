package follow

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	if deployment := service.Annotations[narrowedKey]; deployment != "" {
		keys = append(keys, narrowedFor+deployment)
	}
	if owner := metav1.GetControllerOf(service); owner != nil {
		keys = append(keys, owned+string(owner.UID))
	}
	for _, pair := range sortedPairs(teamsSelector(service)) {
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

// cachedServices returns those that are narrowed for a Deployment, select any of some templates, or have other keys.
func cachedServices(ctx context.Context, cluster *kube.Cluster, deployment *controller, templates []template, keys ...string) ([]*corev1.Service, error) {
	has := func(key string) bool { return servicesIndex.Has(cluster, deployment.Namespace, key) }
	keys = append(keys, narrowedFor+deployment.Name)
	for _, t := range templates {
		keys = append(keys, selectorKeys(selecting, sortedPairs(t.Metadata.Labels), has)...)
	}
	slices.Sort(keys)
	return servicesIndex.Cached(ctx, cluster, deployment.Namespace, slices.Compact(keys)...)
}
