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
)

var claimScript = timed(`
local job = redis.call('HGET', KEYS[1], ARGV[1])
if not job or redis.call('HEXISTS', KEYS[5], 'unconfirmed') == 1 then return {} end
if redis.call('ZADD', KEYS[2], 'NX', ms(now + ARGV[4]), ARGV[1]) == 0 then return {} end
return {job, redis.call('HGET', KEYS[3], ARGV[2]) or '{}', redis.call('HGET', KEYS[4], ARGV[3]) or '{}', ms(now), redis.call('HGET', KEYS[5], 'locations') or ''}`)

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
	err = errors.Join(err,
		unmarshal([]byte(reply[0]), &a.Job),
		unmarshal([]byte(reply[1]), &a.Location),
		unmarshal([]byte(reply[2]), &a.Want))
	if err == nil && a.Job.Packed != nil {
		err = s.unpack(ctx, &a)
	}
	return &a, err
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
redis.call('ZREM', KEYS[2], ARGV[1])
if redis.call('HDEL', KEYS[1], ARGV[1]) == 0 then return 0 end
redis.call('RPUSH', KEYS[3], ARGV[2])
return 1`)

// Report stores how an attempt ended, and reports whether it was still wanted. It is safe to repeat.
func (s *Store) Report(ctx context.Context, result model.Result) (bool, error) {
	encoded, err := json.Marshal(result)
	if err != nil {
		return false, err
	}
	return s.batched(ctx, &s.batches, reportScript, []string{keyJobs, keyClaims, keyResults}, result.Ticket.String(), encoded).Bool()
}

// wantNow ends a lock script. After a restore nothing is wanted, so that a job
// which was in hand does not carry the restored weights to a router.
const wantNow = `
if redis.call('HEXISTS', KEYS[3], 'unconfirmed') == 1 then return '{}' end
return redis.call('HGET', KEYS[2], ARGV[2]) or '{}'`

var lockScript = timed(`
local expiry = tonumber(string.match(redis.call('HGET', KEYS[1], ARGV[1]) or '0', '^%d+'))
if expiry > now and ARGV[5] ~= '1' then return false end
redis.call('HSET', KEYS[1], ARGV[1], ms(now + ARGV[4]) .. ' ' .. ARGV[3])` + wantNow)

// Lock gives an attempt its turn at a router that has no compare-and-set, and returns what is
// wanted now. It returns nil if it is another's turn, unless it is told to seize the lock.
func (s *Store) Lock(ctx context.Context, ticket model.Ticket, seize bool) (*model.Want, error) {
	want, err := s.runLock(ctx, lockScript, ticket, model.ClaimTTL.Milliseconds(), seize)
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return want, err
}

var unlockScript = redis.NewScript(`
if string.match(redis.call('HGET', KEYS[1], ARGV[1]) or '', ' (.*)$') == ARGV[3] then redis.call('HDEL', KEYS[1], ARGV[1]) end` + wantNow)

// Unlock ends an attempt's turn, and returns what is wanted now.
func (s *Store) Unlock(ctx context.Context, ticket model.Ticket) (*model.Want, error) {
	return s.runLock(ctx, unlockScript, ticket)
}

func (s *Store) runLock(ctx context.Context, script *redis.Script, ticket model.Ticket, args ...any) (*model.Want, error) {
	args = append([]any{ticket.App + "/" + ticket.Location, ticket.App, ticket.Attempt}, args...)
	stored, err := s.batched(ctx, &s.batches, script, []string{keyLocks, keyWants(ticket.Location), keyMeta}, args...).Text()
	if err != nil {
		return nil, err
	}
	var want model.Want
	return &want, unmarshal([]byte(stored), &want)
}
