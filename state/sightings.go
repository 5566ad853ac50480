package state

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
)

// sightingsAtOnce keeps a location with many apps from holding Redis.
const sightingsAtOnce = 200

// Only a job that is still owed may write, so a worker that froze cannot put its old readings over later ones.
// Nothing is kept of an app or a location that has gone meanwhile.
var recordScript = redis.NewScript(`
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then return 0 end
for i = 2, #ARGV, 2 do
  if redis.call('HEXISTS', KEYS[2], ARGV[i]) == 1 then redis.call('HSET', KEYS[3], ARGV[i], ARGV[i + 1]) end
end
return 1`)

// RecordSurvey stores how a drift check went, and the routes that it read, as of the survey's time.
// An app of which it read nothing keeps its last sighting.
func (s *Store) RecordSurvey(ctx context.Context, ticket model.Ticket, survey model.Survey, sightings []model.Sighting) error {
	w := newWrites()
	defer w.done()
	// record sets those of some fields in the hash into that exist in the hash among.
	record := func(among, into string, fields ...any) error {
		if w.err != nil {
			return w.err
		}
		return recordScript.Run(ctx, s.redis, []string{keyJobs, among, into}, append([]any{ticket.String()}, fields...)...).Err()
	}
	for chunk := range slices.Chunk(sightings, sightingsAtOnce) {
		var fields []any
		for _, sighting := range chunk {
			routes := make([]model.RouteState, len(sighting.Routes))
			for i, route := range sighting.Routes {
				routes[i] = model.RouteState{Name: route.Name, Shares: route.Shares, Foreign: route.Foreign, At: survey.At}
			}
			if len(routes) > 0 {
				fields = append(fields, sighting.App, encode(w, routes))
			}
		}
		if err := record(keyWants(ticket.Location), keySightings(ticket.Location), fields...); err != nil {
			return err
		}
	}
	// It comes last, since a fault puts in doubt every route whose reading is older than it.
	return record(keyLocations, keySurveys, ticket.Location, encode(w, survey))
}

// Surveys returns how each location's last drift check went, and Redis's time, by which all readings are dated.
func (s *Store) Surveys(ctx context.Context) (map[string]model.Survey, time.Time, error) {
	pipe := s.redis.Pipeline()
	stored, now := pipe.HGetAll(ctx, keySurveys), pipe.Time(ctx)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, time.Time{}, err
	}
	surveys := make(map[string]model.Survey, len(stored.Val()))
	for location, text := range stored.Val() {
		var survey model.Survey
		if err := unmarshal([]byte(text), &survey); err != nil {
			return nil, time.Time{}, fmt.Errorf("the last drift check of %s is unreadable: %w", location, err)
		}
		surveys[location] = survey
	}
	return surveys, now.Val().UTC().Truncate(time.Millisecond), nil
}

// Sightings returns the routes of some apps as drift checks last read them.
func (s *Store) Sightings(ctx context.Context, records []model.Loaded) (map[model.SiteKey][]model.RouteState, error) {
	apps := map[string][]string{}
	for _, record := range records {
		if record.Err == nil {
			for location := range record.App.Sites {
				apps[location] = append(apps[location], record.App.Name)
			}
		}
	}
	pipe, replies := s.redis.Pipeline(), make(map[string]*redis.SliceCmd, len(apps))
	for location, names := range apps {
		replies[location] = pipe.HMGet(ctx, keySightings(location), names...)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	sightings := map[model.SiteKey][]model.RouteState{}
	for location, reply := range replies {
		for i, value := range reply.Val() {
			var routes []model.RouteState
			// One that is unreadable is as good as none, and the next check replaces it.
			if text, found := value.(string); found && unmarshal([]byte(text), &routes) == nil {
				sightings[model.SiteKey{App: apps[location][i], Location: location}] = routes
			}
		}
	}
	return sightings, nil
}
