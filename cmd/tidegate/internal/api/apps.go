package api

import (
	"context"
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

// loadApp answers the request itself, and returns nil, if there is no record to show.
func (s *Server) loadApp(w http.ResponseWriter, r *http.Request) *model.App {
	homes, err := s.homes(r.Context())
	if err != nil {
		unavailable(w, err)
		return nil
	}
	return s.loadRegrouped(w, r, homes)
}

func (s *Server) loadRegrouped(w http.ResponseWriter, r *http.Request, homes model.Homes) *model.App {
	name := r.PathValue("app")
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
	app, facts := s.loadWithFacts(w, r)
	if app == nil {
		return
	}
	unconfirmed, err := s.Store.Unconfirmed(r.Context())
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
