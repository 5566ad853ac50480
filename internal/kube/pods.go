package kube

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/tidegate/tidegate/internal/model"
)

// Pod is a ready endpoint of a Service.
type Pod struct {
	Namespace string
	// Name is empty if the endpoint is no pod, as in an EndpointSlice that a person wrote.
	Name string
	IP   string
	Port int
}

// Address is where the pod listens.
func (p Pod) Address() string { return net.JoinHostPort(p.IP, strconv.Itoa(p.Port)) }

// NotReady is the error of a Service that cannot take traffic, though the cluster answers.
type NotReady struct{ why string }

func (e *NotReady) Error() string { return e.why }

var wholeServices = Whole(Services)

// ReadyPods returns the pods that a Service's port leads to, in a steady order, as the informers last saw them.
// If there are none, the error is a *NotReady.
func (c *Cluster) ReadyPods(ctx context.Context, ref model.Service) ([]Pod, error) {
	service, err := wholeServices.named(ctx, c, ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	if service == nil {
		return nil, &NotReady{fmt.Sprintf("there is no Service %s/%s", ref.Namespace, ref.Name)}
	}
	port := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == ref.Port })
	if port < 0 {
		return nil, &NotReady{fmt.Sprintf("Service %s/%s has no port %d", ref.Namespace, ref.Name, ref.Port)}
	}
	found, err := c.SlicesOf(ctx, ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	var pods []Pod
	for _, slice := range found {
		pods = append(pods, readyIn(slice, service.Spec.Ports[port].Name)...)
	}
	if len(pods) == 0 {
		return nil, &NotReady{fmt.Sprintf("Service %s/%s has no ready pods", ref.Namespace, ref.Name)}
	}
	// A pod is listed once for each address family, and may be in two slices while it moves.
	key := func(p Pod) string { return cmp.Or(p.Name, p.IP) }
	slices.SortFunc(pods, func(a, b Pod) int { return cmp.Or(cmp.Compare(key(a), key(b)), cmp.Compare(a.IP, b.IP)) })
	return slices.CompactFunc(pods, func(a, b Pod) bool { return key(a) == key(b) }), nil
}

func readyIn(slice *discoveryv1.EndpointSlice, portName string) []Pod {
	port := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
		return p.Port != nil && (p.Name == nil && portName == "" || p.Name != nil && *p.Name == portName)
	})
	if port < 0 {
		return nil
	}
	var pods []Pod
	for _, endpoint := range slice.Endpoints {
		if ready := endpoint.Conditions.Ready; ready != nil && !*ready || len(endpoint.Addresses) == 0 {
			continue
		}
		pod := Pod{Namespace: slice.Namespace, IP: endpoint.Addresses[0], Port: int(*slice.Ports[port].Port)}
		if target := endpoint.TargetRef; target != nil && target.Kind == "Pod" {
			pod.Name = target.Name
		}
		pods = append(pods, pod)
	}
	return pods
}
