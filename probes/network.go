package probes

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/tidegate/tidegate/internal/judge"
	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/metric"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// Network is how a worker reaches the endpoints of one location.
type Network struct {
	// Dialer keeps to what the location allows rollouts.
	Dialer outbound.Dialer
	// Connections is what each measurement waits for before it begins.
	Connections outbound.Account
	// Cluster is set where each endpoint is a Service, which stands for its ready pods.
	Cluster *kube.Cluster
	// Location names the servers that checks may ask, and their secrets.
	Location rollout.Location
	// Counters reads the router's counters for a route, by version. With a bound, slower requests are the bad ones.
	Counters func(ctx context.Context, route string, slowerThan time.Duration) (map[string]model.Counts, error)
	// Histograms reads the router's latencies likewise.
	Histograms func(ctx context.Context, route string) (map[string]model.Histogram, error)

	// counted stands in for a comparison's source, if that has been read already.
	counted metric.Source
	// turn holds the connections of the measurement in progress.
	turn *outbound.Turn
}

// target is one server to measure.
type target struct {
	// endpoint is the order's endpoint that led to it.
	endpoint string
	// name is what errors call it, and address where it listens.
	name, address string
	// pod is set if it is reached through the API server.
	pod *kube.Pod
}

// at returns the target with another port, or unchanged if port is 0.
func (t target) at(port int) target {
	if t.name == t.address {
		t.name = withPort(t.name, port)
	}
	if t.address = withPort(t.address, port); t.pod != nil {
		pod := *t.pod
		pod.Port = cmp.Or(port, pod.Port)
		t.pod = &pod
	}
	return t
}

func (n Network) pods(ctx context.Context, endpoint string) ([]kube.Pod, error) {
	service, err := model.ServiceAt(endpoint)
	if err != nil {
		return nil, err
	}
	pods, err := n.Cluster.ReadyPods(ctx, service)
	// A workload can bring an EndpointSlice with any address, to which the router would then send traffic.
	for _, pod := range pods {
		if address, invalid := netip.ParseAddrPort(pod.Address()); invalid == nil {
			if err := n.Dialer.Permit(ctx, address); err != nil {
				return nil, err
			}
		}
	}
	return pods, err
}

// availability is good once the ready pods of some Services have stayed so for their minReadySeconds.
func (n Network) availability(ctx context.Context, endpoints []string, tolerance traffic.Tolerance) judge.Finding {
	for _, endpoint := range endpoints {
		service, err := model.ServiceAt(endpoint)
		if err == nil {
			err = n.Cluster.Available(ctx, service, tolerance)
		}
		if err != nil {
			return findingOf(err)
		}
	}
	return judge.Finding{Outcome: judge.Good}
}

// targets returns the servers behind some endpoints. A port other than 0 replaces their own.
func (n Network) targets(ctx context.Context, endpoints []string, port int) ([]target, error) {
	var all []target
	for _, endpoint := range endpoints {
		if n.Cluster == nil {
			all = append(all, target{endpoint: endpoint, name: endpoint, address: endpoint}.at(port))
			continue
		}
		pods, err := n.pods(ctx, endpoint)
		if err != nil {
			return nil, err
		}
		for _, pod := range pods[:min(len(pods), maxParallel)] {
			t := target{endpoint: endpoint, name: pod.Address(), address: pod.Address()}
			if pod.Name != "" {
				t.name = "pod " + pod.Name
			}
			if !n.Cluster.Direct() {
				t.pod = &pod
			}
			all = append(all, t.at(port))
		}
	}
	return all, nil
}

// isClusterFault tells a cluster that could not be asked from one that says that a Service has no pods.
func isClusterFault(err error) bool {
	_, classed := errors.AsType[*model.Fault](err)
	return classed
}
