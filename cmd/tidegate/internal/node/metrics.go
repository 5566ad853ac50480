package node

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/internal/model"
)

const scrapeTimeout = 2 * time.Second

var (
	serverUp      = prometheus.NewDesc("tidegate_server_up", "1 if this process can use the server, and otherwise 0.", []string{"server"}, nil)
	serverTrouble = prometheus.NewDesc("tidegate_server_trouble", "1 if this is why the process cannot use the server, and otherwise 0.", []string{"server", "cause"}, nil)
)

// serverMetrics serves what /readyz looks at, for each server apart.
type serverMetrics []server

type server struct {
	name    string
	causes  []model.Cause
	trouble func(context.Context) error
}

func (n *Node) measureServers(context.Context) error {
	nats := func(ctx context.Context) error { return n.broker.Diagnose(ctx, false) }
	return n.metrics.Register(serverMetrics{{"redis", model.RedisCauses, n.store.Trouble}, {"nats", model.NATSCauses, nats}})
}

// Describe implements prometheus.Collector.
func (serverMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- serverUp
	out <- serverTrouble
}

// Collect implements prometheus.Collector.
func (servers serverMetrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	gauge := func(desc *prometheus.Desc, holds bool, labels ...string) {
		value := 0.0
		if holds {
			value = 1
		}
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	var probes sync.WaitGroup
	defer probes.Wait()
	for _, s := range servers {
		probes.Go(func() {
			err := s.trouble(ctx)
			gauge(serverUp, err == nil, s.name)
			for _, cause := range s.causes {
				gauge(serverTrouble, model.CauseOf(err) == cause, s.name, string(cause))
			}
		})
	}
}
