package state

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
)

// maxWaitingBytes is how much of one profile may wait in Redis before workers are told to hold theirs.
// A Redis that profiles had filled would refuse the writes of a rollback.
const maxWaitingBytes = 8 << 20

var orderProfileScript = redis.NewScript(`
for i = 2, #ARGV do redis.call('HSET', KEYS[1], tostring(i - 2), ARGV[i]) end
redis.call('HSET', KEYS[1], 'lifetime', ARGV[1])
return redis.call('PEXPIRE', KEYS[1], ARGV[1])`)

// OrderProfile stores a profile's orders, of which there is at least one, numbered from 0. They expire with their patience.
func (s *Store) OrderProfile(ctx context.Context, id string, orders []model.ProfileOrder) error {
	args := []any{orders[0].Patience().Milliseconds()}
	for _, order := range orders {
		encoded, _ := json.Marshal(order) // It holds nothing that cannot be encoded.
		args = append(args, encoded)
	}
	return orderProfileScript.Run(ctx, s.redis, keysProfile(id), args...).Err()
}

// ProfileOrder returns a ticket's order, or nil if no one waits for it any more.
func (s *Store) ProfileOrder(ctx context.Context, ticket model.ProfileTicket) (*model.ProfileOrder, error) {
	stored, err := s.redis.HGet(ctx, keysProfile(ticket.ID)[0], strconv.Itoa(ticket.Batch)).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var order model.ProfileOrder
	return &order, unmarshal(stored, &order)
}

var addPartScript = redis.NewScript(`
local profile = redis.call('HMGET', KEYS[1], 'lifetime', 'waiting')
if not profile[1] then return 0 end
if tonumber(profile[2] or 0) >= tonumber(ARGV[2]) then return 1 end
redis.call('HINCRBY', KEYS[1], 'waiting', #ARGV[1])
redis.call('RPUSH', KEYS[2], ARGV[1])
redis.call('PEXPIRE', KEYS[2], profile[1])
return 0`)

// AddProfilePart stores a part, or drops it if the profile has ended. If too much is waiting
// to be taken it does neither, and reports full.
func (s *Store) AddProfilePart(ctx context.Context, id string, part model.ProfilePart) (full bool, err error) {
	encoded, _ := json.Marshal(part) // It holds nothing that cannot be encoded.
	return addPartScript.Run(ctx, s.redis, keysProfile(id), encoded, maxWaitingBytes).Bool()
}

var takePartsScript = redis.NewScript(`
local parts = redis.call('LRANGE', KEYS[2], 0, -1)
redis.call('DEL', KEYS[2])
redis.call('HDEL', KEYS[1], 'waiting')
return parts`)

// TakeProfileParts removes and returns the parts that have come.
func (s *Store) TakeProfileParts(ctx context.Context, id string) ([]model.ProfilePart, error) {
	stored, err := takePartsScript.Run(ctx, s.redis, keysProfile(id)).StringSlice()
	if err != nil {
		return nil, err
	}
	return decodeAll[model.ProfilePart](stored)
}

// EndProfile removes all of a profile. What it cannot remove expires.
func (s *Store) EndProfile(ctx context.Context, id string) { s.redis.Del(ctx, keysProfile(id)...) }
