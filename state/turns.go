package state

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tidegate/tidegate/internal/model"
)

// turnsTTL outlasts the time between two counts, and ends the word of a leader that has gone.
const turnsTTL = 3 * time.Second

// RecordTurns stores, for a moment, the pools whose standing checks take turns.
func (s *Store) RecordTurns(ctx context.Context, pools map[string]model.Turns) error {
	encoded, _ := json.Marshal(pools) // It holds nothing that cannot be encoded.
	return s.redis.Set(ctx, keyTurns, encoded, turnsTTL).Err()
}

// Turns returns the pools whose standing checks take turns.
func (s *Store) Turns(ctx context.Context) (pools map[string]model.Turns, err error) {
	values, err := s.redis.MGet(ctx, keyTurns).Result() // The documented user may not GET.
	if err != nil {
		return nil, err
	}
	if stored, found := values[0].(string); found {
		err = unmarshal([]byte(stored), &pools)
	}
	return pools, err
}
