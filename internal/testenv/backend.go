package testenv

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// VersionHeader is where a Backend names its version.
const VersionHeader = "X-Version"

// Backend is one endpoint of one version of a service. It answers every path with its
// version, in VersionHeader and as the body. A request for /hold waits until Release,
// one for /debug/pprof/ gets a profile of the test, and /metrics has its counters for Prometheus.
type Backend struct {
	Version string
	Address string

	server   *http.Server
	status   atomic.Int64
	sick     atomic.Bool
	requests atomic.Int64
	held     atomic.Int64
	released chan struct{}
	release  func()
	work     work
}

// StartBackend starts a backend on a free loopback port.
func StartBackend(t testing.TB, version string) *Backend {
	t.Helper()
	b := NewBackend(t, version)
	b.Start(t)
	return b
}

// NewBackend returns a backend that has an address but does not listen yet.
func NewBackend(t testing.TB, version string) *Backend {
	t.Helper()
	b := newBackend(version, FreeAddress(t))
	t.Cleanup(b.Stop)
	return b
}

// ListenAt starts a backend that belongs to no test.
func ListenAt(version, address string) (*Backend, error) {
	b := newBackend(version, address)
	return b, b.listen()
}

func newBackend(version, address string) *Backend {
	b := &Backend{Version: version, Address: address, released: make(chan struct{})}
	b.release = sync.OnceFunc(func() { close(b.released) })
	b.SetStatus(http.StatusOK)
	return b
}

// Start listens on the backend's address, for the first time or after Stop.
func (b *Backend) Start(t testing.TB) {
	t.Helper()
	Check(t, b.listen())
}

func (b *Backend) listen() error {
	listener, err := listen(b.Address)
	if err != nil {
		return err
	}
	server, started := &http.Server{Handler: http.HandlerFunc(b.answer)}, make(chan struct{})
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.BaseContext = func(net.Listener) context.Context {
		close(started) // From here on, closing the server closes the listener.
		return context.Background()
	}
	b.server = server
	go func() { _ = server.Serve(listener) }() // It ends when the server is closed.
	<-started
	return nil
}

// Stop closes the listener and every connection, as if the process were killed.
func (b *Backend) Stop() {
	if b.server != nil {
		b.server.Close()
	}
}

// SetStatus changes the status of all later answers.
func (b *Backend) SetStatus(status int) { b.status.Store(int64(status)) }

// FailHealthChecks makes /healthz answer 500 from now on, while customers are served as before.
func (b *Backend) FailHealthChecks() { b.sick.Store(true) }

// Requests counts every request so far, health checks included.
func (b *Backend) Requests() int { return int(b.requests.Load()) }

// Held counts the requests for /hold that are waiting.
func (b *Backend) Held() int { return int(b.held.Load()) }

// Release lets every request for /hold finish, now and later.
func (b *Backend) Release() { b.release() }

func (b *Backend) answer(w http.ResponseWriter, r *http.Request) {
	b.requests.Add(1)
	if strings.HasPrefix(r.URL.Path, "/debug/pprof/") {
		pprof.Index(w, r)
		return
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
		w.Header().Set(VersionHeader, b.Version)
		answerCall(w)
		return
	}
	if r.URL.Path == "/metrics" {
		b.work.export(w, b.Version)
		return
	}
	if r.URL.Path == "/hold" {
		b.held.Add(1)
		select {
		case <-b.released:
		case <-r.Context().Done():
		}
		b.held.Add(-1)
	}
	status := int(b.status.Load())
	if r.URL.Path != "/healthz" {
		status = b.work.do(status)
	} else if b.sick.Load() {
		status = http.StatusInternalServerError
	}
	w.Header().Set(VersionHeader, b.Version)
	w.WriteHeader(status)
	fmt.Fprintln(w, b.Version)
}

// answerCall gives any gRPC call an empty message: no compression, and a length of 0.
func answerCall(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	_, _ = w.Write(make([]byte, 5))
}

// Behave makes every request take some time, and every nth get a 500, unless n is 0. /healthz is spared both.
func (b *Backend) Behave(takes time.Duration, failEvery int) {
	b.work.mu.Lock()
	defer b.work.mu.Unlock()
	b.work.takes, b.work.failEvery = takes, failEvery
}

// Served counts the requests so far, but for health checks and scrapes.
func (b *Backend) Served() int {
	b.work.mu.Lock()
	defer b.work.mu.Unlock()
	return b.work.count
}

var latencyBounds = [...]time.Duration{25 * time.Millisecond, 30 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond}

// work is how a backend treats its customers, and its record of that. The histogram
// has the time that was asked for, so that a busy machine cannot make a version look slow.
type work struct {
	mu            sync.Mutex
	takes         time.Duration
	failEvery     int
	count, failed int
	within        [len(latencyBounds)]int
}

func (k *work) do(status int) int {
	k.mu.Lock()
	takes := k.takes
	if k.count++; k.failEvery > 0 && k.count%k.failEvery == 0 {
		status = http.StatusInternalServerError
	}
	if status >= http.StatusInternalServerError {
		k.failed++
	}
	for i, bound := range latencyBounds {
		if takes <= bound {
			k.within[i]++
		}
	}
	k.mu.Unlock()
	time.Sleep(takes)
	return status
}

func (k *work) export(w http.ResponseWriter, version string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	fmt.Fprintf(w, "http_requests_total{version=%q,code=\"200\"} %d\n", version, k.count-k.failed)
	fmt.Fprintf(w, "http_requests_total{version=%q,code=\"500\"} %d\n", version, k.failed)
	for i, bound := range latencyBounds {
		fmt.Fprintf(w, "http_seconds_bucket{version=%q,le=\"%v\"} %d\n", version, bound.Seconds(), k.within[i])
	}
	fmt.Fprintf(w, "http_seconds_bucket{version=%q,le=\"+Inf\"} %d\nhttp_seconds_count{version=%[1]q} %[2]d\n", version, k.count)
}
