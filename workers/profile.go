package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
)

// Profiles have bounds of their own, so that they leave a worker's sockets, memory and Redis connections to its jobs.
const (
	profileSlots  = 512
	profileMemory = 128 << 20
	// These waits together stay below the slack in an order's patience.
	podsWait   = 4 * time.Second
	slotWait   = 5 * time.Second
	answerWait = 10 * time.Second
)

var errProfilerBusy = errors.New("the worker has too many profiles in hand: try again, or add workers to its pool")

// profiler fetches pprof profiles, and passes them on unread.
type profiler struct {
	*worker
	slots chan struct{}
	// held counts the bytes that have been read and not yet stored.
	held    atomic.Int64
	storing sync.Mutex
}

// serveProfiles returns at once. Profiles are not finished at shutdown, since one may take minutes.
func (w *worker) serveProfiles(ctx context.Context) {
	p := &profiler{worker: w, slots: make(chan struct{}, profileSlots)}
	if err := w.Broker.OnProfileTicket(ctx, w.Process.Pool, func(ticket model.ProfileTicket) { p.start(ctx, ticket) }); err != nil {
		w.Log.Warn().Err(err).Msg("cannot take profiles")
	}
}

func (p *profiler) start(ctx context.Context, ticket model.ProfileTicket) {
	order, err := p.Store.ProfileOrder(ctx, ticket)
	if err == nil && order != nil {
		err = p.admins.catchUp(ctx, ticket.ID, false) // It has no claim, and its id is no mark that has been seen.
	}
	if err != nil {
		p.Log.Warn().Err(err).Msg("cannot read a profile's order")
	}
	if err != nil || order == nil {
		return
	}
	for _, endpoint := range order.Endpoints {
		if order.Cluster != nil {
			go p.takeService(ctx, ticket.ID, *order, endpoint)
		} else {
			go p.take(ctx, ticket.ID, *order, profiled{name: endpoint, address: endpoint})
		}
	}
}

// profiled is one server to ask.
type profiled struct {
	name, address string
	// via is set if it is reached through an API server.
	via http.RoundTripper
}

// takeService names a Service's pods before it asks them, so that one that never reports is missed.
func (p *profiler) takeService(ctx context.Context, id string, order model.ProfileOrder, endpoint string) {
	part := model.ProfilePart{ProfileSource: order.Source(endpoint)}
	pods, err := p.pods(ctx, order, endpoint)
	if err != nil {
		part.Error = err.Error()
	}
	for _, pod := range pods {
		part.Pods = append(part.Pods, pod.name)
	}
	p.store(ctx, id, part)
	for _, pod := range pods {
		go p.take(ctx, id, order, pod)
	}
}

func (p *profiler) pods(ctx context.Context, order model.ProfileOrder, endpoint string) ([]profiled, error) {
	service, err := model.ServiceAt(endpoint)
	if err != nil {
		return nil, err
	}
	cluster, err := p.clients.Clusters.Open(*order.Cluster)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, podsWait)
	defer cancel()
	pods, err := cluster.ReadyPods(ctx, service)
	found := make([]profiled, len(pods))
	for i, pod := range pods {
		pod.Port = cmp.Or(order.PodPort, pod.Port)
		found[i] = profiled{name: "pod " + pod.Namespace + "/" + cmp.Or(pod.Name, pod.IP), address: pod.Address()}
		if !cluster.Direct() {
			found[i].via = cluster.ViaAPIServer(pod)
		}
	}
	return found, err
}

func (p *profiler) take(ctx context.Context, id string, order model.ProfileOrder, from profiled) {
	ctx, cancel := context.WithTimeout(ctx, order.Patience())
	defer cancel()
	answer := &heldBytes{total: &p.held}
	defer answer.release()
	part := model.ProfilePart{ProfileSource: order.Source(from.name)}
	if err := p.fetch(ctx, order, from, answer); err != nil {
		part.Error = err.Error()
		answer.release()
	}
	part.Data = answer.data
	p.store(ctx, id, part)
}

func (p *profiler) fetch(ctx context.Context, order model.ProfileOrder, from profiled, answer io.Writer) error {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-time.After(slotWait):
		return errProfilerBusy
	}
	limit := order.Duration + answerWait
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no whole answer within %v", limit))
	defer cancel()
	dialer := p.dialer.Within(order.Reach)
	client, err := dialer.HTTP(outbound.HTTPOptions{Fresh: true})
	if err != nil {
		return err
	}
	if from.via != nil {
		if _, err := dialer.Resolve(ctx, from.address); err != nil {
			return err
		}
		client = outbound.Over(from.via)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+from.address+order.Target, nil)
	if err != nil {
		return err
	}
	response, err := client.HTTPClient.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return errors.New(outbound.Excerpt(wrapped.Err.Error()))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return refusedProfile(order, response)
	}
	_, err = io.Copy(answer, response.Body)
	return err
}

// refusedProfile repeats only pprof's own words. Any other page is not for whoever asked for a profile.
func refusedProfile(order model.ProfileOrder, response *http.Response) error {
	why := "if pprof is served elsewhere, give its port or path"
	if response.Header.Get("X-Go-Pprof") != "" {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // A part of it will do.
		why = outbound.Excerpt(string(text))
	}
	return fmt.Errorf("GET %s: status %d: %s", order.Target, response.StatusCode, why)
}

func (p *profiler) store(ctx context.Context, id string, part model.ProfilePart) {
	p.storing.Lock()
	defer p.storing.Unlock()
	full, err := p.Store.AddProfilePart(ctx, id, part)
	for ; full; full, err = p.Store.AddProfilePart(ctx, id, part) {
		time.Sleep(retryDelay)
	}
	if err != nil && ctx.Err() == nil {
		p.Log.Warn().Err(err).Str("endpoint", part.Endpoint).Msg("cannot store a profile")
	}
}

// heldBytes is one answer, counted against the limits for one and for all.
type heldBytes struct {
	data  []byte
	total *atomic.Int64
}

func (h *heldBytes) Write(more []byte) (int, error) {
	if len(h.data)+len(more) > model.MaxProfileBytes {
		return 0, fmt.Errorf("the profile is over the limit of %d MiB", model.MaxProfileBytes>>20)
	}
	h.data = append(h.data, more...)
	if h.total.Add(int64(len(more))) > profileMemory {
		return 0, errProfilerBusy
	}
	return len(more), nil
}

func (h *heldBytes) release() {
	h.total.Add(-int64(len(h.data)))
	h.data = nil
}
