package state

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
)

// Cursor returns the place in the request stream up to which all is decided, or the zero Cursor if none is stored.
func (s *Store) Cursor(ctx context.Context) (cursor model.Cursor, err error) {
	stored, err := s.redis.HGet(ctx, keyMeta, "cursor").Bytes()
	if errors.Is(err, redis.Nil) {
		return cursor, nil
	}
	if err == nil {
		err = unmarshal(stored, &cursor)
	}
	return cursor, err
}
