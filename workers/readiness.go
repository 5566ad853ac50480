package workers

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/readiness"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/probes"
	"github.com/tidegate/tidegate/workers/internal/headcount"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// quickLook is how long endpoints get to answer before the router is asked which of them matter.
const quickLook = 50 * time.Millisecond

func (c *routeCalls) CheckReadiness(want model.Want) (readiness.Verdict, []model.RouteState, error) {
	ctx, location := c.ctx, c.job.Location
	network, err := c.network(location, c.connections)
	if err != nil {
		return readiness.Verdict{}, nil, err
	}
	if network.Cluster != nil {
		if err := ways.CheckWant(ctx, network.Cluster, kinds.Of(location), want); err != nil {
			return readiness.Verdict{}, nil, err
		}
	}
	looking, stopLooking := context.WithCancel(ctx)
	defer stopLooking()
	candidates := readiness.Candidates(&want)
	headcounts, err := c.beginCounts(looking, network, want, candidates)
	if err != nil {
		return readiness.Verdict{}, nil, err
	}
	counts := make([]readiness.Count, len(candidates))
	judge := func(ctx context.Context, states []model.RouteState) readiness.Verdict {
		for i, candidate := range candidates {
			counts[i] = headcounts[i].Until(ctx, func(count readiness.Count) bool { return candidate.Admitted(count, candidate.Has(states)) })
		}
		return readiness.Judge(candidates, counts, states)
	}
	quick, cancel := context.WithTimeout(ctx, quickLook)
	defer cancel()
	if verdict := judge(quick, nil); verdict.Fault == nil {
		return verdict, nil, nil
	}
	// The router, not the record, says what a rise is: an earlier write may have landed unconfirmed.
	states, err := c.dated(c.clients.Routers(location).Read(ctx, location, want))
	if err != nil {
		return readiness.Verdict{}, nil, err
	}
	return judge(ctx, states), states, nil
}

// beginCounts waits for the connections of the counts and of the router together, so that nothing waits between a verdict and its write.
func (c *routeCalls) beginCounts(ctx context.Context, network probes.Network, want model.Want, candidates []readiness.Candidate) ([]*headcount.Headcount, error) {
	orders := make([]model.CountOrder, len(candidates))
	for i, candidate := range candidates {
		orders[i] = model.CountOrder{Endpoints: candidate.Endpoints, Questions: candidate.Questions()}
	}
	toRouter := len(want.Routes) * kinds.Instances(c.job.Location)
	c.turn.Release()
	turn, err := network.Connections.Take(c.patience, toRouter+headcount.Need(orders))
	if err != nil {
		return nil, errInterrupted
	}
	c.turn, c.patience = turn, c.ctx
	return headcount.Begin(ctx, c.crew, network, turn.Split(min(toRouter, max(1, turn.Size()/2, turn.Size()-headcount.Need(orders)))), orders), nil
}

// countWayBack counts the endpoints of the version that an abort would go back to, for as long as it takes to tell whether they are few.
func countWayBack(ctx context.Context, network probes.Network, routes []model.CountOrder) map[string]model.Headcount {
	if len(routes) == 0 {
		return nil
	}
	ctx, stopLooking := context.WithCancel(ctx)
	defer stopLooking()
	headcounts, err := headcount.Await(ctx, network, routes)
	if err != nil {
		return nil
	}
	counted := map[string]model.Headcount{}
	for i, route := range routes {
		count := headcounts[i].Until(ctx, readiness.Count.Sound)
		// Once ctx has ended, an endpoint may seem down only because its look was cut short.
		if found, known := count.WayBack(); known && (ctx.Err() == nil || count.Sound()) {
			counted[route.Route] = found
		}
	}
	return counted
}
