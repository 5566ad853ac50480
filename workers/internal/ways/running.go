package ways

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
)

// CheckWant vets each version that something other than Tidegate has started, until it has had traffic. It holds up no way back.
func CheckWant(ctx context.Context, cluster *kube.Cluster, kind *router.Kind, want model.Want) error {
	vetted := map[[2]string]bool{}
	for _, route := range want.Routes {
		for _, backend := range route.Backends {
			key := [2]string{route.Namespace, backend.Version}
			// A first version has nothing to share requests with, and takes the place of nothing.
			if want.Returning() || len(route.Backends) == 1 || backend.Admission == nil || !backend.Admission.Unvetted || vetted[key] {
				continue
			}
			vetted[key] = true
			if err := checkRunning(ctx, cluster, route.Namespace, Arrival{Version: backend.Version, Router: kind, Routes: want.Routes}); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkRunning goes by EndpointSlices, which a router's Role may read, and which list pods of any controller.
func checkRunning(ctx context.Context, cluster *kube.Cluster, namespace string, a Arrival) (err error) {
	if a.Ways, err = Read(ctx, cluster, namespace, kube.Live, Search{}); err != nil {
		return err
	}
	found, err := ifAny(kube.EndpointSlices.In(cluster, namespace).List(ctx, ""))
	if err != nil {
		return err
	}
	pods := podsByService(found)
	var fresh, old []string
	var freshLabels, oldLabels []map[string]string
	for _, service := range a.Services {
		switch {
		case a.IsOldEndpoint(service.Name):
			old, oldLabels = append(old, pods[service.Name]...), append(oldLabels, service.Spec.Selector)
		case a.IsEndpoint(service.Name):
			fresh, freshLabels = append(fresh, pods[service.Name]...), append(freshLabels, service.Spec.Selector)
		}
	}
	isFresh := func(pod string) bool { return slices.Contains(fresh, pod) }
	isOld := func(pod string) bool { return slices.Contains(old, pod) && !isFresh(pod) }
	// Versions that have the same Service, or the same pods under two names, are one as far as requests go.
	if len(freshLabels) == 0 || len(fresh) > 0 && slices.Equal(router.Distinct(fresh), router.Distinct(old)) {
		return nil
	}
	// A version's pods have at least the labels that its Service selects, which tells even before they run.
	a.New = func(s *corev1.Service) bool {
		return Selects(s, freshLabels...) || slices.ContainsFunc(pods[s.Name], isFresh)
	}
	a.Old = func(s *corev1.Service) bool {
		return Selects(s, oldLabels...) || slices.ContainsFunc(pods[s.Name], isOld)
	}
	a.Other = a.Old
	a.Moved = func(s *corev1.Service) bool { return a.Router.RewritesStable && a.IsStable(s.Name) }
	// Whoever removes the old pods may remove their Services with them.
	a.Doomed, a.Goes = func(*corev1.Service) bool { return false }, func(Path) bool { return false }
	return a.Check()
}

func podsByService(found []*discoveryv1.EndpointSlice) map[string][]string {
	pods := map[string][]string{}
	for _, slice := range found {
		service := slice.Labels[discoveryv1.LabelServiceName]
		for _, endpoint := range slice.Endpoints {
			if ending := endpoint.Conditions.Terminating; endpoint.TargetRef != nil && (ending == nil || !*ending) {
				pods[service] = append(pods[service], endpoint.TargetRef.Name)
			}
		}
	}
	return pods
}
