// Package probes measures a version's endpoints over HTTP and TCP. Each measurement uses
// new connections and is never retried, so it sees what a new client would.
package probes

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/judge"
	"github.com/tidegate/tidegate/internal/metric/sources"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/rollout"
)

// reportBeat is the interval of the clock at which standing checks that have no news report together.
const reportBeat = 250 * time.Millisecond

// Watch measures each of the order's checks when it is due, and reports those that it measured.
//
// It returns when nothing more is due within the order's window, or sooner if there is news: a changed verdict or
// a bad measurement. A measurement that is cut off is discarded.
func Watch(ctx context.Context, network Network, order model.ProbeOrder) []model.CheckReport {
	if ctx.Err() != nil {
		return nil
	}
	// ctx's deadline must not reach the sockets, where it would look like an endpoint that timed out.
	monitoring, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, stop)()

	m := &monitor{network: network, order: order, began: time.Now(), stop: stop, progress: judge.NewProgress(order)}
	m.run(monitoring)
	// A decision costs as much for one report as for many. Half of the slack is left for the next job to begin in.
	wait := time.Until(time.Now().Truncate(reportBeat).Add(reportBeat))
	if order.Window > 0 && wait < m.progress.Slack(m.elapsed())/2 {
		sleep.For(monitoring, wait)
	}
	return m.progress.Reports(m.elapsed())
}

// monitor runs the checks of one probe job.
type monitor struct {
	network Network
	order   model.ProbeOrder
	began   time.Time
	stop    context.CancelFunc

	// mu is held to record. Only its measurement changes a check, so one that is not being measured may be read without.
	mu       sync.Mutex
	progress *judge.Progress
}

func (m *monitor) elapsed() time.Duration { return time.Since(m.began) }

// run starts each measurement once it is due and has its connections. A check that waits for either has no goroutine.
func (m *monitor) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	checks := m.progress.Checks
	ended := make(chan int, len(checks))
	for i := range checks {
		ended <- i
	}
	var waiting []int
	for unfinished := len(checks); unfinished > 0 && ctx.Err() == nil; {
		var due <-chan time.Time
		if len(waiting) > 0 && len(ended) == 0 {
			due = time.After(checks[waiting[0]].DueIn - m.elapsed())
		}
		select {
		case <-ctx.Done():
		case check := <-ended:
			if checks[check].DueIn > m.order.Window {
				unfinished--
				continue
			}
			waiting = append(waiting, check)
			slices.SortStableFunc(waiting, func(a, b int) int { return cmp.Compare(checks[a].DueIn, checks[b].DueIn) })
		case <-due:
			check := waiting[0]
			waiting = waiting[1:]
			if turn, err := m.network.Connections.Take(ctx, m.need(ctx, checks[check])); err == nil {
				running.Go(func() {
					m.take(ctx, check, turn)
					ended <- check
				})
			}
		}
	}
}

// take measures a check once, records that, and gives its connections back.
func (m *monitor) take(ctx context.Context, check int, turn *outbound.Turn) {
	defer turn.Release()
	began := m.elapsed()
	evidence := m.measure(ctx, m.progress.Checks[check], turn)
	if ctx.Err() != nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.progress.Record(check, evidence, began, m.elapsed()) {
		m.stop()
	}
}

// measure takes one measurement of a check that has its defaults, and returns the evidence after it.
func (m *monitor) measure(ctx context.Context, order model.CheckOrder, turn *outbound.Turn) model.Evidence {
	if order.Evidence.Verdict == rollout.VerdictFail {
		return order.Evidence
	}
	switch {
	case order.Proof != nil:
		return prove(ctx, m.network, m.order.Version, order)
	case sources.Named(order.Check):
		return askNamed(ctx, m.network, m.order.Version, order, time.Now())
	case order.Compare != nil:
		return compare(ctx, m.network, m.order.Version, order)
	case order.Check.Prometheus != nil || order.Check.Metric != nil:
		return checkBounds(ctx, m.network, order)
	case order.Hook != nil:
		return askWebhook(ctx, m.network, m.order.Version, order)
	}
	network := m.network
	network.turn = turn
	return checkEndpoints(ctx, network, m.order, order)
}
