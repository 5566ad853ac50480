package ways

import (
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestASearchFindsExactlyTheServicesThatMaySelectAPod(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	someLabels := func(odds int) map[string]string {
		set := map[string]string{}
		for _, key := range []string{"app", "app.kubernetes.io/name", "app-x", "tier", appsv1.DefaultDeploymentUniqueLabelKey} {
			if random.IntN(4) < odds {
				set[key] = []string{"a", "ab", ""}[random.IntN(3)]
			}
		}
		return set
	}
	keys, all := map[*corev1.Service][]string{}, map[string]bool{}
	for range 200 {
		service := &corev1.Service{Spec: corev1.ServiceSpec{Selector: someLabels(2)}}
		keys[service] = serviceKeys(service)
		for _, key := range keys[service] {
			all[key] = true
		}
	}
	for range 200 {
		pod := someLabels(3)
		wanted := Search{Pods: []map[string]string{pod}}.keys(func(key string) bool { return all[key] })
		for service, has := range keys {
			found := slices.ContainsFunc(has, func(key string) bool { return slices.Contains(wanted, key) })
			maySelect := len(service.Spec.Selector) > 0 && labels.SelectorFromSet(TeamsSelector(service)).Matches(labels.Set(pod))
			if found != maySelect || Selects(service, pod) && !found {
				t.Fatalf("selector %v for labels %v: found is %v", service.Spec.Selector, pod, found)
			}
		}
	}
}
