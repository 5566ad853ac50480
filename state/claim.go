package state

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// All rows are of one location, since they share the key of its wants.
var claimScript = timed(`
local unconfirmed, mark = redis.call('HEXISTS', KEYS[5], 'unconfirmed') == 1, redis.call('HGET', KEYS[5], 'locations') or ''
local location, claimed, expiry, replies = redis.call('HGET', KEYS[3], ARGV[2]) or '{}', ms(now), ms(now + ARGV[4]), {}
for i = 1, #ARGV, 4 do
  local job = not unconfirmed and redis.call('HGET', KEYS[1], ARGV[i])
  if job and redis.call('ZADD', KEYS[2], 'NX', expiry, ARGV[i]) == 1 then
    table.insert(replies, {job, location, redis.call('HGET', KEYS[4], ARGV[i + 2]) or '{}', claimed, mark})
  else
    table.insert(replies, {})
  end
end
return replies`)

// Claim takes an attempt and reads what is wanted now, in one step. It returns nil if the
// attempt is taken, over or withdrawn, which makes a repeated or late message harmless.
func (s *Store) Claim(ctx context.Context, ticket model.Ticket, lane model.Lane) (*model.Assignment, error) {
	b := &s.batches
	if lane == model.LaneRollback {
		b = &s.rollbacks
	}
	reply, err := s.batched(ctx, b, claimScript, []string{keyJobs, keyClaims, keyLocations, keyWants(ticket.Location), keyMeta},
		ticket.String(), ticket.Location, ticket.App, model.ClaimTTL.Milliseconds()).StringSlice()
	if err != nil || len(reply) == 0 {
		return nil, err
	}
	now, err := strconv.ParseInt(reply[3], 10, 64)
	a := model.Assignment{ClaimedAt: time.UnixMilli(now).UTC(), LocationsMark: reply[4]}
	err = errors.Join(err, unmarshal([]byte(reply[0]), &a.Job), s.decodeLocation(reply[1], &a.Location), unmarshal([]byte(reply[2]), &a.Want))
	if err == nil && a.Job.Packed != nil {
		err = s.unpack(ctx, &a)
	}
	return &a, err
}

// keptLocations bounds a worker's memory for the locations that it has decoded.
const keptLocations = 256

// decodeLocation lets jobs share a location that is unchanged, so nobody may change what it points to.
func (s *Store) decodeLocation(text string, into *rollout.Location) (err error) {
	if known, found := s.locations.Get(text); found {
		*into = known
	} else if err = unmarshal([]byte(text), into); err == nil {
		s.locations.Add(text, *into)
	}
	return err
}

// extendedAtOnce keeps a worker with thousands of claims from holding Redis.
const extendedAtOnce = 250

var extendScript = timed(`
local lost, expiry = {}, ms(now + ARGV[1])
for i = 2, #ARGV do
  if redis.call('ZSCORE', KEYS[1], ARGV[i]) then redis.call('ZADD', KEYS[1], expiry, ARGV[i]) else table.insert(lost, i - 2) end
end
return lost`)

// Extend renews a claim, and reports whether it is still held.
func (s *Store) Extend(ctx context.Context, ticket model.Ticket) (bool, error) {
	lost, err := s.ExtendAll(ctx, []model.Ticket{ticket})
	return err == nil && len(lost) == 0, err
}

// ExtendAll renews claims, and returns those that are no longer held, as far as it came.
func (s *Store) ExtendAll(ctx context.Context, tickets []model.Ticket) (lost []model.Ticket, err error) {
	for some := range slices.Chunk(tickets, extendedAtOnce) {
		args := []any{model.ClaimTTL.Milliseconds()}
		for _, ticket := range some {
			args = append(args, ticket.String())
		}
		indexes, err := extendScript.Run(ctx, s.redis, []string{keyClaims}, args...).Int64Slice()
		if err != nil {
			return lost, err
		}
		for _, i := range indexes {
			lost = append(lost, some[i])
		}
	}
	return lost, nil
}

var reportScript = redis.NewScript(`
local tickets, results, replies = {}, {}, {}
for i = 1, #ARGV, 2 do table.insert(tickets, ARGV[i]) end
redis.call('ZREM', KEYS[2], unpack(tickets))
for i, ticket in ipairs(tickets) do
  replies[i] = redis.call('HDEL', KEYS[1], ticket)
  if replies[i] == 1 then table.insert(results, ARGV[2 * i]) end
end
if #results > 0 then redis.call('RPUSH', KEYS[3], unpack(results)) end
return replies`)

// Report stores how an attempt ended, and reports whether it was still wanted. It is safe to repeat.
func (s *Store) Report(ctx context.Context, result model.Result) (bool, error) {
	encoded, err := json.Marshal(result)
	if err != nil {
		return false, err
	}
	return s.batched(ctx, &s.batches, reportScript, []string{keyJobs, keyClaims, keyResults}, result.Ticket.String(), encoded).Bool()
}

// wantNow begins a lock script. After a restore nothing is wanted, so that a job
// which was in hand does not carry the restored weights to a router.
const wantNow = `
local unconfirmed, replies = redis.call('HEXISTS', KEYS[3], 'unconfirmed') == 1, {}
local function want(app) return not unconfirmed and redis.call('HGET', KEYS[2], app) or '{}' end`

// Its reply is empty for a row whose turn it is not.
var lockScript = timed(wantNow + `
for i = 1, #ARGV, 5 do
  local expiry = tonumber(string.match(redis.call('HGET', KEYS[1], ARGV[i]) or '0', '^%d+'))
  if expiry > now and ARGV[i + 4] ~= '1' then
    table.insert(replies, '')
  else
    redis.call('HSET', KEYS[1], ARGV[i], ms(now + ARGV[i + 3]) .. ' ' .. ARGV[i + 2])
    table.insert(replies, want(ARGV[i + 1]))
  end
end
return replies`)

// Lock gives an attempt its turn at a router that has no compare-and-set, and returns what is
// wanted now. It returns nil if it is another's turn, unless it is told to seize the lock.
func (s *Store) Lock(ctx context.Context, ticket model.Ticket, seize bool) (*model.Want, error) {
	return s.runLock(ctx, lockScript, ticket, model.ClaimTTL.Milliseconds(), seize)
}

var unlockScript = redis.NewScript(wantNow + `
for i = 1, #ARGV, 3 do
  if string.match(redis.call('HGET', KEYS[1], ARGV[i]) or '', ' (.*)$') == ARGV[i + 2] then redis.call('HDEL', KEYS[1], ARGV[i]) end
  table.insert(replies, want(ARGV[i + 1]))
end
return replies`)

// Unlock ends an attempt's turn, and returns what is wanted now.
func (s *Store) Unlock(ctx context.Context, ticket model.Ticket) (*model.Want, error) {
	return s.runLock(ctx, unlockScript, ticket)
}

func (s *Store) runLock(ctx context.Context, script *redis.Script, ticket model.Ticket, args ...any) (*model.Want, error) {
	args = append([]any{ticket.App + "/" + ticket.Location, ticket.App, ticket.Attempt}, args...)
	stored, err := s.batched(ctx, &s.batches, script, []string{keyLocks, keyWants(ticket.Location), keyMeta}, args...).Text()
	if err != nil || stored == "" {
		return nil, err
	}
	var want model.Want
	return &want, unmarshal([]byte(stored), &want)
}
