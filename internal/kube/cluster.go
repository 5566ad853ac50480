// Package kube is a worker's client for each cluster, shared by routers, workloads and probes.
package kube

import (
	"context"
	"io"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/tidegate/tidegate/internal/lazy"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// Manager is the field manager of Tidegate's writes.
	Manager = "tidegate"
	// Timeout bounds each request to an API server.
	Timeout = 10 * time.Second
)

// client-go would otherwise write to standard error, in a format of its own. Its errors reach the callers anyway.
func init() {
	klog.SetLogger(logr.Discard())
	klog.SetOutput(io.Discard)
}

// Clusters keeps a client, with its informers, for each location. It is safe for concurrent use.
type Clusters struct {
	dialer outbound.Dialer
	edited func(location string)
	opened lazy.Map[clusterKey, *Cluster]
}

// clusterKey includes the settings, so that jobs which began before a change of them keep the client that they have.
type clusterKey struct {
	location string
	settings rollout.Kubernetes
}

// New returns Clusters that connect through the dialer. When an informer sees someone else
// change an object that steers traffic, it calls edited, which must not block, with the location and with LOCATION/APP for each app concerned.
func New(dialer outbound.Dialer, edited func(location string)) *Clusters {
	return &Clusters{dialer: dialer, edited: edited}
}

// Close stops all informers, and drops idle connections.
func (c *Clusters) Close() { c.opened.Close() }

// Open returns a location's cluster. It makes no connection yet. A cluster is opened
// anew when the location's settings change, or its credentials have been refused.
func (c *Clusters) Open(location rollout.Location) (*Cluster, error) {
	if location.Kubernetes == nil {
		return nil, model.Faultf(model.Stop, model.ReasonClusterRefused, "location %s has no cluster: add kubernetes to the Location, then replay the job", location.Name)
	}
	key := clusterKey{location.Name, *location.Kubernetes}
	return c.opened.Get(key, func() (*Cluster, error) {
		cluster, err := connect(c.dialer, key.settings)
		if err != nil {
			return nil, model.Faultf(model.Retry, model.ReasonSecretUnreadable, "the worker cannot use the kubeconfig of %s: %v", location.Name, err)
		}
		cluster.concerns.tell = func(app string) { c.edited(path.Join(key.location, app)) }
		cluster.discard = sync.OnceFunc(func() { c.opened.CloseKey(key) })
		return cluster, nil
	})
}

// CloseUnused closes the clusters and informers that have not been used after a time. It keeps
// the clusters of the given locations, and their informers in the namespaces that are needed there.
func (c *Clusters) CloseUnused(since time.Time, keep map[string]rollout.Location, namespaces func(location string) (map[string]bool, error)) {
	for key, cluster := range c.opened.All() {
		if current := keep[key.location].Kubernetes; current == nil || *current != key.settings {
			c.opened.CloseUnused(key, since)
			continue
		}
		needed, err := namespaces(key.location)
		for of := range cluster.informers.All() {
			if err == nil && !needed[of.namespace] {
				cluster.informers.CloseUnused(of, since)
			}
		}
	}
}

// Cluster is one API server.
type Cluster struct {
	// Config and HTTP are for clients that the dynamic one cannot stand in for, such as discovery.
	Config  *rest.Config
	HTTP    *http.Client
	Dynamic dynamic.Interface

	rest     *rest.RESTClient
	settings rollout.Kubernetes
	concerns concerns
	turns    chan struct{}
	// discard closes the cluster, so that the next Open makes another.
	discard func()

	served    atomic.Pointer[Served]
	informers lazy.Map[informerKey, *informer]
	// open ends at Close. An informer that is started after that stops at once.
	open context.Context
	stop context.CancelFunc
}

func connect(dialer outbound.Dialer, settings rollout.Kubernetes) (*Cluster, error) {
	config, err := loadConfig(dialer, settings)
	if err != nil {
		return nil, err
	}
	// The scheduler limits the rate of jobs. A second limit here would only delay rollbacks.
	config.Dial, config.QPS, config.UserAgent, config.WarningHandler = dialer.DialContext, -1, Manager, rest.NoWarnings{}
	c := &Cluster{Config: config, settings: settings, turns: make(chan struct{}, servicesAtOnce)}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	// A pod's redirect, passed on by the API server, would be followed with the worker's credentials.
	c.HTTP = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if c.Dynamic, err = dynamic.NewForConfigAndClient(config, c.HTTP); err != nil {
		return nil, err
	}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), c.HTTP); err != nil {
		return nil, err
	}
	c.open, c.stop = context.WithCancel(context.Background())
	return c, nil
}

// Close is for Clusters to call. It breaks no caller: requests go on, and cached reads turn to the API server.
func (c *Cluster) Close() {
	c.stop()
	c.informers.Close()
	utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) // The client's own method stops at client-go's wrappers.
}
