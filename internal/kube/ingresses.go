package kube

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"
)

// byBackend indexes Ingresses by the Services that they lead to, so that a step does not read all of a namespace's.
var byBackend = NewIndex(Ingresses, func(ingress *networkingv1.Ingress) (services []string) {
	for _, backend := range BackendsOf(ingress) {
		services = append(services, backend.Name)
	}
	return services
})

// IngressesTo is Cached for the Ingresses that lead to any of some Services.
func (c *Cluster) IngressesTo(ctx context.Context, namespace string, services []string) ([]*networkingv1.Ingress, error) {
	return byBackend.Cached(ctx, c, namespace, services...)
}

// BackendsOf returns the Services' ports that an Ingress leads to, by a path or by default.
func BackendsOf(ingress *networkingv1.Ingress) (backends []networkingv1.IngressServiceBackend) {
	add := func(backend *networkingv1.IngressBackend) {
		if backend != nil && backend.Service != nil {
			backends = append(backends, *backend.Service)
		}
	}
	add(ingress.Spec.DefaultBackend)
	for _, rule := range ingress.Spec.Rules {
		if rule.HTTP != nil {
			for _, path := range rule.HTTP.Paths {
				add(&path.Backend)
			}
		}
	}
	return backends
}
