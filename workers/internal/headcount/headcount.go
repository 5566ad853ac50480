// Package headcount finds out how many of a version's endpoints or pods are ready, and
// lets its caller stop waiting as soon as it knows enough.
package headcount

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/parallel"
	"github.com/tidegate/tidegate/internal/readiness"
	"github.com/tidegate/tidegate/probes"
)

// stragglerWait is how long the other endpoints get to say which version they run, once enough have.
const stragglerWait = 250 * time.Millisecond

// Headcount is a count in progress. It is for one goroutine.
type Headcount struct {
	count      readiness.Count
	identifies bool
	answers    chan readiness.Count
}

// Need returns how many connections it takes to look at all the endpoints of some orders at once.
func Need(orders []model.CountOrder) (endpoints int) {
	for _, order := range orders {
		endpoints += len(order.Endpoints)
	}
	return endpoints
}

// Await waits for the connections that some counts need, and begins them.
func Await(ctx context.Context, network probes.Network, orders []model.CountOrder) ([]*Headcount, error) {
	turn, err := network.Connections.Take(ctx, Need(orders))
	if err != nil {
		return nil, err
	}
	return Begin(ctx, parallel.NewCrew(ctx), network, turn, orders), nil
}

// Begin starts a count for each order, until ctx ends. It looks at as many endpoints at once as
// the turn has connections, and gives each of those back when there is no more to look at.
func Begin(ctx context.Context, crew parallel.Crew, network probes.Network, turn *outbound.Turn, orders []model.CountOrder) []*Headcount {
	headcounts, looks := make([]*Headcount, len(orders)), make(chan func(), Need(orders))
	for i, order := range orders {
		n := len(order.Endpoints)
		h := &Headcount{
			count:      readiness.Count{Total: n, Outstanding: n, Pods: network.Cluster != nil},
			identifies: order.Identity != nil, answers: make(chan readiness.Count, n),
		}
		headcounts[i] = h
		for _, endpoint := range order.Endpoints {
			looks <- func() { h.answers <- look(ctx, network, endpoint, orders[i].Questions) }
		}
	}
	close(looks)
	lookers := min(len(looks), max(1, turn.Size()))
	turn.Keep(lookers)
	var done atomic.Int64
	for range lookers {
		crew.Go(func() {
			for next := range looks {
				next()
			}
			turn.Keep(lookers - int(done.Add(1)))
		})
	}
	return headcounts
}

// Until returns the count once it is enough, every endpoint has answered, or ctx has ended. It may be called again.
func (h *Headcount) Until(ctx context.Context, enough func(readiness.Count) bool) readiness.Count {
	h.collect(ctx, enough)
	if h.identifies && h.count.Outstanding > 0 && enough(h.count) {
		h.identifies = false
		stragglers, cancel := context.WithTimeout(context.WithoutCancel(ctx), stragglerWait)
		defer cancel()
		h.collect(stragglers, func(readiness.Count) bool { return false })
	}
	return h.count
}

func (h *Headcount) collect(ctx context.Context, enough func(readiness.Count) bool) {
	for c := &h.count; c.Outstanding > 0 && !enough(*c); c.Outstanding-- {
		// An answer that is in counts, even once ctx has ended.
		done := ctx.Done()
		if len(h.answers) > 0 {
			done = nil
		}
		select {
		case <-done:
			return
		case one := <-h.answers:
			c.Total, c.Ready, c.Unknown = c.Total+one.Total-1, c.Ready+one.Ready, c.Unknown+one.Unknown // A Service is more than one.
			c.Cause, c.Impostor, c.Forbidden = least(c.Cause, one.Cause), least(c.Impostor, one.Impostor), least(c.Forbidden, one.Forbidden)
		}
	}
}

// least picks one of two texts by no order of arrival, so that a message stays the same from try to try.
func least(a, b string) string {
	if a == "" || b == "" {
		return cmp.Or(a, b)
	}
	return min(a, b)
}

func look(ctx context.Context, network probes.Network, endpoint string, questions model.Questions) readiness.Count {
	if errs := probes.Unreachable(ctx, network, []string{endpoint}); len(errs) > 0 {
		return unready(errs[0], network.Cluster != nil)
	}
	if network.Cluster == nil {
		count := health(ctx, network, endpoint, questions.Health)
		count.Impostor = impostor(ctx, network, endpoint, nil, questions.Identity)
		return count
	}
	count, err := lookAtPods(ctx, network, endpoint, questions)
	if err != nil {
		return unready(err, true)
	}
	return count
}

func lookAtPods(ctx context.Context, network probes.Network, endpoint string, questions model.Questions) (readiness.Count, error) {
	service, err := model.ServiceAt(endpoint)
	if err != nil {
		return readiness.Count{}, err
	}
	ready, err := network.Cluster.ReadyPods(ctx, service)
	if err != nil {
		return readiness.Count{}, err
	}
	total, err := network.Cluster.PodCount(ctx, service)
	// The pods of a Service come from one template, so the first speaks for all.
	return readiness.Count{
		Total: max(total, len(ready)), Ready: len(ready), Cause: "Service " + service.Namespace + "/" + service.Name + " has pods that are not",
		Impostor: impostor(ctx, network, ready[0].Address(), &ready[0], questions.Identity),
	}, err
}

func unready(err error, inCluster bool) readiness.Count {
	count := readiness.Count{Total: 1, Cause: err.Error()}
	_, noPods := errors.AsType[*kube.NotReady](err)
	switch {
	case errors.Is(err, outbound.ErrForbidden):
		// On hosts the router's driver guards each address. It never sees those of pods.
		if inCluster {
			count.Forbidden = err.Error()
		}
	case outbound.Local(err), inCluster && !noPods:
		count.Unknown = 1
	}
	return count
}
