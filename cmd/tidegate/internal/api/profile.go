package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/profiles"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// maxProfiles bounds how many one process gathers at once, and so the memory that they take here and in Redis.
	maxProfiles = 4
	profilePoll = 50 * time.Millisecond
	// namedFailures is how many an error's message lists.
	namedFailures = 10
)

func (s *Server) profile(w http.ResponseWriter, r *http.Request) {
	if forbidden(w, access.RefuseApp(callerOf(r), r.PathValue("app"))) {
		return
	}
	request, err := profiles.ParseRequest(r.URL.Query())
	if err != nil {
		badParameter(w, "Cannot take that profile: %v.", err)
		return
	}
	app := s.loadApp(w, r)
	if app == nil {
		return
	}
	if request.Version != "" && !slices.ContainsFunc(app.Versions, func(v *model.Version) bool { return v.Name == request.Version }) {
		fail(w, http.StatusNotFound, "UnknownVersion", "%s has no version %.80q. `tidegate status %[1]s` lists its versions.", app.Name, request.Version)
		return
	}
	if app = lineToProfile(w, r, app, request); app == nil {
		return
	}
	request.Version = cmp.Or(request.Version, profiles.NewestRunning(app))
	endpoints := request.Endpoints(app)
	if len(endpoints) == 0 {
		what := status.About(app.Name, request.Version, r.URL.Query().Get("environment"))
		if request.Route != "" {
			what += fmt.Sprintf(" with a route %.80q", request.Route)
		}
		fail(w, http.StatusConflict, "NotRunning", "No location runs %s now. `tidegate status %s` shows what runs where.", what, app.Name)
		return
	}
	if !s.withinLimit(w, r, slices.Sorted(maps.Keys(endpoints))) {
		return
	}
	defer s.profiling.Add(-1)
	if s.profiling.Add(1) > maxProfiles {
		fail(w, http.StatusTooManyRequests, "TooManyProfiles", "This server is already taking %d profiles. Try again when one has ended.", maxProfiles)
		return
	}
	if !s.connected(w) {
		return
	}
	switch profile, err := s.gather(r.Context(), profiles.Gather(app.Name, request), endpoints); {
	case err != nil:
		fail(w, http.StatusServiceUnavailable, "ProfileInterrupted", "The profile was cut short: %v. Try again.", err)
	case profile.Endpoints == 0:
		fail(w, http.StatusBadGateway, "NoProfile", "No endpoint of %s %s gave a profile.\n%s", app.Name, request.Version, listFailures(profile.Failures))
	default:
		reply(w, http.StatusOK, profile)
	}
}

// lineToProfile returns the app in the environment that is asked for, or else in the only one where the version runs.
// Otherwise it answers the request itself, and returns nil.
func lineToProfile(w http.ResponseWriter, r *http.Request, app *model.App, request profiles.Request) *model.App {
	environment := r.URL.Query().Get("environment")
	var running []string
	for _, name := range app.Environments() {
		line, here := app.Line(name), request
		here.Version = cmp.Or(here.Version, profiles.NewestRunning(line))
		if len(here.Endpoints(line)) > 0 {
			running = append(running, cmp.Or(name, rollout.DefaultEnvironment))
		}
	}
	if environment == "" && len(running) > 1 {
		fail(w, http.StatusConflict, "SeveralEnvironments", "%s runs in %s. Name one with --env.", status.About(app.Name, request.Version, ""), strings.Join(running, " and "))
		return nil
	}
	return app.Line(status.Named(cmp.Or(environment, cmp.Or(running...))))
}

// withinLimit answers the request itself, and returns false, if a location is outside the caller's environments.
// It goes by locations, since a line that has yet to be divided is in several.
func (s *Server) withinLimit(w http.ResponseWriter, r *http.Request, locations []string) bool {
	homes, err := s.homes(r.Context())
	if err != nil {
		unavailable(w, err)
		return false
	}
	for _, location := range locations {
		if forbidden(w, access.RefuseEnvironment(callerOf(r), r.PathValue("app"), homes[location])) {
			return false
		}
	}
	return true
}

func listFailures(failures []rollout.ProfileFailure) string {
	var lines []string
	for _, f := range failures[:min(len(failures), namedFailures)] {
		lines = append(lines, fmt.Sprintf("%s, %s: %s", f.Location, f.Endpoint, f.Error))
	}
	if more := len(failures) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

func (s *Server) gather(ctx context.Context, g *profiles.Gathering, endpoints map[string][]string) (rollout.Profile, error) {
	locations, err := s.Store.Locations(ctx)
	if err != nil {
		return rollout.Profile{}, err
	}
	processes, err := s.Store.Processes(ctx)
	if err != nil {
		return rollout.Profile{}, err
	}
	if orders := g.Orders(endpoints, locations, processes); len(orders) > 0 {
		if err := s.collect(ctx, g, orders); err != nil {
			return rollout.Profile{}, err
		}
	}
	return g.Result()
}

// collect sends the orders, and takes the answers until all have come or the time is up.
func (s *Server) collect(ctx context.Context, g *profiles.Gathering, orders []model.ProfileOrder) error {
	id := rand.Text()
	defer s.Store.EndProfile(context.WithoutCancel(ctx), id)
	if err := s.Store.OrderProfile(ctx, id, orders); err != nil {
		return err
	}
	for i, order := range orders {
		if err := s.Broker.SendProfileTicket(order.Pool, model.ProfileTicket{ID: id, Batch: i}); err != nil {
			return err
		}
	}
	for end := time.Now().Add(orders[0].Patience()); !g.Done() && time.Now().Before(end); {
		select {
		case <-s.Stopping:
			return errors.New("the server is stopping")
		case <-time.After(profilePoll):
		}
		parts, err := s.Store.TakeProfileParts(ctx, id)
		if err != nil {
			return err
		}
		for _, part := range parts {
			g.Take(part)
		}
	}
	return nil
}
