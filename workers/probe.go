package workers

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/probes"
	"github.com/tidegate/tidegate/rollout"
)

func (w *worker) network(location rollout.Location, connections outbound.Account) (network probes.Network, err error) {
	network = probes.Network{Dialer: w.dialer.Within(allow.Reach(location)), Location: location, Connections: connections}
	if kinds.Of(location).InCluster {
		network.Cluster, err = w.clients.Clusters.Open(location)
	}
	return network, err
}

func (w *worker) probe(ctx context.Context, a model.Assignment, clock jobClock, connections outbound.Account) (result model.Result, err error) {
	network, err := w.network(a.Location, connections)
	if err != nil {
		return result, err
	}
	network.Counters = func(ctx context.Context, route string, slowerThan time.Duration) (map[string]model.Counts, error) {
		return w.clients.Routers(a.Location).Counters(ctx, a.Location, a.Want, route, slowerThan)
	}
	network.Histograms = func(ctx context.Context, route string) (map[string]model.Histogram, error) {
		return w.clients.Routers(a.Location).Histograms(ctx, a.Location, a.Want, route)
	}
	wayBack := make(chan map[string]model.Headcount, 1)
	go func() { wayBack <- countWayBack(ctx, network, a.Job.Probe.WayBack) }()
	result.Checks = probes.Watch(ctx, network, a.Job.Probe.After(a.ClaimedAt.Sub(a.Job.Ticket.IssuedAt())))
	result.ChecksAt = clock.latest().Truncate(time.Millisecond)
	result.WayBack, result.Impostor = <-wayBack, findImpostor(ctx, network, a.Job.Probe.Identify)
	if len(a.Job.Probe.Identify) > 0 { // A look that was cut short has not shown that the host runs the version.
		return result, ctx.Err()
	}
	return result, nil
}
