package kube

import (
	"context"

	"github.com/tidegate/tidegate/internal/model"
)

// PodCount returns how many pods a Service selects, ready or not, leaving out those that are being deleted.
func (c *Cluster) PodCount(ctx context.Context, ref model.Service) (int, error) {
	found, err := c.SlicesOf(ctx, ref.Namespace, ref.Name)
	pods := map[string]bool{}
	for _, slice := range found {
		for _, endpoint := range slice.Endpoints {
			switch leaving := endpoint.Conditions.Terminating; {
			case leaving != nil && *leaving:
			case endpoint.TargetRef != nil:
				pods[endpoint.TargetRef.Name] = true
			case len(endpoint.Addresses) > 0:
				pods[endpoint.Addresses[0]] = true
			}
		}
	}
	return len(pods), err
}
