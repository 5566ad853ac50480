package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// stagingTTL clears up after a restore that died.
	stagingTTL = time.Hour
	// stagingBatch is how many values go in one command, and about how many commands in one round trip.
	stagingBatch = 1000
)

// ErrOccupied means that a restore would replace state, and was not told to.
var ErrOccupied = errors.New("this Redis already has apps or locations")

var swapKeys = []string{keyMeta, keyApps, keyLocations, keyAbsent}

// The script checks all that could stop it before it changes anything, since Redis would not undo half of it.
var swapScript = redis.NewScript(scanKeys + `
local prefix, staging, force = ARGV[1], ARGV[2], ARGV[3] == '1'
if not force and redis.call('EXISTS', KEYS[2], KEYS[3]) > 0 then return 0 end
local meta = KEYS[1]
for _, call in ipairs({{'UNLINK', meta}, {'RENAME', meta, meta}, {'PERSIST', meta}, {'PEXPIREAT', meta, '1'}, {'HSET', meta, '', ''}}) do
  if not redis.acl_check_cmd(unpack(call)) then return redis.error_reply('NOPERM this Redis user may not run ' .. call[1] .. ': add it to the ACL') end
end
local old = scan(prefix .. '*')
for i = 4, #ARGV, 2 do
  if not old[staging .. ARGV[i]] then return redis.error_reply('ERR the uploaded copy is gone: is another restore running?') end
  old[staging .. ARGV[i]] = nil
end
for key in pairs(old) do redis.call('UNLINK', key) end
for i = 4, #ARGV, 2 do
  local key = prefix .. ARGV[i]
  redis.call('RENAME', staging .. ARGV[i], key)
  if ARGV[i + 1] == '0' then redis.call('PERSIST', key) else redis.call('PEXPIREAT', key, ARGV[i + 1]) end
end
redis.call('HSET', meta, 'unconfirmed', '1')
return 1`)

// Restore replaces all state with a backup's, in one step, which also ends the leader's term.
// No scheduler leads and no worker acts from then until Confirm. Without force it returns
// ErrOccupied rather than replace apps or locations.
func (s *Store) Restore(ctx context.Context, in io.Reader, force bool) (Summary, error) {
	a, err := readArchive(in)
	if err != nil {
		return Summary{}, err
	}
	// The script asks again. This only saves the upload.
	switch used, err := s.redis.Exists(ctx, keyApps, keyLocations).Result(); {
	case err != nil:
		return Summary{}, unusable(err)
	case used > 0 && !force:
		return Summary{}, ErrOccupied
	}
	staging := livePrefix + "restore:" + rand.Text() + ":"
	defer a.unstage(context.WithoutCancel(ctx), s.redis, staging)
	if err := a.stage(ctx, s.redis.inOrder(bulkTimeout), staging); err != nil {
		return Summary{}, fmt.Errorf("uploading the backup failed, and the state is unchanged: %w", explained(err))
	}
	args := []any{prefix, staging, force}
	for _, r := range a.records {
		args = append(args, r.Key, r.ExpiresAt)
	}
	switch swapped, err := swapScript.Run(ctx, s.redis.WithTimeout(bulkTimeout), swapKeys, args...).Bool(); {
	case err != nil:
		return Summary{}, fmt.Errorf("replacing the state: %w", explained(err))
	case !swapped:
		return Summary{}, ErrOccupied
	}
	return a.summary(), nil
}

// stage uploads the records beside the state, in small parts, so that a failure costs nothing.
func (a archive) stage(ctx context.Context, client client, staging string) error {
	pipe := client.Pipeline()
	for i, r := range a.records {
		for _, command := range r.commands(staging + r.Key) {
			pipe.Do(ctx, command...)
		}
		pipe.PExpire(ctx, staging+r.Key, stagingTTL)
		if pipe.Len() < stagingBatch && i < len(a.records)-1 {
			continue
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

// unstage frees the memory of an upload that was not used. If that fails, it expires.
func (a archive) unstage(ctx context.Context, client client, staging string) {
	for records := range slices.Chunk(a.records, stagingBatch) {
		keys := make([]string, len(records))
		for i, r := range records {
			keys[i] = staging + r.Key
		}
		if client.Unlink(ctx, keys...).Err() != nil {
			return
		}
	}
}

// commands returns what makes the record under a key, or nil if its values do not fit its type.
func (r record) commands(key string) [][]any {
	values := make([]any, len(r.Values))
	for i, value := range r.Values {
		values[i] = value
	}
	var name string
	switch paired := len(values)%2 == 0; {
	case r.Type == "string" && len(values) == 1:
		name = "SET"
	case r.Type == "list":
		name = "RPUSH"
	case r.Type == "set":
		name = "SADD"
	case r.Type == "hash" && paired:
		name = "HSET"
	case r.Type == "zset" && paired:
		name = "ZADD"
		slices.Reverse(values) // ZADD takes the score before the member, and members in any order.
	case r.Type == "stream":
		return streamCommands(key, r.Values)
	default:
		return nil
	}
	var commands [][]any
	for part := range slices.Chunk(values, stagingBatch) {
		commands = append(commands, append([]any{name, key}, part...))
	}
	return commands
}

func streamCommands(key string, values [][]byte) (commands [][]any) {
	for len(values) > 0 {
		if len(values) < 2 {
			return nil
		}
		count, err := strconv.Atoi(string(values[1]))
		if err != nil || count < 0 || count > len(values)-2 {
			return nil
		}
		command := []any{"XADD", key, values[0]}
		for _, value := range values[2 : 2+count] {
			command = append(command, value)
		}
		commands, values = append(commands, command), values[2+count:]
	}
	return commands
}

// Unconfirmed reports whether restored state is waiting for Confirm, which is why no scheduler leads.
func (s *Store) Unconfirmed(ctx context.Context) (bool, error) {
	return s.redis.HExists(ctx, keyMeta, "unconfirmed").Result()
}

// Confirm lets Tidegate act on restored state, and reports whether any was waiting.
func (s *Store) Confirm(ctx context.Context) (bool, error) {
	removed, err := s.redis.HDel(ctx, keyMeta, "unconfirmed").Result()
	if err != nil {
		return false, unusable(err)
	}
	return removed > 0, nil
}
