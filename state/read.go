package state

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// unmarshal reads what encoding/json does, in about half the time.
func unmarshal[T any](text []byte, into *T) error { return jsonv1.Unmarshal(text, into) }

// AppNames lists the apps, sorted.
func (s *Store) AppNames(ctx context.Context) ([]string, error) {
	names, err := s.redis.SMembers(ctx, keyApps).Result()
	slices.Sort(names)
	return names, err
}

// Batches divides apps, in order, into lists whose records are few and small enough to read at once.
func (s *Store) Batches(ctx context.Context, names []string) (batches [][]string, err error) {
	// A record has a field for each of its locations and runs.
	const maxApps, maxFields = 200, 2000
	pipe := s.redis.Pipeline()
	lengths := make([]*redis.IntCmd, len(names))
	for i, name := range names {
		lengths[i] = pipe.HLen(ctx, keyApp(name))
	}
	if _, err := pipe.Exec(ctx); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
		return nil, err
	}
	var fields int64
	for i, name := range names {
		if fields += lengths[i].Val(); i == 0 || fields > maxFields || len(batches[len(batches)-1]) == maxApps {
			batches, fields = append(batches, nil), lengths[i].Val()
		}
		batches[len(batches)-1] = append(batches[len(batches)-1], name)
	}
	return batches, nil
}

// Apps reads the records of some apps, in order. An app that does not exist has a record with no versions.
func (s *Store) Apps(ctx context.Context, names []string) ([]model.Loaded, error) {
	return s.records(ctx, names, decodeField)
}

// Outlines is Apps without history, trails and manifests, which a list of all apps has no time for.
func (s *Store) Outlines(ctx context.Context, names []string) ([]model.Loaded, error) {
	return s.records(ctx, names, func(app *model.App, field string, value []byte) error {
		unwanted := field == fieldHistory || strings.HasPrefix(field, fieldTrail) || strings.HasPrefix(field, fieldShip)
		if unwanted && json.Valid(value) {
			return nil
		}
		return decodeField(app, field, value)
	})
}

type fieldDecoder func(app *model.App, field string, value []byte) error

func (s *Store) records(ctx context.Context, names []string, decode fieldDecoder) ([]model.Loaded, error) {
	pipe := s.redis.Pipeline()
	replies := make([]*redis.MapStringStringCmd, len(names))
	for i, name := range names {
		replies[i] = pipe.HGetAll(ctx, keyApp(name))
	}
	if _, err := pipe.Exec(ctx); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
		return nil, err
	}
	loaded := make([]model.Loaded, len(names))
	for i, name := range names {
		switch fields, err := replies[i].Result(); {
		case err == nil:
			loaded[i].App, loaded[i].Err = decodeApp(name, fields, decode)
		case redis.HasErrorPrefix(err, "WRONGTYPE"):
			loaded[i].Err = fmt.Errorf("the record of %s is unreadable: %w", name, err)
		default:
			return nil, err
		}
	}
	return loaded, nil
}

func decodeApp(name string, fields map[string]string, decode fieldDecoder) (*model.App, error) {
	app := model.NewApp(name)
	for field, value := range fields {
		if err := decode(app, field, []byte(value)); err != nil {
			// A newer record is not damaged, however little of it can be read.
			var header struct {
				Format int `json:"format"`
			}
			if unmarshal([]byte(fields[fieldHeader]), &header) == nil && header.Format > model.Format {
				return nil, checkFormat(header.Format)
			}
			return nil, fmt.Errorf("field %s of the record of %s is unreadable: %w", field, name, err)
		}
	}
	if app.Format > model.Format {
		return nil, checkFormat(app.Format)
	}
	return app, nil
}

func decodeField(app *model.App, field string, value []byte) error {
	if location, found := strings.CutPrefix(field, fieldSite); found {
		app.Sites[location] = &model.Site{}
		return unmarshal(value, app.Sites[location])
	}
	if number, found := strings.CutPrefix(field, fieldSpec); found {
		return decodeNumbered(app.Specs, number, value)
	}
	if number, found := strings.CutPrefix(field, fieldShip); found {
		return decodeNumbered(app.Manifests, number, value)
	}
	if number, found := strings.CutPrefix(field, fieldTrail); found {
		return decodeNumbered(app.Trails, number, value)
	}
	switch field {
	case fieldDeclared:
		return unmarshal(value, &app.Declared)
	case fieldHistory:
		return unmarshal(value, &app.History)
	case fieldHeader:
		return unmarshal(value, &app.Header)
	}
	return nil // A later release may add fields within the same format.
}

func decodeNumbered[T any](into map[int]*T, text string, value []byte) error {
	number, err := strconv.Atoi(text)
	if err != nil {
		return err
	}
	into[number] = new(T)
	return unmarshal(value, into[number])
}

func decodeAll[T any](stored []string) ([]T, error) {
	values := make([]T, len(stored))
	for i, text := range stored {
		if err := unmarshal([]byte(text), &values[i]); err != nil {
			return nil, fmt.Errorf("a stored %T is unreadable: %w", values[i], err)
		}
	}
	return values, nil
}

// decodeByName is decodeAll into a map.
func decodeByName[T any](stored []string, name func(T) string) (map[string]T, error) {
	values, err := decodeAll[T](stored)
	byName := make(map[string]T, len(values))
	for _, value := range values {
		byName[name(value)] = value
	}
	return byName, err
}

func decodeWatches(stored []string) (map[string]model.Watch, error) {
	return decodeByName(stored, func(w model.Watch) string { return w.Location.Name })
}

func hashValues[T any](ctx context.Context, s *Store, key string) ([]T, error) {
	stored, err := s.redis.HVals(ctx, key).Result()
	if err != nil {
		return nil, err
	}
	return decodeAll[T](stored)
}

// BareLocations lists the locations with no conditions and in no order. It needs no more than a worker's rights.
func (s *Store) BareLocations(ctx context.Context) ([]rollout.LocationStatus, error) {
	return hashValues[rollout.LocationStatus](ctx, s, keyLocations)
}

// Locations lists the locations by name, each with what its watch last found.
func (s *Store) Locations(ctx context.Context) ([]rollout.LocationStatus, error) {
	locations, err := s.BareLocations(ctx)
	if err != nil {
		return nil, err
	}
	stored, readErr := s.redis.HVals(ctx, keyWatches).Result()
	watches, err := decodeWatches(stored)
	if err := cmp.Or(readErr, err); err != nil {
		return nil, err
	}
	for i := range locations {
		locations[i].Conditions = []rollout.Condition{}
		if health := watches[locations[i].Name].Condition(); health.Type != "" {
			locations[i].Conditions = append(locations[i].Conditions, health)
		}
	}
	slices.SortFunc(locations, func(a, b rollout.LocationStatus) int { return cmp.Compare(a.Name, b.Name) })
	return locations, nil
}

// Freezes lists the freezes that have not ended, by name.
func (s *Store) Freezes(ctx context.Context) ([]rollout.Freeze, error) {
	freezes, err := hashValues[rollout.Freeze](ctx, s, keyFreezes)
	freezes = slices.DeleteFunc(freezes, func(f rollout.Freeze) bool { return !f.Until.IsZero() && f.Until.Before(time.Now()) })
	slices.SortFunc(freezes, func(a, b rollout.Freeze) int { return cmp.Compare(a.Name, b.Name) })
	return freezes, err
}

// DeadJobs lists the dead jobs, oldest first.
func (s *Store) DeadJobs(ctx context.Context) ([]rollout.DeadJob, error) {
	jobs, err := hashValues[rollout.DeadJob](ctx, s, keyDead)
	slices.SortFunc(jobs, func(a, b rollout.DeadJob) int { return cmp.Or(a.DiedAt.Compare(b.DiedAt), cmp.Compare(a.ID, b.ID)) })
	return jobs, err
}

// WantsOf is Wants for some apps, and leaves out those that want nothing there.
func (s *Store) WantsOf(ctx context.Context, location string, apps []string) ([]model.Want, error) {
	// A worker's rights have no HMGET.
	pipe, replies := s.redis.Pipeline(), make([]*redis.StringCmd, len(apps))
	for i, app := range apps {
		replies[i] = pipe.HGet(ctx, keyWants(location), app)
	}
	_, _ = pipe.Exec(ctx) // Each reply has its own error.
	var stored []string
	for _, reply := range replies {
		if text, err := reply.Result(); err == nil {
			stored = append(stored, text)
		} else if !errors.Is(err, redis.Nil) {
			return nil, err
		}
	}
	return decodeAll[model.Want](stored)
}

// Wants lists what every app wants of a location's router.
func (s *Store) Wants(ctx context.Context, location string) ([]model.Want, error) {
	return hashValues[model.Want](ctx, s, keyWants(location))
}
