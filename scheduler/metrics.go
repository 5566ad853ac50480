package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
)

const scrapeTimeout = time.Second

// The gauges of the whole installation. Only the leader serves them, so that they can be summed.
var (
	queueDepth       = prometheus.NewDesc("tidegate_queue_depth", "Jobs that wait for a worker.", []string{"pool", "lane"}, nil)
	queueAge         = prometheus.NewDesc("tidegate_queue_age_seconds", "How long the oldest job has waited for a worker.", []string{"pool", "lane"}, nil)
	liveWorkers      = prometheus.NewDesc("tidegate_workers", "Live workers.", []string{"pool"}, nil)
	checksWaiting    = prometheus.NewDesc("tidegate_checks_waiting", "Jobs of standing checks that wait for their turn.", []string{"pool"}, nil)
	poolLocations    = prometheus.NewDesc("tidegate_locations", "Locations.", []string{"pool"}, nil)
	unhealthyRouters = prometheus.NewDesc("tidegate_unhealthy_routers", "Locations whose router fails its watch.", nil, nil)
	unknownRouters   = prometheus.NewDesc("tidegate_unknown_routers", "Locations whose watch cannot tell whether the router works.", nil, nil)
	rolloutsInPhase  = prometheus.NewDesc("tidegate_rollouts", "Unfinished rollouts.", []string{"phase"}, nil)
	deadJobs         = prometheus.NewDesc("tidegate_dead_jobs", "Jobs that wait to be replayed or dropped.", nil, nil)
)

var unfinishedPhases = []rollout.Phase{rollout.PhasePending, rollout.PhaseProgressing, rollout.PhasePaused, rollout.PhaseBlocked, rollout.PhaseRollingBack}

// metrics last as long as the process, through any number of terms.
type metrics struct {
	store          *state.Store
	watches        *watchMetrics
	leading        prometheus.Gauge
	terms, retries prometheus.Counter
	events         *prometheus.CounterVec
	// eventsOwed is 0 unless this scheduler leads.
	eventsOwed                  prometheus.Gauge
	eventsDropped, requestsLost prometheus.Counter
	// census is nil unless this scheduler leads.
	census atomic.Pointer[census]
}

func newMetrics(config Config) *metrics {
	factory := promauto.With(config.Metrics)
	m := &metrics{
		store: config.Store, watches: newWatchMetrics(config.Metrics),
		leading: factory.NewGauge(prometheus.GaugeOpts{Name: "tidegate_leader", Help: "1 while this scheduler leads, and otherwise 0."}),
		terms:   factory.NewCounter(prometheus.CounterOpts{Name: "tidegate_leader_terms_total", Help: "Times that this scheduler became the leader."}),
		retries: factory.NewCounter(prometheus.CounterOpts{
			Name: "tidegate_job_retries_total", Help: "Attempts at a route or workload that failed in a way that is retried, or whose worker was lost.",
		}),
		events:        factory.NewCounterVec(prometheus.CounterOpts{Name: "tidegate_events_total", Help: "Events that this scheduler decided."}, []string{"type"}),
		eventsOwed:    factory.NewGauge(prometheus.GaugeOpts{Name: "tidegate_events_owed", Help: "Events that the leader has yet to publish."}),
		eventsDropped: factory.NewCounter(prometheus.CounterOpts{Name: "tidegate_events_dropped_total", Help: "Events dropped because too many could not be published."}),
		requestsLost:  factory.NewCounter(prometheus.CounterOpts{Name: "tidegate_requests_lost_total", Help: "Requests that left their stream before they were decided."}),
	}
	if config.Metrics != nil {
		config.Metrics.MustRegister(m)
	}
	return m
}

func (m *metrics) beginTerm() {
	m.terms.Inc()
	m.leading.Set(1)
}

// endTerm withdraws what only a leader knows.
func (m *metrics) endTerm() {
	m.census.Store(nil)
	m.watches.reset()
	m.leading.Set(0)
	m.eventsOwed.Set(0)
}

// noteRound counts what a round has committed.
func (m *metrics) noteRound(results []model.Result, events []rollout.Event) {
	for _, result := range results {
		if kind := result.Ticket.Kind; (kind == model.KindRoute || kind == model.KindWorkload || kind == model.KindFollow || kind == model.KindHost) && result.Fault != nil && result.Fault.Class == model.Retry {
			m.retries.Inc()
		}
	}
	for _, event := range events {
		m.events.WithLabelValues(string(event.Type)).Inc()
	}
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{queueDepth, queueAge, liveWorkers, checksWaiting, poolLocations, unhealthyRouters, unknownRouters, rolloutsInPhase, deadJobs} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	c := m.census.Load()
	if c == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for queue, w := range c.queues {
		gauge(queueDepth, float64(w.depth), queue.Pool, string(queue.Lane))
		gauge(queueAge, w.oldest.Seconds(), queue.Pool, string(queue.Lane))
	}
	for pool, workers := range c.workers {
		gauge(liveWorkers, float64(workers), pool)
		gauge(checksWaiting, float64(c.turns[pool].Waiting), pool)
		gauge(poolLocations, float64(c.locations[pool]), pool)
	}
	gauge(unhealthyRouters, float64(c.routers["False"]))
	gauge(unknownRouters, float64(c.routers["Unknown"]))

	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	rollouts, dead, err := m.store.Counts(ctx)
	if err != nil {
		return // The other metrics matter most just when Redis is away.
	}
	for _, phase := range unfinishedPhases {
		gauge(rolloutsInPhase, float64(rollouts[phase]), string(phase))
	}
	gauge(deadJobs, float64(dead))
}
