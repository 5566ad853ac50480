package probes

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/judge"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/parallel"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

// maxParallel is as many endpoints as a route may have, so that none waits for another's timeout.
const maxParallel = 256

// prober takes one check's measurement of one server.
type prober interface {
	measure(ctx context.Context, to target) judge.Finding
}

// measurement is one pass of a check over its endpoints, with its controls.
type measurement struct {
	network Network
	job     model.ProbeOrder
	order   model.CheckOrder
	rules   judge.Rules
	probe   prober
	// port replaces the endpoints' own, unless it is 0.
	port    int
	targets []target
	clock   *stopwatch
	turn    *outbound.Turn

	mu sync.Mutex
	m  judge.Measurement
}

// checkEndpoints measures a check of endpoints that has its defaults, and returns the evidence after it.
func checkEndpoints(ctx context.Context, network Network, job model.ProbeOrder, order model.CheckOrder) model.Evidence {
	s := &measurement{network: network, job: job, order: order, turn: cmp.Or(network.turn, &outbound.Turn{})}
	s.rules = judge.Rules{Failures: *order.Check.Failures, Starting: job.Starting, Tolerance: job.Tolerance}
	var err error
	if s.probe, s.port, err = proberFor(network, order.Check); err != nil {
		s.m.Findings = []judge.Finding{{Outcome: judge.Unmeasurable, Text: err.Error()}}
	} else {
		s.run(ctx)
	}
	s.m.At = time.Now()
	after := s.rules.Next(order.Evidence, s.m)
	// A pass is what lets a starting version have traffic. A rollback does not wait for pods to prove themselves.
	if after.Verdict == rollout.VerdictPass && job.Starting && !job.Urgent && network.Cluster != nil {
		if finding := network.availability(ctx, order.Endpoints, job.Tolerance); finding.Outcome != judge.Good {
			return s.rules.Next(after, judge.Measurement{Findings: []judge.Finding{finding}, At: s.m.At})
		}
	}
	return after
}

func (s *measurement) run(ctx context.Context) {
	defer func() { s.turn.Release() }()
	if closer, ok := s.probe.(io.Closer); ok {
		defer closer.Close()
	}
	if err := s.findTargetsInTurn(ctx); err != nil {
		s.m.Findings = []judge.Finding{findingOf(err)}
	}
	s.clock = startStopwatch(shortestLimit(s.order.Check))
	defer s.clock.stop()
	controls := s.prepareControls(ctx)
	defer controls.stop()
	s.measure(ctx)
	controls.await()
}

// findTargetsInTurn waits for more connections if a Service has grown. It then looks again, since pods may have gone meanwhile.
func (s *measurement) findTargetsInTurn(ctx context.Context) error {
	for {
		err := s.findTargets(ctx)
		need := s.network.Connections.Most(s.need(len(s.targets)))
		if err != nil || need <= s.turn.Size() {
			return err
		}
		s.turn.Release()
		s.targets, s.m = nil, judge.Measurement{}
		larger, err := s.network.Connections.Take(ctx, need)
		if err != nil {
			return err
		}
		s.turn = larger
	}
}

func (s *measurement) need(servers int) int { return s.network.needFor(servers, s.order.Check, s.job) }

// endpointsOf returns those to measure. Routes may share an endpoint, which must count once in each.
func endpointsOf(order model.CheckOrder) []string {
	if len(order.Routes) == 0 {
		return order.Endpoints
	}
	return slices.Compact(slices.Sorted(slices.Values(order.Endpoints)))
}

func (s *measurement) findTargets(ctx context.Context) (err error) {
	endpoints := endpointsOf(s.order)
	if _, whole := s.probe.(serviceProbe); whole {
		for _, endpoint := range endpoints {
			s.targets = append(s.targets, target{endpoint: endpoint, name: endpoint})
		}
	} else if s.targets, err = s.network.targets(ctx, endpoints, s.port); err != nil {
		return err
	}
	s.m.Routes = byRoute(s.targets, s.order.Routes)
	for _, to := range s.targets {
		s.m.Findings = append(s.m.Findings, judge.Finding{Outcome: judge.Empty, Text: to.name + ": not waited for"})
	}
	return nil
}

// measure looks once at each target. If the job is urgent, it waits for no more once enough are good.
func (s *measurement) measure(ctx context.Context) {
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	left := len(s.targets)
	parallel.For(len(s.targets), maxParallel, func(i int) {
		finding := s.clock.time(ctx, s.probe, s.targets[i])
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() != nil {
			return
		}
		// One host that hangs must not hold the connections of those that have answered. A handshake may outlive its timeout.
		if !finding.TimedOut {
			left--
			s.turn.Keep(s.need(left))
		}
		if s.m.Findings[i] = finding; s.job.Urgent && s.rules.Passes(s.m) {
			enough()
		}
	})
}

// shortestLimit is how long an endpoint may take before the check counts it as slow or timed out.
func shortestLimit(check rollout.Check) time.Duration {
	if check.HTTP != nil && check.HTTP.MaxLatency > 0 {
		return time.Duration(min(check.HTTP.MaxLatency, *check.Timeout))
	}
	return time.Duration(*check.Timeout)
}

// proberFor also returns the port that replaces the endpoints' own, or 0.
func proberFor(network Network, check rollout.Check) (probe prober, port int, err error) {
	timeout := time.Duration(*check.Timeout)
	switch {
	case check.HTTP != nil:
		probe, err = newHTTPProbe(network, *check.HTTP, timeout)
		return probe, check.HTTP.Port, err
	case check.Name == plan.Reachable && network.Cluster != nil:
		return serviceProbe{network}, 0, nil
	case check.GRPC != nil:
		probe, err = newGRPCProbe(network, *check.GRPC, timeout)
		return probe, check.GRPC.Port, err
	case check.TCP != nil:
		return tcpProbe{network, timeout}, check.TCP.Port, nil
	}
	return nil, 0, errors.New("the worker does not know this kind of check: upgrade it")
}

// byRoute returns the indexes of each route's targets. Targets of no route form an extra group at the end.
func byRoute(targets []target, routes [][]string) [][]int {
	indexes := make([][]int, len(routes)+1)
	for i, to := range targets {
		named := false
		for r, endpoints := range routes {
			if slices.Contains(endpoints, to.endpoint) {
				indexes[r], named = append(indexes[r], i), true
			}
		}
		if !named {
			indexes[len(routes)] = append(indexes[len(routes)], i)
		}
	}
	return indexes
}

// each calls f for all endpoints in parallel, and returns the results in their order.
func each[E, T any](endpoints []E, f func(endpoint E) T) []T {
	results := make([]T, len(endpoints))
	parallel.For(len(endpoints), maxParallel, func(i int) { results[i] = f(endpoints[i]) })
	return results
}

// withPort replaces an endpoint's port, unless the new one is 0.
func withPort(endpoint string, port int) string {
	host, _, err := net.SplitHostPort(endpoint)
	if port == 0 || err != nil {
		return endpoint
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}
