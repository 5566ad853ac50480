package probes

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/judge"
)

// witnessPatience bounds the wait for a pod to answer through the API server.
const witnessPatience = 2 * time.Second

// Unreachable looks at all endpoints in parallel, and returns one error for each that
// does not accept a connection, or is a Service with no ready pod, in their order.
func Unreachable(ctx context.Context, network Network, endpoints []string) []error {
	errs := each(endpoints, func(endpoint string) error { return network.ready(ctx, endpoint) })
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) == 0 {
		return nil
	}
	return errs
}

func (n Network) ready(ctx context.Context, endpoint string) error {
	if n.Cluster != nil {
		_, err := n.pods(ctx, endpoint)
		return err
	}
	if err := n.Dialer.Knock(ctx, endpoint); err != nil {
		return &connectError{endpoint, err}
	}
	return nil
}

// connect makes the least contact with a server that shows it to be in reach.
func (n Network) connect(ctx context.Context, to target) error {
	if to.pod == nil {
		if err := n.Dialer.Visit(ctx, to.address); err != nil {
			return &connectError{to.name, err}
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, witnessPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+to.address+"/", nil)
	if err != nil {
		return err
	}
	response, err := n.Cluster.ViaAPIServer(*to.pod).RoundTrip(request)
	if err != nil {
		return &connectError{to.name, err}
	}
	return response.Body.Close()
}

type tcpProbe struct {
	network Network
	timeout time.Duration
}

func (p tcpProbe) measure(ctx context.Context, to target) judge.Finding {
	if to.pod != nil {
		return judge.Finding{Outcome: judge.Unmeasurable, Text: "a tcp check cannot go through the API server: set direct: true under the Location's kubernetes"}
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	return findingOf(p.network.connect(ctx, to))
}

// serviceProbe is the built-in check in a cluster, which asks the cluster and connects to no pod.
type serviceProbe struct{ network Network }

func (p serviceProbe) measure(ctx context.Context, to target) judge.Finding {
	return findingOf(p.network.ready(ctx, to.endpoint))
}
