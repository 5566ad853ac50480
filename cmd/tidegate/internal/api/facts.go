package api

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// sharedFacts reads all that a status needs but what concerns a location or an app.
func (s *Server) sharedFacts(ctx context.Context) (facts status.Facts, err error) {
	catalog, err := s.Store.Catalog(ctx)
	if err != nil {
		return facts, err
	}
	facts.Queue, facts.Environments, facts.Homes = s.Broker.Connected(), catalog.Environments, model.HomesOf(catalog.Environments)
	if facts.Freezes, err = s.Store.Freezes(ctx); err != nil {
		return facts, err
	}
	processes, err := s.Store.Processes(ctx)
	facts.Count(processes)
	return facts, err
}

// facts reads all that a status needs but the apps' own records and sightings. The locations are as they are stored.
func (s *Server) facts(ctx context.Context) (locations []rollout.LocationStatus, facts status.Facts, err error) {
	if facts, err = s.sharedFacts(ctx); err != nil {
		return nil, facts, err
	}
	if locations, err = s.Store.Locations(ctx); err != nil {
		return nil, facts, err
	}
	facts.Locations = make(map[string]rollout.Location, len(locations))
	for _, l := range locations {
		facts.Locations[l.Name] = l.Location
	}
	facts.Surveys, facts.Now, err = s.Store.Surveys(ctx)
	return locations, facts, err
}

// loadWithFacts is loadApp with all that its status needs. It reads only the app's own locations, which are all that a status asks about.
func (s *Server) loadWithFacts(w http.ResponseWriter, r *http.Request) (*model.App, status.Facts) {
	facts, err := s.sharedFacts(r.Context())
	if err != nil {
		unavailable(w, err)
		return nil, facts
	}
	app := s.loadRegrouped(w, r, facts.Homes)
	if app == nil {
		return nil, facts
	}
	facts.Locations, facts.Surveys, facts.Now, err = s.Store.LocationsNamed(r.Context(), slices.Collect(maps.Keys(app.Sites)))
	if err == nil {
		facts.Sightings, err = s.Store.Sightings(r.Context(), []model.Loaded{{App: app}})
	}
	if err != nil {
		unavailable(w, err)
		return nil, facts
	}
	return app, facts
}

// judgedLocations returns the locations with only what is known of their health now.
func (s *Server) judgedLocations(ctx context.Context) ([]rollout.LocationStatus, status.Facts, error) {
	locations, facts, err := s.facts(ctx)
	if err != nil {
		return nil, facts, err
	}
	routed, err := s.Store.Routed(ctx, locations)
	for i, location := range locations {
		locations[i] = status.Location(location, routed[i], facts)
	}
	return locations, facts, err
}

func (s *Server) locations(ctx context.Context) ([]rollout.LocationStatus, error) {
	locations, _, err := s.judgedLocations(ctx)
	return locations, err
}

func (s *Server) freezes(ctx context.Context) ([]rollout.FreezeStatus, error) {
	freezes, err := s.Store.Freezes(ctx)
	return status.Freezes(freezes, time.Now()), err
}
