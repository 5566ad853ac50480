package kube

import (
	"context"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
)

// byBackend indexes Ingresses by the Services that they lead to, so that a step does not read all of a namespace's.
const byBackend = "backend:"

// IngressesTo is Cached for the Ingresses that lead to any of some Services. One that leads to several may be repeated.
func (c *Cluster) IngressesTo(ctx context.Context, namespace string, services []string) ([]*networkingv1.Ingress, error) {
	ingresses := Ingresses.In(c, namespace)
	from := ingresses.informer()
	if !from.usable() {
		all, err := ingresses.List(ctx, "")
		return slices.DeleteFunc(all, func(ingress *networkingv1.Ingress) bool {
			return !slices.ContainsFunc(BackendsOf(ingress), func(b networkingv1.IngressServiceBackend) bool { return slices.Contains(services, b.Name) })
		}), err
	}
	var all []*networkingv1.Ingress
	for _, service := range services {
		found, err := decodeAll[networkingv1.Ingress](from.among(byBackend + service))
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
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

func backendKeys(object *stored) (keys []string) {
	ingress, _ := wholeIngress.of(object) // Whoever reads the Ingress gets the same error.
	for _, backend := range BackendsOf(ingress) {
		keys = append(keys, byBackend+backend.Name)
	}
	return keys
}

var wholeIngress = Whole(Ingresses)
