// Package node wires one process: its connections, its roles and its HTTP listener.
package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api"
	"github.com/tidegate/tidegate/internal/embedded"
	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler"
	"github.com/tidegate/tidegate/state"
	"github.com/tidegate/tidegate/workers"
)

const (
	httpGrace    = 2 * time.Second
	replicaCheck = 5 * time.Second
)

// Node is a running process.
type Node struct {
	options Options
	log     zerolog.Logger
	url     string
	store   *state.Store
	broker  *queue.Broker
	gate    *api.Gate
	// metrics is shared by the roles, and served at /metrics.
	metrics *prometheus.Registry
	// notifications are read at the start, so that a mistake in them stops it.
	notifications workers.Notifications
	// undo holds what stops each part, in the order in which they were started.
	undo []func()
}

// Dev starts every role on embedded servers, with the default options.
func Dev(ctx context.Context, listen string, log zerolog.Logger) (*Node, error) {
	options := Defaults()
	options.Listen, options.Throwaway = listen, true
	return Start(ctx, options, log)
}

// Start brings a process up. It runs until Stop; ctx only bounds the start.
func Start(ctx context.Context, options Options, log zerolog.Logger) (*Node, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	listener, url, err := listen(options)
	if err != nil {
		return nil, err
	}
	n := &Node{options: options, log: log, url: url, metrics: prometheus.NewRegistry()}
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	n.onStop(func() { listener.Close() })
	openGate := func(ctx context.Context) error { return n.openGate(ctx, listener) }
	for _, step := range []func(context.Context) error{n.readNotifications, n.embed, n.openStore, openGate, n.openQueue, n.measureServers} {
		if err := step(ctx); err != nil {
			n.Stop()
			return nil, err
		}
	}
	n.serveHTTP(listener)
	n.runRoles()
	log.Info().Str("listen", listener.Addr().String()).Strs("roles", options.Roles).Msg("started")
	return n, nil
}

// URL is the address of the process's HTTP listener.
func (n *Node) URL() string { return n.url }

// Stop finishes the jobs in hand, hands over the lease, and closes everything.
func (n *Node) Stop() {
	for _, undo := range slices.Backward(n.undo) {
		undo()
	}
	n.undo = nil
}

func (n *Node) onStop(undo func()) { n.undo = append(n.undo, undo) }

func (n *Node) readNotifications(context.Context) (err error) {
	if n.options.NotifyFile == "" {
		return nil
	}
	if n.notifications, err = workers.ReadNotifications(n.options.NotifyFile); err != nil {
		return fmt.Errorf("--notify: %w", err)
	}
	return nil
}

// embed starts the servers that the process is not given.
func (n *Node) embed(context.Context) error {
	o := &n.options
	if o.Throwaway {
		redis, err := embedded.StartRedis()
		if err != nil {
			return err
		}
		n.onStop(redis.Stop)
		if o.DataDir, err = os.MkdirTemp("", "tidegate-"); err != nil {
			return err
		}
		n.onStop(func() { os.RemoveAll(o.DataDir) })
		o.Redis = state.Config{URL: redis.URL}
	}
	if o.NATS.URL != "" {
		return nil
	}
	nats, err := embedded.StartNATS(embedded.NATSOptions{Dir: o.DataDir, Durable: !o.Throwaway, Listen: o.NATSListen}, n.log)
	if err != nil {
		return err
	}
	n.onStop(nats.Stop)
	o.NATS = queue.Config{URL: "nats://embedded", Dial: nats.Dial}
	return nil
}

func (n *Node) openStore(ctx context.Context) (err error) {
	if n.store, err = state.Open(n.options.Redis); err != nil {
		return err
	}
	n.onStop(func() { n.store.Close() })
	if err := n.patiently(ctx, func() error { return n.store.Check(ctx) }); err != nil {
		return fmt.Errorf("%w; check --redis", err)
	}
	if !n.options.Throwaway {
		n.warn(n.store.Warnings(ctx))
	}
	return nil
}

func (n *Node) openQueue(ctx context.Context) error {
	err := n.patiently(ctx, func() error {
		client, err := queue.Connect(n.options.NATS)
		if err != nil {
			return err
		}
		if n.broker, err = queue.NewBroker(ctx, client, n.options.NATSReplicas); err != nil {
			client.Close()
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w; check --nats", err)
	}
	n.onStop(n.broker.Close)
	n.warn(n.broker.Warnings())
	return nil
}

// patiently tries for a few seconds, since servers are often started side by side with Tidegate.
func (n *Node) patiently(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, n.options.ConnectTimeout)
	defer cancel()
	for first := true; ; first = false {
		err := try()
		if err == nil {
			return nil
		}
		if first {
			n.log.Warn().Err(err).Msgf("trying again for up to %v", n.options.ConnectTimeout)
		}
		if !sleep.For(ctx, 250*time.Millisecond) {
			return err
		}
	}
}

func (n *Node) warn(warnings []string) {
	for _, warning := range warnings {
		n.log.Warn().Msg(warning)
	}
}

func (n *Node) serveHTTP(listener net.Listener) {
	stopping := make(chan struct{})
	handler := (&api.Server{
		Store: n.store, Gate: n.gate, Broker: n.broker, Rehearse: scheduler.Rehearse, Offers: scheduler.Offers, Metrics: n.metrics, Stopping: stopping,
	}).Handler(n.options.has(roleAPI))
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: time.Minute}
	server.MaxHeaderBytes, server.ErrorLog = maxHeaderBytes, stdlog.New(serverErrors{n.log}, "", 0)
	server.BaseContext = func(net.Listener) context.Context { return n.log.WithContext(context.Background()) } // Rehearse logs to it.
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			n.log.Error().Err(err).Msg("the HTTP listener has stopped")
		}
	}()
	n.onStop(func() {
		close(stopping)
		ctx, cancel := context.WithTimeout(context.Background(), httpGrace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	})
}

func (n *Node) runRoles() {
	ctx, stop := context.WithCancel(context.Background())
	var roles sync.WaitGroup
	n.onStop(func() { stop(); roles.Wait() })
	o := n.options
	if o.has(roleWorker) {
		process := newProcess(roleWorker)
		process.Pool, process.Slots = o.Pool, o.Concurrency
		roles.Go(func() {
			workers.Run(ctx, workers.Config{
				Store: n.store, Broker: n.broker, Log: n.logOf(process), Process: process, Metrics: n.metrics,
				ChartDirs: o.ChartDirs, Notifications: n.notifications,
			})
		})
	}
	if o.has(roleScheduler) {
		process := newProcess(roleScheduler)
		roles.Go(func() { n.keepReplicated(ctx) })
		roles.Go(func() {
			scheduler.Run(ctx, scheduler.Config{
				Store: n.store, Broker: n.broker, Log: n.logOf(process), Process: process, Metrics: n.metrics,
				MaxRetries: o.MaxRetries, RetryBase: o.RetryBase, RetryCap: o.RetryCap, DriftInterval: o.DriftInterval,
			})
		})
	}
}

// keepReplicated gives the streams their copies once the cluster has the nodes, and warns until then.
func (n *Node) keepReplicated(ctx context.Context) {
	for short := false; ; {
		err := n.broker.Replicate(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil && !short:
			n.log.Warn().Err(err).Msg("the streams may not survive the loss of a NATS node; trying again")
		case err == nil && short:
			n.log.Info().Msg("the streams have all their copies")
		}
		short = err != nil
		if !sleep.For(ctx, replicaCheck) {
			return
		}
	}
}

func newProcess(role string) rollout.Process {
	host, _ := os.Hostname() // It is only a label.
	return rollout.Process{
		ID: role + "-" + strings.ToLower(rand.Text()[:8]), Role: role, Host: host, PID: os.Getpid(), StartedAt: time.Now().UTC(),
	}
}

func (n *Node) logOf(process rollout.Process) zerolog.Logger {
	return n.log.With().Str("process", process.ID).Logger()
}
