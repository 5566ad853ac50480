// Package server is the HTTP side of the webhook router protocol, for the routers that Tidegate ships.
package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/internal/router/webhook"
)

const maxDocument = 16 << 20

// Router is what the protocol steers. It must be safe for concurrent use. An error's text goes to the
// caller: with the status of a Refusef, Behind or NoRoute that it wraps, and otherwise with a 500, which is retried.
type Router interface {
	// Put replaces a route, and returns once that is in effect. The document is well formed,
	// but names and hosts in it may hold any text that the router's own syntax has to be kept from.
	Put(ctx context.Context, route webhook.Route) error
	// Delete takes a route down. It must keep the generation, also of a route that it does not have.
	Delete(ctx context.Context, name string, generation int64) error
	// Get returns a route as it is in effect.
	Get(ctx context.Context, name string) (webhook.Route, error)
	// List returns every route, in any order, in a slice that the caller may change.
	List(ctx context.Context) ([]webhook.Route, error)
	// Counters returns a route's counts by version.
	Counters(ctx context.Context, name string) (webhook.Counters, error)
}

type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

// Refusef is the error of a call that no retry will mend. Users see the first 200 bytes, so put the cause and the fix there.
func Refusef(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// Behind is the error of a write whose generation is lower than one that the router has seen.
func Behind(route string, seen, generation int64) error {
	return Refusef(http.StatusConflict, "route %q has seen generation %d, which is above %d", route, seen, generation)
}

// NoRoute is the error of a call about a route that the router does not have.
func NoRoute(name string) error { return Refusef(http.StatusNotFound, "there is no route %q", name) }

// Handler serves the protocol under /routes. It has no access control of its own: see Guard.
func Handler(router Router) http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, serve func(Router, http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := serve(router, w, r)
			if refused, ok := errors.AsType[*refusal](err); ok {
				http.Error(w, err.Error(), refused.status)
			} else if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	handle("GET /routes", list)
	handle("GET /routes/{route}", get)
	handle("GET /routes/{route}/counters", count)
	handle("PUT /routes/{route}", put)
	handle("DELETE /routes/{route}", remove)
	return mux
}

// list makes its ETag of the content, so that it is right across restarts and edits that no call made.
func list(router Router, w http.ResponseWriter, r *http.Request) error {
	routes, err := router.List(r.Context())
	if err != nil {
		return err
	}
	if routes == nil {
		routes = []webhook.Route{}
	}
	slices.SortFunc(routes, func(a, b webhook.Route) int { return cmp.Compare(a.Route, b.Route) })
	body, err := json.Marshal(routes)
	if err != nil {
		return err
	}
	digest := sha256.Sum256(body)
	etag := fmt.Sprintf(`"%x"`, digest[:16])
	w.Header().Set("ETag", etag)
	if r.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return writeJSON(w, json.RawMessage(body))
}

func get(router Router, w http.ResponseWriter, r *http.Request) error {
	route, err := router.Get(r.Context(), r.PathValue("route"))
	if err != nil {
		return err
	}
	return writeJSON(w, route)
}

func count(router Router, w http.ResponseWriter, r *http.Request) error {
	counters, err := router.Counters(r.Context(), r.PathValue("route"))
	if err != nil {
		return err
	}
	if counters.Versions == nil {
		counters.Versions = map[string]webhook.Tally{}
	}
	return writeJSON(w, counters)
}

func put(router Router, w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxDocument))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return Refusef(http.StatusRequestEntityTooLarge, "the route is over the limit of 16 MiB")
	}
	route := webhook.Route{Route: r.PathValue("route")}
	if err == nil {
		err = json.Unmarshal(body, &route)
	}
	if err != nil {
		return Refusef(http.StatusBadRequest, "the body is not a route in JSON: %v", err)
	}
	if err := validateRoute(route, r.PathValue("route")); err != nil {
		return Refusef(http.StatusBadRequest, "%v", err)
	}
	if err := checkPassable(route.Generation); err != nil {
		return err
	}
	route.Draining = nil // It is the router's to say.
	return written(w, router.Put(r.Context(), route))
}

func remove(router Router, w http.ResponseWriter, r *http.Request) error {
	generation, err := strconv.ParseInt(r.URL.Query().Get("generation"), 10, 64)
	if err != nil || generation < 0 {
		return Refusef(http.StatusBadRequest, "add ?generation=N, where N is 0 or more")
	}
	if err := checkPassable(generation); err != nil {
		return err
	}
	return written(w, router.Delete(r.Context(), r.PathValue("route"), generation))
}

// checkPassable refuses a generation that would shut the route for good. The limit rises with the clock, so a replay can pass any that was accepted.
func checkPassable(generation int64) error {
	if generation > 1<<61+time.Now().UnixMilli() {
		return Refusef(http.StatusBadRequest, "generation %d is so high that no later change could pass it: use the time in ms", generation)
	}
	return nil
}

func written(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func writeJSON[T webhook.Route | webhook.Counters | json.RawMessage](w http.ResponseWriter, value T) error {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only when the client has gone.
	return nil
}
