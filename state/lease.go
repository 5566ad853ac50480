package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

const (
	leaseTTL = 2 * time.Second
	// pollLimit bounds the results, and the timers, that one round takes in, so that a request never waits long.
	pollLimit = 128
	// snapshotTimeout is for the jobs of all apps together, which no limit bounds. If they could not be read, no scheduler could lead.
	snapshotTimeout = 30 * time.Second
)

// Term is one scheduler's time as leader. Every call that it makes is refused once the
// lease is another's, or if Redis has forgotten one of its commits, as after a failover.
// After any error it must be given up. It is not safe for concurrent use.
type Term struct {
	store *Store
	// id is random, because a counter could repeat after a failover.
	id       string
	revision int64
	// trustedUntil is counted on the monotonic clock from before the last renewal was sent.
	trustedUntil time.Time
}

var campaignScript = timed(`
if redis.call('HEXISTS', KEYS[2], 'unconfirmed') == 1 then
  return redis.error_reply('UNCONFIRMED the state was restored from a backup: check it, then run "tidegate restore --confirm"')
end
if tonumber(redis.call('HGET', KEYS[2], 'format') or 0) > tonumber(ARGV[4]) then
  return redis.error_reply('FORMAT the stored state is of a newer format: upgrade this Tidegate')
end
-- A renewal from the future means that the clock was set back. A live leader soon overwrites it.
if math.abs(now - (redis.call('HGET', KEYS[1], 'renewed') or 0)) < tonumber(ARGV[3]) then return -1 end
redis.call('HSET', KEYS[1], 'term', ARGV[1], 'holder', ARGV[2], 'renewed', ms(now))
if not redis.call('HGET', KEYS[2], 'format') then redis.call('HSET', KEYS[2], 'format', ARGV[5]) end
local revision = redis.call('HINCRBY', KEYS[2], 'revision', 1)
-- Stamps that have missed a write begin again.
if tonumber(redis.call('HGET', KEYS[3], '` + fieldStamped + `') or -1) ~= revision - 1 then
  redis.call('DEL', KEYS[3])
  redis.call('HSET', KEYS[3], '` + fieldEpoch + `', ARGV[1])
end
redis.call('HSET', KEYS[3], '` + fieldStamped + `', ms(revision))
return revision`)

// Campaign takes the lease if it is free. It returns nil if another scheduler holds it.
func (s *Store) Campaign(ctx context.Context, holder string) (*Term, error) {
	term := &Term{store: s, id: rand.Text(), trustedUntil: time.Now().Add(leaseTTL)}
	var err error
	term.revision, err = campaignScript.Run(ctx, s.redis, []string{keyLease, keyMeta, keyStamps},
		term.id, holder, leaseTTL.Milliseconds(), model.Format, model.FirstFormat).Int64()
	if err != nil || term.revision < 0 {
		return nil, err
	}
	return term, nil
}

// fenced makes a script that runs only for the leader. It takes the lease and meta keys first,
// and the term and revision as its first arguments.
func fenced(body string) *redis.Script {
	return timed(`
if redis.call('HGET', KEYS[1], 'term') ~= ARGV[1] then return redis.error_reply('DEPOSED the lease is gone or held by another scheduler') end
if redis.call('HGET', KEYS[2], 'revision') ~= ARGV[2] then return redis.error_reply('DEPOSED Redis has forgotten a commit') end
` + body)
}

func (t *Term) run(ctx context.Context, script *redis.Script, keys []string, args ...any) *redis.Cmd {
	ctx, cancel := context.WithDeadline(ctx, t.trustedUntil)
	defer cancel()
	return script.Run(ctx, t.store.redis, append([]string{keyLease, keyMeta}, keys...), append([]any{t.id, t.revision}, args...)...)
}

var resignScript = redis.NewScript(`
if redis.call('HGET', KEYS[1], 'term') == ARGV[1] then return redis.call('DEL', KEYS[1]) end
return 0`)

// Resign frees the lease so that the next leader need not wait, and reports whether it was still this term's to free.
func (t *Term) Resign(ctx context.Context) (bool, error) {
	return resignScript.Run(ctx, t.store.redis, []string{keyLease}, t.id).Bool()
}

var pollScript = fenced(`
local claims, jobs, results, timers, postponed, limit = KEYS[3], KEYS[4], KEYS[5], KEYS[6], KEYS[7], tonumber(ARGV[3])
local led = math.min(math.max(0, now - redis.call('HGET', KEYS[1], 'renewed')), tonumber(ARGV[4]))
redis.call('HSET', KEYS[1], 'renewed', ms(now))
local uptime = redis.call('HINCRBY', KEYS[2], 'uptime', ms(led))
for _, ticket in ipairs(redis.call('ZRANGEBYSCORE', claims, '-inf', ms(now), 'LIMIT', 0, limit)) do
  redis.call('ZREM', claims, ticket)
  if redis.call('HDEL', jobs, ticket) == 1 then redis.call('RPUSH', results, ticket) end
end
for _, ticket in ipairs(redis.call('ZRANGEBYSCORE', postponed, '-inf', ms(now), 'LIMIT', 0, limit)) do
  redis.call('RPUSH', results, ticket)
  redis.call('ZREM', postponed, ticket)
end
local later = redis.call('ZRANGEBYSCORE', timers, '(' .. ms(now), '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
local ready = limit > 0 and redis.call('LRANGE', results, 0, limit - 1) or {}
local reply = {ms(now), ms(uptime), ms(tonumber(later[2] or 0)), ms(#ready)}
for _, result in ipairs(ready) do table.insert(reply, result) end
for _, app in ipairs(redis.call('ZRANGEBYSCORE', timers, '-inf', ms(now), 'LIMIT', 0, limit)) do table.insert(reply, app) end
return reply`)

// Poll renews the lease, turns expired claims into results, and returns what is waiting to be
// decided. Results stay stored until a commit uses them up.
func (t *Term) Poll(ctx context.Context) (model.Poll, error) { return t.poll(ctx, pollLimit) }

// Renew is a Poll that leaves all results and timers waiting.
func (t *Term) Renew(ctx context.Context) (model.Poll, error) { return t.poll(ctx, 0) }

func (t *Term) poll(ctx context.Context, limit int) (model.Poll, error) {
	sent := time.Now()
	reply, err := t.run(ctx, pollScript, []string{keyClaims, keyJobs, keyResults, keyTimers, keyPostponed}, limit, leaseTTL.Milliseconds()).StringSlice()
	if err != nil {
		return model.Poll{}, fmt.Errorf("renewing the lease: %w", err)
	}
	t.trustedUntil = sent.Add(leaseTTL)
	var now, uptime, nextWake, results int64
	for i, number := range []*int64{&now, &uptime, &nextWake, &results} {
		if *number, err = strconv.ParseInt(reply[i], 10, 64); err != nil {
			return model.Poll{}, err
		}
	}
	poll := model.Poll{Now: time.UnixMilli(now).UTC(), Uptime: time.Duration(uptime) * time.Millisecond, Due: reply[4+results:]}
	poll.More = int(results) == limit || len(poll.Due) == limit
	if nextWake != 0 {
		poll.NextWake = time.UnixMilli(nextWake)
	}
	poll.Results = slices.Grow(poll.Results, int(results))
	for _, stored := range reply[4 : 4+results] {
		poll.Results = append(poll.Results, decodeResult(stored))
	}
	return poll, nil
}

// KeepAlive renews the lease if a quarter of it has passed, so that a long round does not lose it.
func (t *Term) KeepAlive(ctx context.Context) error {
	if time.Until(t.trustedUntil) > leaseTTL*3/4 {
		return nil
	}
	_, err := t.Renew(ctx)
	return err
}

// Postpone makes attempts whose results cannot be used now come back as lost at a later time.
func (t *Term) Postpone(ctx context.Context, results []model.Result, until time.Time) error {
	w := newWrites()
	defer w.done()
	for _, result := range results {
		w.add("ZADD", keyPostponed, strconv.FormatInt(until.UnixMilli(), 10), result.Ticket.String())
	}
	return t.write(ctx, w)
}

// decodeResult gives an unreadable result no ticket, so that it is dropped and holds up no other.
func decodeResult(stored string) model.Result {
	var result model.Result
	if unmarshal([]byte(stored), &result) == nil {
		return result
	}
	var lost model.Ticket
	if lost.UnmarshalText([]byte(stored)) == nil {
		return model.LostResult(lost)
	}
	return model.Result{}
}

// Snapshot reads what a new leader keeps in memory.
func (t *Term) Snapshot(ctx context.Context) (model.Snapshot, error) {
	snapshot, err := t.store.fleet(ctx)
	if err != nil {
		return snapshot, err
	}
	pipe := t.store.redis.WithTimeout(snapshotTimeout).Pipeline()
	jobs, meta := pipe.HVals(ctx, keyJobs), pipe.HGetAll(ctx, keyMeta)
	if _, err := pipe.Exec(ctx); err != nil {
		return model.Snapshot{}, err
	}
	var jobsErr, outboxErr, cursorErr error
	snapshot.Jobs, jobsErr = decodeAll[model.Job](jobs.Val())
	snapshot.Outbox, outboxErr = t.store.OwedEvents(ctx)
	if cursor, stored := meta.Val()["cursor"]; stored {
		cursorErr = unmarshal([]byte(cursor), &snapshot.Cursor)
	}
	return snapshot, errors.Join(jobsErr, outboxErr, cursorErr)
}

// fleet reads the part of a snapshot that all apps are decided by.
func (s *Store) fleet(ctx context.Context) (model.Snapshot, error) {
	pipe := s.redis.Pipeline()
	locations, owners := pipe.HVals(ctx, keyLocations), pipe.HGetAll(ctx, keyOwners)
	freezes, watches := pipe.HVals(ctx, keyFreezes), pipe.HVals(ctx, keyWatches)
	policies, environments := pipe.HVals(ctx, keyPolicies), pipe.HVals(ctx, keyEnvironments)
	if _, err := pipe.Exec(ctx); err != nil {
		return model.Snapshot{}, err
	}
	catalog, catalogErr := decodeCatalog(policies.Val(), environments.Val())
	snapshot := model.Snapshot{Policies: catalog.Policies, Environments: catalog.Environments, Owners: map[model.RouteKey]string{}}
	for field, app := range owners.Val() {
		snapshot.Owners[routeKey(field)] = app
	}
	var locationsErr, freezesErr, watchesErr error
	snapshot.Locations, locationsErr = decodeByName(locations.Val(), func(l rollout.Location) string { return l.Name })
	snapshot.Freezes, freezesErr = decodeByName(freezes.Val(), func(f rollout.Freeze) string { return f.Name })
	snapshot.Watches, watchesErr = decodeWatches(watches.Val())
	return snapshot, errors.Join(locationsErr, freezesErr, watchesErr, catalogErr)
}

// Answers returns the answers that some requests were given within the last day.
func (t *Term) Answers(ctx context.Context, requests []model.RequestKey) (map[model.RequestKey]rollout.Answer, error) {
	answers := map[model.RequestKey]rollout.Answer{}
	if len(requests) == 0 {
		return answers, nil
	}
	keys := make([]string, len(requests))
	for i, request := range requests {
		keys[i] = keyAnswer(request)
	}
	values, err := t.store.redis.MGet(ctx, keys...).Result()
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		if stored, found := value.(string); found {
			var answer rollout.Answer
			if err := unmarshal([]byte(stored), &answer); err != nil {
				return nil, err
			}
			answers[requests[i]] = answer
		}
	}
	return answers, nil
}

// Claimed returns the tickets that workers hold now.
func (t *Term) Claimed(ctx context.Context) (map[model.Ticket]bool, error) {
	stored, err := t.store.redis.ZRange(ctx, keyClaims, 0, -1).Result()
	claimed := make(map[model.Ticket]bool, len(stored))
	for _, text := range stored {
		var ticket model.Ticket
		if ticket.UnmarshalText([]byte(text)) == nil {
			claimed[ticket] = true
		}
	}
	return claimed, err
}

// Timed names the apps that have a timer set.
func (t *Term) Timed(ctx context.Context) ([]string, error) {
	return t.store.redis.ZRange(ctx, keyTimers, 0, -1).Result()
}
