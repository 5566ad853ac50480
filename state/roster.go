package state

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

var pulseScript = timed(`
for _, id in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', ms(now))) do
  redis.call('HDEL', KEYS[1], id)
  redis.call('ZREM', KEYS[2], id)
end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return redis.call('ZADD', KEYS[2], ms(now + ARGV[3]), ARGV[1])`)

// Attend lists a process among the live ones until ctx ends. While Redis is away it keeps trying.
func (s *Store) Attend(ctx context.Context, process rollout.Process) {
	process.Format = model.Format
	encoded, _ := json.Marshal(process) // It holds nothing that cannot be encoded.
	pulse := time.NewTicker(model.ClaimTTL / 4)
	defer pulse.Stop()
	// Not ctx itself: a renewal that was cancelled could still land after the last one, which takes the process off the list.
	calls := context.WithoutCancel(ctx)
	for {
		pulseScript.Run(calls, s.redis, []string{keyProcesses, keyPulses}, process.ID, encoded, model.ClaimTTL.Milliseconds())
		select {
		case <-pulse.C:
		case <-ctx.Done():
			pulseScript.Run(calls, s.redis, []string{keyProcesses, keyPulses}, process.ID, encoded, 0)
			return
		}
	}
}

var rosterScript = timed(`
local lease = redis.call('HMGET', KEYS[3], 'holder', 'renewed')
local reply = {tonumber(lease[2] or 0) + ARGV[1] > now and lease[1] or ''}
for _, id in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '(' .. ms(now), '+inf')) do
  table.insert(reply, redis.call('HGET', KEYS[1], id))
end
return reply`)

// Processes lists the live schedulers and workers.
func (s *Store) Processes(ctx context.Context) ([]rollout.Process, error) {
	reply, err := rosterScript.Run(ctx, s.redis, []string{keyProcesses, keyPulses, keyLease}, leaseTTL.Milliseconds()).StringSlice()
	if err != nil {
		return nil, err
	}
	processes, err := decodeAll[rollout.Process](reply[1:])
	for i := range processes {
		processes[i].Leader = processes[i].ID == reply[0]
	}
	slices.SortFunc(processes, func(a, b rollout.Process) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.ID, b.ID))
	})
	return processes, err
}
