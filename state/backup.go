package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// bulkTimeout bounds a call that moves all of the state.
const bulkTimeout = 5 * time.Minute

// Summary describes a backup.
type Summary struct {
	// TakenAt is by Redis's clock.
	TakenAt         time.Time
	Apps, Locations int
}

// scanKeys defines a Lua function that returns the keys which match a pattern, as a set.
const scanKeys = `
local function scan(pattern)
  local keys, cursor = {}, '0'
  repeat
    local page = redis.call('SCAN', cursor, 'MATCH', pattern, 'COUNT', 10000)
    for _, key in ipairs(page[2]) do keys[key] = true end
    cursor = page[1]
  until cursor == '0'
  return keys
end
`

// One script reads everything, which is what makes the snapshot consistent. It knows Redis's
// types and none of Tidegate's records. It writes nothing, so a replica can run it too.
// It declares no key, which would take the right to write it.
var snapshotScript = timed(scanKeys + `
local read = {
  string = function(key) return {redis.call('GET', key)} end,
  hash = function(key) return redis.call('HGETALL', key) end,
  list = function(key) return redis.call('LRANGE', key, 0, -1) end,
  set = function(key) return redis.call('SMEMBERS', key) end,
  zset = function(key) return redis.call('ZRANGE', key, 0, -1, 'WITHSCORES') end,
  stream = function(key)
    local values = {}
    for _, entry in ipairs(redis.call('XRANGE', key, '-', '+')) do
      table.insert(values, entry[1])
      table.insert(values, ms(#entry[2]))
      for _, value in ipairs(entry[2]) do table.insert(values, value) end
    end
    return values
  end,
}
redis.call('TYPE', ARGV[3])
local reply = {now}
for key in pairs(scan(ARGV[1] .. '*')) do
  local kind = redis.call('TYPE', key).ok
  if key:sub(1, #ARGV[2]) ~= ARGV[2] and kind ~= 'none' then
    if not read[kind] then return redis.error_reply('ERR key ' .. key .. ' has type ' .. kind .. ', which a backup cannot hold') end
    table.insert(reply, {key, kind, redis.call('PEXPIRETIME', key), read[kind](key)})
  end
end
return reply`)

// Backup writes all state, as it was at one moment, in the form that Restore reads.
func (s *Store) Backup(ctx context.Context, out io.Writer) (Summary, error) {
	if err := s.Check(ctx); err != nil {
		return Summary{}, err
	}
	reply, err := snapshotScript.Run(ctx, s.redis.WithTimeout(bulkTimeout), nil, prefix, livePrefix, keyAbsent).Slice()
	if err != nil {
		return Summary{}, fmt.Errorf("reading the state: %w", explained(err))
	}
	a := archive{takenAt: time.UnixMilli(reply[0].(int64)).UTC()}
	for _, item := range reply[1:] {
		if r := recordOf(item.([]any)); len(r.Values) > 0 { // Only a stream can be empty.
			a.records = append(a.records, r)
		}
	}
	slices.SortFunc(a.records, func(a, b record) int { return strings.Compare(a.Key, b.Key) })
	summary := a.summary()
	if summary.Apps+summary.Locations == 0 {
		// Otherwise the first scheduled backup after a loss would overwrite the last good one.
		return Summary{}, errors.New("this Redis holds no apps or locations, so there is nothing to back up: check its address and database number")
	}
	return summary, a.write(out)
}

// recordOf takes one key from the snapshot script's reply.
func recordOf(fields []any) record {
	r := record{Key: strings.TrimPrefix(fields[0].(string), prefix), Type: fields[1].(string), ExpiresAt: max(0, fields[2].(int64))}
	for _, value := range fields[3].([]any) {
		r.Values = append(r.Values, []byte(value.(string)))
	}
	return r
}

func (a archive) summary() Summary {
	return Summary{TakenAt: a.takenAt, Apps: len(a.values(keyApps)), Locations: len(a.values(keyLocations)) / 2}
}

// stateFormat is the format of the records in the archive, as opposed to that of the file.
func (a archive) stateFormat() int {
	for field := range slices.Chunk(a.values(keyMeta), 2) {
		if string(field[0]) == "format" {
			format, _ := strconv.Atoi(string(field[len(field)-1])) // What is not a number is not newer.
			return format
		}
	}
	return 0
}

func (a archive) values(key string) [][]byte {
	if i := slices.IndexFunc(a.records, func(r record) bool { return prefix+r.Key == key }); i >= 0 {
		return a.records[i].Values
	}
	return nil
}
