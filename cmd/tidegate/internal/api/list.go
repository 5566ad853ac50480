package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// These bound how many apps are read at a time. A short page reads little more than it lists.
const fewestAtOnce, mostAtOnce = 20, 200

// count reads a parameter that is a number of items. It answers the request itself if that is malformed.
func count(w http.ResponseWriter, r *http.Request, name string, unset int) (n int, ok bool) {
	given := r.URL.Query().Get(name)
	n, err := strconv.Atoi(cmp.Or(given, strconv.Itoa(unset)))
	if ok = err == nil && n >= 0; !ok {
		badParameter(w, "%s: write a whole number of 0 or more, not %.80q.", name, given)
	}
	return n, ok
}

func (s *Server) apps(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	brief, err := strconv.ParseBool(cmp.Or(query.Get("brief"), "false"))
	if err != nil {
		badParameter(w, "brief: write true or false, not %.80q.", query.Get("brief"))
		return
	}
	limit, ok := count(w, r, "limit", math.MaxInt)
	if !ok {
		return
	}
	// Each status is sent as it is made, so that a large fleet is never in memory at once.
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	sent, separator := 0, "["
	for whole, err := range s.statuses(r.Context(), query.Get("after"), min(max(limit, fewestAtOnce), mostAtOnce), brief) {
		switch {
		case err != nil && sent > 0:
			// The status has been sent, so only a broken connection can tell the client that the list is incomplete.
			panic(http.ErrAbortHandler)
		case err != nil:
			unavailable(w, err)
			return
		}
		if app, there := status.Asked(whole, query.Get("environment")); there && sent < limit {
			encoded, _ := json.Marshal(app) // It holds nothing that JSON cannot.
			fmt.Fprintf(w, "%s%s", separator, encoded)
			sent, separator = sent+1, ","
		}
		if sent == limit {
			break
		}
	}
	if sent == 0 {
		fmt.Fprint(w, "[")
	}
	fmt.Fprintln(w, "]")
}

// statuses yields those of the apps whose names come after some text, in order. An error ends it.
func (s *Server) statuses(ctx context.Context, after string, atOnce int, brief bool) iter.Seq2[rollout.AppStatus, error] {
	read, statusOf := s.Store.Apps, status.App
	if brief {
		read, statusOf = s.Store.Outlines, status.Brief
	}
	return func(yield func(rollout.AppStatus, error) bool) {
		err := s.eachApp(ctx, after, atOnce, read, func(name string, record model.Loaded, facts status.Facts) bool {
			if record.Err != nil {
				return yield(status.Unreadable(name, record.Err), nil)
			}
			return !record.App.Exists() || yield(statusOf(record.App, facts), nil)
		})
		if err != nil {
			yield(rollout.AppStatus{}, err)
		}
	}
}

type recordReader func(ctx context.Context, names []string) ([]model.Loaded, error)

func (s *Server) eachApp(ctx context.Context, after string, atOnce int, read recordReader, each func(string, model.Loaded, status.Facts) (more bool)) error {
	names, err := s.Store.AppNames(ctx)
	if err != nil {
		return err
	}
	_, facts, err := s.facts(ctx)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(slices.DeleteFunc(names, func(name string) bool { return name <= after }), atOnce) {
		batches, err := s.Store.Batches(ctx, some)
		if err != nil {
			return err
		}
		for _, batch := range batches {
			records, err := regrouped(ctx, read, batch, facts.Homes)
			if err != nil {
				return err
			}
			if facts.Sightings, err = s.Store.Sightings(ctx, records); err != nil {
				return err
			}
			for i, record := range records {
				if !each(batch[i], record, facts) {
					return nil
				}
			}
		}
	}
	return nil
}
