package integration

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
)

// bareRouter is a webhook router for any number of locations. It does the least that the protocol
// allows, since any work of its own would slow the floor and so flatter Tidegate.
type bareRouter struct {
	url     string
	changes atomic.Int64

	mu sync.Mutex
	// routes holds them by location, and then by name.
	routes  map[string]map[string]bareRoute
	watches map[string]chan time.Time
	// Writes to routes that begin with metered are let in one every gap.
	metered  string
	gap      time.Duration
	nextTurn time.Time
}

type bareRoute struct {
	Generation int64 `json:"generation"`
	body       []byte
}

func newBareRouter(t testing.TB) *bareRouter {
	r := &bareRouter{routes: map[string]map[string]bareRoute{}, watches: map[string]chan time.Time{}}
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /{location}/routes/{route}", r.put)
	mux.HandleFunc("GET /{location}/routes/{route}", r.get)
	mux.HandleFunc("DELETE /{location}/routes/{route}", r.delete)
	mux.HandleFunc("GET /{location}/routes", r.list)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *bareRouter) put(w http.ResponseWriter, request *http.Request) {
	location, name := request.PathValue("location"), request.PathValue("route")
	var route bareRoute
	route.body, _ = io.ReadAll(request.Body) // One that was cut off is no JSON.
	if err := json.Unmarshal(route.body, &route); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	time.Sleep(r.untilTurn(name))
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.routes[location][name]
	if route.Generation < before.Generation {
		w.WriteHeader(http.StatusConflict)
		return
	}
	if r.routes[location] == nil {
		r.routes[location] = map[string]bareRoute{}
	}
	if r.routes[location][name] = route; route.Generation > before.Generation {
		r.changes.Add(1)
		select {
		case r.watches[name] <- time.Now():
		default:
		}
	}
	w.WriteHeader(http.StatusNoContent)
}

func (r *bareRouter) meter(prefix string, gap time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.metered, r.gap = prefix, gap
}

func (r *bareRouter) untilTurn(name string) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gap == 0 || !strings.HasPrefix(name, r.metered) {
		return 0
	}
	wait := max(0, time.Until(r.nextTurn))
	r.nextTurn = time.Now().Add(wait + r.gap)
	return wait
}

func (r *bareRouter) route(location, name string) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.routes[location][name].body
}

func (r *bareRouter) get(w http.ResponseWriter, request *http.Request) {
	body := r.route(request.PathValue("location"), request.PathValue("route"))
	if body == nil {
		http.NotFound(w, request)
		return
	}
	_, _ = w.Write(body) // It fails only if the client has gone.
}

func (r *bareRouter) delete(_ http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.routes[request.PathValue("location")], request.PathValue("route"))
}

func (r *bareRouter) list(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	routes := slices.Collect(maps.Values(r.routes[request.PathValue("location")]))
	r.mu.Unlock()
	bodies := make([][]byte, len(routes))
	for i, route := range routes {
		bodies[i] = route.body
	}
	_, _ = w.Write(slices.Concat([]byte("["), bytes.Join(bodies, []byte(",")), []byte("]"))) // It fails only if the client has gone.
}

// changesOf tells when a route changes, from now on.
func (r *bareRouter) changesOf(name string) <-chan time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watches[name] = make(chan time.Time, 1000)
	return r.watches[name]
}

// watch returns a function that waits for a route's next change from now on, and says when it came.
func (r *bareRouter) watch(t testing.TB, name string) (next func() time.Time) {
	changes := r.changesOf(name)
	return func() (at time.Time) {
		t.Helper()
		select {
		case at = <-changes:
		case <-time.After(testenv.Patience):
			t.Fatalf("route %s does not change", name)
		}
		return at
	}
}
