package probes

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/judge"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// jsonWeight is how many connections an answer counts as if it must be held whole.
	jsonWeight = 4
	// glance is enough to read a Service's pods from an informer that is running.
	glance = 20 * time.Millisecond
)

// need returns the most connections that a check's next measurement can have open.
func (m *monitor) need(ctx context.Context, order model.CheckOrder) int {
	switch check := order.Check; {
	case order.Proof != nil:
		return judge.ProofBatch
	case order.Compare != nil:
		return kinds.Instances(m.network.Location)
	case check.HTTP == nil && check.GRPC == nil && check.TCP == nil:
		return 1
	}
	endpoints := endpointsOf(order)
	servers := len(endpoints)
	if m.network.Cluster != nil {
		ctx, cancel := context.WithTimeout(ctx, glance)
		defer cancel()
		pods, _ := m.network.targets(ctx, endpoints, 0) // The measurement looks again, and asks for more if it must.
		servers = max(servers, len(pods))
	}
	return m.network.needFor(servers, order.Check, m.order)
}

// needFor includes the controls, which prove nothing unless they can start at once.
func (n Network) needFor(servers int, check rollout.Check, job model.ProbeOrder) int {
	servers = min(servers, maxParallel)
	controls := len(job.Witnesses)
	if n.Cluster != nil {
		controls *= maxWitnessPods
	}
	if check.TCP == nil { // Each is both knocked at and asked.
		controls *= 2
	}
	if check.HTTP != nil && len(check.HTTP.JSON) > 0 {
		servers *= jsonWeight
	}
	return servers + max(1, controls)
}
