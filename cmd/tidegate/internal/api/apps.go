package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

func listing[T any](read func(context.Context) ([]T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		items, err := read(r.Context())
		if err != nil {
			unavailable(w, err)
			return
		}
		reply(w, http.StatusOK, items)
	}
}

func (s *Server) apps(w http.ResponseWriter, r *http.Request) {
	brief, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("brief"), "false"))
	if err != nil {
		badParameter(w, "brief: write true or false, not %.80q.", r.URL.Query().Get("brief"))
		return
	}
	read, statusOfApp := s.Store.Apps, status.App
	if brief {
		read, statusOfApp = s.Store.Outlines, status.Brief
	}
	// Each status is sent as it is made, so that a large fleet is never in memory at once.
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	begun := false
	send := func(whole rollout.AppStatus) {
		app, there := status.Asked(whole, r.URL.Query().Get("environment"))
		if !there {
			return
		}
		separator := ","
		if !begun {
			begun, separator = true, "["
		}
		encoded, _ := json.Marshal(app) // It holds nothing that JSON cannot.
		fmt.Fprintf(w, "%s%s", separator, encoded)
	}
	err = s.eachApp(r.Context(), read,
		func(app *model.App, facts status.Facts) { send(statusOfApp(app, facts)) },
		func(name string, err error) { send(status.Unreadable(name, err)) })
	switch {
	case err != nil && begun:
		// The status has been sent, so only a broken connection can tell the client that the list is incomplete.
		panic(http.ErrAbortHandler)
	case err != nil:
		unavailable(w, err)
	case begun:
		fmt.Fprintln(w, "]")
	default:
		fmt.Fprintln(w, "[]")
	}
}

type recordReader func(ctx context.Context, names []string) ([]model.Loaded, error)

func (s *Server) eachApp(ctx context.Context, read recordReader, each func(*model.App, status.Facts), unreadable func(name string, err error)) error {
	names, err := s.Store.AppNames(ctx)
	if err != nil {
		return err
	}
	_, facts, err := s.facts(ctx)
	if err != nil {
		return err
	}
	batches, err := s.Store.Batches(ctx, names)
	if err != nil {
		return err
	}
	for _, chunk := range batches {
		records, err := regrouped(ctx, read, chunk, facts.Homes)
		if err != nil {
			return err
		}
		if facts.Sightings, err = s.Store.Sightings(ctx, records); err != nil {
			return err
		}
		for i, record := range records {
			if record.Err != nil {
				unreadable(chunk[i], record.Err)
			} else if record.App.Exists() {
				each(record.App, facts)
			}
		}
	}
	return nil
}

// loadApp answers the request itself, and returns nil, if there is no record to show.
func (s *Server) loadApp(w http.ResponseWriter, r *http.Request) *model.App {
	name := r.PathValue("app")
	homes, err := s.homes(r.Context())
	if err != nil {
		unavailable(w, err)
		return nil
	}
	records, err := s.records(r.Context(), []string{name}, homes)
	switch {
	case err != nil:
		unavailable(w, err)
	case records[0].Err != nil:
		unusable(w, records[0].Err)
	case !records[0].App.Exists():
		unknownApp(w, name)
	default:
		return records[0].App
	}
	return nil
}

func unusable(w http.ResponseWriter, err error) {
	fail(w, http.StatusInternalServerError, "RecordUnusable", "%v.", err)
}

func unknownApp(w http.ResponseWriter, name string) {
	fail(w, http.StatusNotFound, "UnknownApp", "There is no app %.80q. `tidegate status` lists the apps.", name)
}

func (s *Server) app(w http.ResponseWriter, r *http.Request) {
	app := s.loadApp(w, r)
	if app == nil {
		return
	}
	_, facts, err := s.facts(r.Context())
	if err == nil {
		facts.Sightings, err = s.Store.Sightings(r.Context(), []model.Loaded{{App: app}})
	}
	unconfirmed := false
	if err == nil {
		unconfirmed, err = s.Store.Unconfirmed(r.Context())
	}
	if err != nil {
		unavailable(w, err)
		return
	}
	query := r.URL.Query()
	found, there := status.Asked(asked(app, facts, query), query.Get("environment"))
	if !there {
		notIn(w, app.Name, query.Get("environment"))
		return
	}
	if len(found.Versions) == 0 && (query.Has("number") || query.Get("version") != "") {
		fail(w, http.StatusNotFound, "UnknownVersion", "%s has no such version. `tidegate status %s` lists its versions.", status.About(app.Name, "", query.Get("environment")), app.Name)
		return
	}
	if unconfirmed {
		found.Warnings = append(found.Warnings, status.Unconfirmed)
	}
	// A Redis that refuses writes still answers reads, and by them every process seems to have gone.
	if !facts.Leader {
		if err := s.Store.Trouble(r.Context()); err != nil {
			found.Warnings = append(found.Warnings, "nothing moves, since "+status.RedisTrouble(err).Error())
		}
	}
	reply(w, http.StatusOK, found)
}

func asked(app *model.App, facts status.Facts, query url.Values) rollout.AppStatus {
	switch {
	case query.Has("number"):
		number, _ := strconv.Atoi(query.Get("number")) // No run has the 0 that stands for anything else.
		return status.Narrowed(app, facts, query.Get("version"), &number)
	case query.Get("version") != "":
		return status.Narrowed(app, facts, query.Get("version"), nil)
	}
	return status.App(app, facts)
}

func (s *Server) history(w http.ResponseWriter, r *http.Request) {
	switch app, environment := s.loadApp(w, r), r.URL.Query().Get("environment"); {
	case app == nil:
	case environment == "":
		reply(w, http.StatusOK, status.History(app))
	default:
		reply(w, http.StatusOK, status.HistoryIn(app, status.Named(environment)))
	}
}
