package integration

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/testenv"
)

// street is an installation that bystanders share with a careless neighbour. Each role has a process of its own.
type street struct {
	*rig
	scheduler, worker      *testenv.Process
	termsLost, schedulerMB float64
	// neighbour has its own connection, so that the bystanders' requests do not wait in its buffers.
	neighbour jetstream.JetStream
	// servers answer the neighbour's checks.
	servers  []string
	loading  context.Context //nolint:containedctx // it is how long the loads last
	endLoads context.CancelFunc

	mu      sync.Mutex
	figures figures
}

// newStreet has 1,000 locations for the neighbour, and leaves each bystander at 40% in another.
func newStreet(b *testing.B, f figures) *street {
	s := &street{rig: newRig(b), figures: f}
	s.loading, s.endLoads = context.WithCancel(b.Context())
	s.add("api")
	s.scheduler, s.worker = s.add("scheduler"), s.add("worker")
	conn := testenv.Must(nats.Connect(s.nats.URL))
	b.Cleanup(conn.Close)
	s.neighbour = testenv.Must(jetstream.New(conn))
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), ReadHeaderTimeout: time.Minute}
	b.Cleanup(func() { server.Close() })
	for range 50 {
		listener := testenv.Must(net.Listen("tcp", testenv.FreeAddress(b)))
		go func() { _ = server.Serve(listener) }() // It ends when the server is closed.
		s.servers = append(s.servers, listener.Addr().String())
	}

	s.locate(0, "eu-1")
	s.locate(0, numbered("far-", 1000)...)
	apps := append(numbered("bystander", bystanders), "queued")
	s.adopt(apps, in("eu-1"))
	var changes []func() time.Time
	for _, app := range apps {
		changes = append(changes, s.router.watch(b, app))
		s.rollOut(app, 2, `{"steps": [{"traffic": 40, "hold": "1h"}]}`, "eu-1")
	}
	for _, next := range changes {
		next()
	}
	return s
}

func (s *street) note(unit string, value float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.figures.add(unit, value)
}

// pause reports whether the loads are still on after some time.
func (s *street) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-s.loading.Done():
	}
	return s.loading.Err() == nil
}

// send publishes copies of a document, some at a time, and returns how many the stream took.
func (s *street) send(app, document string, copies, atOnce int) float64 {
	var sent, stored atomic.Int64
	var senders sync.WaitGroup
	for range atOnce {
		senders.Go(func() {
			for body := []byte(document); sent.Add(1) <= int64(copies) && s.loading.Err() == nil; {
				if _, err := s.neighbour.Publish(s.loading, "tidegate.requests."+app, body); err == nil {
					stored.Add(1)
				}
			}
		})
	}
	senders.Wait()
	return float64(stored.Load())
}

// call returns 1 if the API answers with success, and else 0.
func (s *street) call(method, path, body string) float64 {
	request := testenv.Must(http.NewRequestWithContext(s.t.Context(), method, s.apiURL+path, strings.NewReader(body)))
	response, err := (&http.Client{Timeout: abortPatience}).Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		return 0
	}
	return 1
}

// wide is a rollout in some of the neighbour's locations, all in one wave.
func wide(app, version string, locations int, endpoints []string, rest string) string {
	return fmt.Sprintf("{kind: Rollout, app: %s, version: %s, locations: [%s], routes: [{endpoints: ['%s']}], %s}",
		app, version, listOf(locations, "far-#"), strings.Join(endpoints, "', '"), rest)
}

func checksOf(n int, check string) string {
	return "checks: [" + listOf(n, "{name: c#, "+check+"}") + "]"
}

func longHeaders() string {
	return "http: {headers: {" + listOf(4, "X-#: "+strings.Repeat("x", 2000)) + "}}"
}

// submitOnce sends a first version, and notes at the end whether it was accepted.
func (s *street) submitOnce(app, document string) {
	s.send(app, document, 1, 1)
	<-s.loading.Done()
	s.note(app+"-accepted", s.call(http.MethodGet, "/v1/apps/"+app+"?version=v1", ""))
}

// longChecks is 50 checks with 8 KB of headers each: in 1,000 locations, which is too large, and then in 300.
func (s *street) longChecks() {
	s.send("long", wide("long", "v0", 1000, s.servers[:1], checksOf(50, longHeaders())), 1, 1)
	s.submitOnce("long", wide("long", "v1", 300, s.servers[:1], checksOf(50, longHeaders())))
}

// manyProbes is 50 endpoints and 50 checks: in 1,000 locations, which is too large, and then in 200.
func (s *street) manyProbes() {
	s.send("probes", wide("probes", "v0", 1000, s.servers, checksOf(50, "http: {path: /healthz}")), 1, 1)
	s.submitOnce("probes", wide("probes", "v1", 200, s.servers, checksOf(50, "http: {path: /healthz}")))
}

// mistyped sends 100 Rollouts of 8 KB in a burst, every two seconds. One of their 200 locations does not exist.
func (s *street) mistyped() {
	document := wide("typo", "v1", 200, numbered("127.0.0.1:1", 240), checksOf(50, "http: {path: /healthz}"))
	document = strings.Replace(document, "far-199", "fra-199", 1)
	var stored float64
	for on := true; on; on = s.pause(2 * time.Second) {
		stored += s.send("typo", document, 100, 10)
	}
	s.note("mistyped-stored", stored)
}

func (s *street) tinyRequests() {
	s.note("tiny-stored", s.send("tiny", `{"kind": "Command", "app": "tiny", "action": "pause"}`, 50_000, 64))
}

func (s *street) fillStream() {
	const size = 500_000
	document := abortOf("flood") + "\n#" + strings.Repeat("x", size)
	s.note("flood-stored-MB", s.send("flood", document, 550e6/size, 4)*size/1e6)
}

func (s *street) eventStreams() {
	var opened atomic.Int64
	var readers sync.WaitGroup
	for range 1000 {
		readers.Go(func() {
			response, err := http.DefaultClient.Do(testenv.Must(http.NewRequestWithContext(s.loading, http.MethodGet, s.apiURL+"/v1/events", nil)))
			if err != nil {
				return
			}
			defer response.Body.Close()
			if response.StatusCode == http.StatusOK {
				opened.Add(1)
			}
			_, _ = io.Copy(io.Discard, response.Body) // It ends with the load.
		})
	}
	readers.Wait()
	s.note("streams-opened", float64(opened.Load()))
}

// blockEvents has NATS refuse every event, and lets some thousands pile up for the next leader.
func (s *street) blockEvents() {
	s.adopt(numbered("chatty", 20), in("far-0"))
	config := testenv.Must(s.js.Stream(s.t.Context(), "TIDEGATE_EVENTS")).CachedInfo().Config
	config.MaxMsgSize = 1
	testenv.Must(s.js.UpdateStream(s.t.Context(), config))
	before := s.events("rollout.completed")
	s.ramp(numbered("chatty", 20), in("far-0"))
	s.awaitEvents("rollout.completed", before+20)
}

// makeEvents keeps rollouts of many steps going.
func (s *street) makeEvents() {
	for version, on := 3, true; on; version, on = version+1, s.pause(2*time.Second) {
		for _, app := range numbered("chatty", 2) {
			s.send(app, s.rolloutOf(app, version, longRamp, []string{"far-0"}), 1, 1)
		}
	}
}

// largest returns, by app, the versions that come nearest to the limits in different ways.
func (s *street) largest(version string) map[string]string {
	strategy := "strategy: {steps: [{traffic: 40, hold: 1h}], waves: [[" + listOf(1000, "far-#") + "]]}, "
	return map[string]string{
		"most-checks":    wide("most-checks", version, 1000, s.servers[:1], strategy+checksOf(13, longHeaders())),
		"most-endpoints": wide("most-endpoints", version, 1000, s.servers[:16], strategy+checksOf(3, "http: {path: /healthz}")),
	}
}

func (s *street) adoptLargest() {
	var apps []string
	for app := range s.largest("v1") {
		apps = append(apps, app)
	}
	s.adopt(apps, in(numbered("far-", 1000)...))
}

// runLargest plans each, submits it, lets it run, reads what status and diff do, and aborts it.
func (s *street) runLargest() {
	var accepted float64
	for app, document := range s.largest("v2") {
		s.call(http.MethodPost, "/v1/plan", document)
		s.send(app, document, 1, 1)
		s.pause(2 * time.Second)
		accepted += s.call(http.MethodGet, "/v1/apps/"+app+"?version=v2", "")
		s.call(http.MethodGet, "/v1/apps", "")
		s.call(http.MethodGet, "/v1/documents/rollouts?name="+app, "")
		s.send(app, abortOf(app), 1, 1)
		s.pause(time.Second / 2)
	}
	s.note("largest-accepted", accepted)
}
