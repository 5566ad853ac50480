package api

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/rollout"
)

// inEnvironment refuses a call whose environment parameter names none, which would otherwise look like one where nothing happens.
func (s *Server) inEnvironment(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		asked := query.Get("environment")
		if !query.Has("environment") || asked == rollout.DefaultEnvironment {
			next(w, r)
			return
		}
		if !namesValid(w, query) {
			return
		}
		catalog, err := s.Store.Catalog(r.Context())
		switch _, known := catalog.Environments[asked]; {
		case err != nil:
			unavailable(w, err)
		case !known:
			names := append(slices.Sorted(maps.Keys(catalog.Environments)), rollout.DefaultEnvironment)
			fail(w, http.StatusNotFound, "UnknownEnvironment", "There is no environment %s: %s", asked, problem.Suggest(asked, names))
		default:
			next(w, r)
		}
	}
}

func (s *Server) homes(ctx context.Context) (model.Homes, error) {
	catalog, err := s.Store.Catalog(ctx)
	return model.HomesOf(catalog.Environments), err
}

// records reads some apps, each with its sites in the environments that their locations are in now.
func (s *Server) records(ctx context.Context, names []string, homes model.Homes) ([]model.Loaded, error) {
	return regrouped(ctx, s.Store.Apps, names, homes)
}

func regrouped(ctx context.Context, read recordReader, names []string, homes model.Homes) ([]model.Loaded, error) {
	records, err := read(ctx, names)
	for _, record := range records {
		if record.Err == nil {
			record.App.Regroup(homes)
		}
	}
	return records, err
}

func notIn(w http.ResponseWriter, app, environment string) {
	fail(w, http.StatusNotFound, "UnknownEnvironment", "%s is not in the environment %s. `tidegate status %[1]s` shows where it is.", app, environment)
}
