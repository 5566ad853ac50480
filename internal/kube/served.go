package kube

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Served is what a cluster's API offers. It is shared, so nobody may change it.
type Served struct {
	Version string
	Kinds   map[schema.GroupVersionKind]metav1.APIResource
	// Partly means that some extension of the API did not answer.
	Partly bool
}

// Discover asks the API server what it offers.
func (c *Cluster) Discover() (*Served, error) {
	bounded := *c.HTTP
	bounded.Timeout = Timeout
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.Config, &bounded)
	if err != nil {
		return nil, err
	}
	version, err := client.ServerVersion()
	if err != nil {
		return nil, c.Fault("asking for the cluster's version", err)
	}
	_, lists, err := client.ServerGroupsAndResources()
	api := &Served{version.GitVersion, map[schema.GroupVersionKind]metav1.APIResource{}, discovery.IsGroupDiscoveryFailedError(err)}
	if err != nil && !api.Partly {
		return nil, c.Fault("asking what the cluster serves", err)
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				api.Kinds[schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)] = resource
			}
		}
	}
	c.served.Store(api)
	return api, nil
}

// Discovered is Discover's last answer, if there has been one and it was whole. It may be of any age.
func (c *Cluster) Discovered() (*Served, error) {
	if api := c.served.Load(); api != nil && !api.Partly {
		return api, nil
	}
	return c.Discover()
}
