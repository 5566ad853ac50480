package state

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// LocationsNamed returns those of some locations that exist, with what Surveys says of them. It reads nothing of the others.
func (s *Store) LocationsNamed(ctx context.Context, names []string) (map[string]rollout.Location, map[string]model.Survey, time.Time, error) {
	names = append([]string{""}, names...) // HMGET needs a field.
	pipe := s.redis.Pipeline()
	stored, surveyed, now := pipe.HMGet(ctx, keyLocations, names...), pipe.HMGet(ctx, keySurveys, names...), pipe.Time(ctx)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, nil, time.Time{}, err
	}
	locations, locationsErr := decodeFields[rollout.Location](names, stored.Val())
	surveys, surveysErr := decodeFields[model.Survey](names, surveyed.Val())
	return locations, surveys, now.Val().UTC().Truncate(time.Millisecond), cmp.Or(locationsErr, surveysErr)
}

// decodeFields decodes the reply to an HMGET.
func decodeFields[T any](names []string, reply []any) (map[string]T, error) {
	values := make(map[string]T, len(names))
	for i, field := range reply {
		if text, found := field.(string); found {
			var value T
			if err := unmarshal([]byte(text), &value); err != nil {
				return nil, fmt.Errorf("the stored %T of %s is unreadable: %w", value, names[i], err)
			}
			values[names[i]] = value
		}
	}
	return values, nil
}
