package state

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/rollout"
)

// It searches for the end, since the ACL that installations have does not allow LLEN.
var lengthScript = redis.NewScript(`
local length, step = 0, 2 ^ 30
while step >= 1 do
  local last = string.format('%.0f', length + step - 1)
  if #redis.call('LRANGE', KEYS[1], last, last) == 1 then length = length + step end
  step = step / 2
end
return length`)

// OwedEvents counts the events that may not have been published.
func (s *Store) OwedEvents(ctx context.Context) (int, error) {
	return lengthScript.Run(ctx, s.redis, []string{keyOutbox}).Int()
}

// Outbox reads so many of those events, after the first few.
func (t *Term) Outbox(ctx context.Context, from, count int) ([]rollout.Event, error) {
	stored, err := t.store.redis.LRange(ctx, keyOutbox, int64(from), int64(from+count-1)).Result()
	if err != nil {
		return nil, err
	}
	if len(stored) < count {
		return nil, errors.New("the list of owed events has shrunk")
	}
	return decodeAll[rollout.Event](stored)
}
