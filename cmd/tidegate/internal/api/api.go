// Package api is Tidegate's HTTP interface. It reads state straight from Redis and
// sends every request through the queue, so it decides nothing and any number may run.
package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api/fleet"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/state"
)

// Server answers HTTP requests.
type Server struct {
	Store  *state.Store
	Broker *queue.Broker
	// Rehearse runs the scheduler's decisions on copies.
	Rehearse func(context.Context, model.Rehearsal) (model.Rehearsed, error)
	// Offers tries commands on a copy of an app, for some askers.
	Offers func(context.Context, model.Rehearsal, string, []model.Asker) [][]model.Offer
	// Gate guards the routes under /v1. A process without the api role has none.
	Gate *Gate
	// Metrics holds those of all the process's roles.
	Metrics prometheus.Gatherer
	// Stopping is closed when the server is about to stop, which ends the calls that would go on for ever.
	Stopping <-chan struct{}

	// These count the profiles being taken, and the plans being made.
	profiling, planning atomic.Int32
	planMemory          atomic.Int64
	offerRounds         offerRounds
	streams             openStreams
	lastOutages         lastOutages
	fleet               fleet.Mirror
}

func alive(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (s *Server) metrics(w http.ResponseWriter, r *http.Request) {
	promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	if err := s.Store.Trouble(r.Context()); err != nil {
		fail(w, http.StatusServiceUnavailable, "StateUnavailable", "Not ready: %v.", status.RedisTrouble(err))
		return
	}
	if err := s.Broker.Diagnose(r.Context(), false); err != nil {
		fail(w, http.StatusServiceUnavailable, "QueueUnavailable", "Not ready: %v.", status.NATSTrouble(err))
		return
	}
	fmt.Fprintln(w, "ok")
}

// connected answers the request itself, and returns false, if NATS is not connected.
func (s *Server) connected(w http.ResponseWriter) bool {
	connected := s.Broker.Connected()
	if !connected {
		fail(w, http.StatusServiceUnavailable, "QueueUnavailable", "%v.", model.ErrNATSAway)
	}
	return connected
}

// failure is the body of every error but a rejected request's, whose answer has the same two fields.
type failure struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func fail(w http.ResponseWriter, status int, reason, format string, args ...any) {
	reply(w, status, failure{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func unavailable(w http.ResponseWriter, err error) {
	fail(w, http.StatusServiceUnavailable, "StateUnavailable", "Cannot read the state from Redis: %v.", err)
}

func badParameter(w http.ResponseWriter, format string, args ...any) {
	fail(w, http.StatusBadRequest, "InvalidParameter", format, args...)
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}
