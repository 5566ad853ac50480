package kube

import (
	"cmp"
	"context"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
)

var wholeSlices = Whole(EndpointSlices)

// SlicesOf returns a Service's EndpointSlices, as the informer last saw them. They are shared, so nobody may change one.
func (c *Cluster) SlicesOf(ctx context.Context, namespace, service string) ([]*discoveryv1.EndpointSlice, error) {
	return wholeSlices.ofAll(EndpointSlices.In(c, namespace).find(ctx, labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: service})))
}

// WatchEndpoints makes a change of some Services' endpoints count as an edit. They take the place of those last given for the route.
func (c *Cluster) WatchEndpoints(namespace, route string, services []string) {
	if i := EndpointSlices.In(c, namespace).informer(); len(services) == 0 {
		i.watched.Delete(route)
	} else {
		i.watched.Store(route, services)
	}
}

// steersBy reports whether a change is one of an EndpointSlice that steers.
// The first listing counts too, since a pod may have gone between a survey and that.
func (i *informer) steersBy(before, after *stored) bool {
	service := cmp.Or(after, before).Labels[discoveryv1.LabelServiceName]
	for _, services := range i.watched.Range {
		if slices.Contains(services.([]string), service) {
			return true
		}
	}
	return false
}
