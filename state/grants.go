package state

import (
	"context"
	"crypto/rand"
	"encoding/json"

	"github.com/tidegate/tidegate/internal/model"
)

// RecordGrant stores a grant, and returns the id that its request must carry. That is random, so no other request can
// overwrite the grant or point to it in advance. It expires before its request's answer, so the request cannot be played again.
func (s *Store) RecordGrant(ctx context.Context, grant model.Grant) (id string, err error) {
	id = rand.Text()
	encoded, _ := json.Marshal(grant) // It holds nothing that cannot be encoded.
	return id, s.redis.Set(ctx, keyGrant(id), encoded, answerTTL).Err()
}

// Grants returns those of some grants that exist, by id.
func (s *Store) Grants(ctx context.Context, ids []string) (map[string]model.Grant, error) {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = keyGrant(id)
	}
	values, err := s.redis.MGet(ctx, keys...).Result()
	grants := map[string]model.Grant{}
	for i, value := range values {
		var grant model.Grant
		// One that is unreadable proves nothing, and must not hold up other requests.
		if stored, found := value.(string); found && unmarshal([]byte(stored), &grant) == nil {
			grants[ids[i]] = grant
		}
	}
	return grants, err
}
