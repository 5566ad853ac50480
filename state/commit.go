package state

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/model"
)

// answerTTL matches how long the request stream keeps a message.
const answerTTL = 24 * time.Hour

// The script only plays commands back. Redis does not undo a script that fails halfway, so it
// first asks whether the user may run each kind. The embedded stand-in has no ACLs to ask.
var commitScript = fenced(`
local asked, i = {}, 3
while redis.acl_check_cmd and i <= #ARGV do
  local command, last = ARGV[i], i + 2 + ARGV[i + 2]
  if not asked[command] and not redis.acl_check_cmd(command, KEYS[tonumber(ARGV[i + 1])], unpack(ARGV, i + 3, last)) then
    return redis.error_reply('NOPERM this Redis user may not run ' .. command .. ': add it to the ACL')
  end
  asked[command], i = true, last + 1
end
i = 3
while i <= #ARGV do
  local last = i + 2 + ARGV[i + 2]
  redis.call(ARGV[i], KEYS[tonumber(ARGV[i + 1])], unpack(ARGV, i + 3, last))
  i = last + 1
end
return redis.call('HINCRBY', KEYS[2], 'revision', 1)`)

// Commit stores decisions, with their timers and the jobs and events that they owe, in one write.
func (t *Term) Commit(ctx context.Context, commit model.Commit) error {
	w := newWrites()
	defer w.done()
	for _, change := range commit.Changes {
		w.record(change)
		w.stamp(change)
		w.share(change)
		w.jobsAndTimer(change)
	}
	for name, location := range commit.Locations {
		if put(w, keyLocations, name, location); location == nil {
			w.add("HDEL", keyConditions, name)
			w.add("HDEL", keySurveys, name)
			w.add("DEL", keySightings(name))
		}
	}
	if len(commit.Locations) > 0 {
		w.add("HSET", keyMeta, "locations", rand.Text())
	}
	for location, watch := range commit.Watches {
		put(w, keyWatches, location, watch)
	}
	for name, freeze := range commit.Freezes {
		put(w, keyFreezes, name, freeze)
	}
	putCatalog(w, keyPolicies, commit.Policies)
	putCatalog(w, keyEnvironments, commit.Environments)
	w.issue(commit.Issued)
	for key, answer := range commit.Answers {
		w.add("SET", keyAnswer(key), encode(w, answer), "PX", strconv.FormatInt(answerTTL.Milliseconds(), 10))
	}
	if commit.Cursor != nil {
		w.add("HSET", keyMeta, "cursor", encode(w, commit.Cursor))
	}
	w.dropFirst(keyResults, commit.ResultsUsed)
	w.dropFirst(keyOutbox, commit.EventsSent)
	for _, event := range commit.Events {
		w.add("RPUSH", keyOutbox, encode(w, event))
	}
	return t.write(ctx, w)
}

func (t *Term) write(ctx context.Context, w *writes) error {
	if w.err != nil || len(w.commands) == 0 {
		return w.err
	}
	w.add("HSET", keyStamps, fieldStamped, strconv.FormatInt(t.revision+1, 10))
	keys, args := w.flatten()
	revision, err := t.run(ctx, commitScript, keys, args...).Int64()
	if err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	t.revision = revision
	return nil
}

// writes is a list of commands. Only those on one key have an order.
type writes struct {
	commands []*command
	// last holds the latest command on each key.
	last map[string]*command
	// encoded holds the JSON that the commands' arguments point into.
	encoded *bytes.Buffer
	err     error
}

// buffers spares the collector a commit's JSON.
var buffers = sync.Pool{New: func() any { return &bytes.Buffer{} }}

func newWrites() *writes {
	return &writes{last: map[string]*command{}, encoded: buffers.Get().(*bytes.Buffer)}
}

// done comes once Redis has answered, or the call has failed.
func (w *writes) done() {
	w.encoded.Reset()
	buffers.Put(w.encoded)
}

type command struct {
	name, key string
	args      []any
}

// maxArgs keeps a command well within what Lua can unpack.
const maxArgs = 1000

// add joins a command to the one before it on its key, if it is of a kind that takes many values.
func (w *writes) add(name, key string, args ...any) {
	if last := w.last[key]; last != nil && last.name == name && len(last.args) < maxArgs && takesMany(name) {
		last.args = append(last.args, args...)
		return
	}
	w.last[key] = &command{name, key, args}
	w.commands = append(w.commands, w.last[key])
}

func takesMany(name string) bool {
	return slices.Contains([]string{"HSET", "HDEL", "RPUSH", "ZADD", "ZREM", "SADD", "SREM"}, name)
}

// flatten returns the commands in the form that the commit script takes.
func (w *writes) flatten() (keys []string, args []any) {
	index, size := make(map[string]int, len(w.last)), 0
	for _, c := range w.commands {
		size += 3 + len(c.args)
	}
	keys, args = make([]string, 0, len(w.last)), make([]any, 0, size)
	for _, c := range w.commands {
		if index[c.key] == 0 {
			keys = append(keys, c.key)
			index[c.key] = len(keys) + 2 // The fence's two keys come first.
		}
		args = append(append(args, c.name, index[c.key], len(c.args)), c.args...)
	}
	return keys, args
}

func encode[T any](w *writes, value T) []byte {
	from := w.encoded.Len()
	w.err = errors.Join(w.err, json.NewEncoder(w.encoded).Encode(value))
	return bytes.TrimSuffix(w.encoded.Bytes()[from:], []byte("\n"))
}

// put stores a hash field, or deletes it if the value is nil.
func put[T any](w *writes, key, field string, value *T) {
	if value == nil {
		w.add("HDEL", key, field)
		return
	}
	w.add("HSET", key, field, encode(w, value))
}

func (w *writes) dropFirst(list string, count int) {
	if count > 0 {
		w.add("LTRIM", list, strconv.Itoa(count), "-1")
	}
}

// record stores the parts of an app that changed.
func (w *writes) record(change model.Change) {
	app, key := change.App, keyApp(change.App.Name)
	if change.Header {
		put(w, key, fieldHeader, &app.Header)
	}
	if change.Header || change.Deleted {
		w.phases(change)
	}
	if change.History {
		put(w, key, fieldHistory, &app.History)
	}
	if len(change.Specs)+len(change.Manifests) > 0 || change.Declared {
		w.add("SADD", keyApps, app.Name)
	}
	if change.Declared {
		put(w, key, fieldDeclared, app.Declared)
	}
	for _, number := range change.Manifests {
		put(w, key, fieldShip+strconv.Itoa(number), app.Manifests[number])
	}
	for _, number := range change.Specs {
		put(w, key, fieldSpec+strconv.Itoa(number), app.Specs[number])
	}
	for _, number := range change.Trails {
		put(w, key, fieldTrail+strconv.Itoa(number), app.Trails[number])
	}
	for _, location := range change.Sites {
		put(w, key, fieldSite+location, app.Sites[location])
	}
	for _, location := range change.Wants {
		var want *model.Want
		if site := app.Sites[location]; site != nil && len(site.Want.Routes) > 0 {
			want = &site.Want
		}
		if put(w, keyWants(location), app.Name, want); want == nil {
			w.add("HDEL", keySightings(location), app.Name)
		}
	}
	for _, route := range change.Claimed {
		w.add("HSET", keyOwners, ownerField(route), app.Name)
	}
	for _, route := range change.Released {
		w.add("HDEL", keyOwners, ownerField(route))
	}
	if change.Deleted {
		w.add("DEL", key)
		w.add("SREM", keyApps, app.Name)
	}
}

// jobsAndTimer stores what an app has yet to do.
func (w *writes) jobsAndTimer(change model.Change) {
	for _, job := range change.Died {
		put(w, keyDead, job.ID, &job)
	}
	for _, id := range change.Cleared {
		w.add("HDEL", keyDead, id)
	}
	w.issue(change.Issued)
	for _, ticket := range change.Withdrawn {
		w.add("HDEL", keyJobs, ticket.String())
		w.add("ZREM", keyClaims, ticket.String())
	}
	if change.WakeAt.IsZero() {
		w.add("ZREM", keyTimers, change.App.Name)
		return
	}
	// Rounded up, or the app would be woken just before its time, again and again.
	wake := change.WakeAt.Add(time.Millisecond - 1).UnixMilli()
	w.add("ZADD", keyTimers, strconv.FormatInt(wake, 10), change.App.Name)
}

func (w *writes) issue(jobs []model.Job) {
	for _, job := range jobs {
		put(w, keyJobs, job.Ticket.String(), &job)
	}
}
