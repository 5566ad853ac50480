package state

import (
	"context"
	"crypto/rand"
	"strconv"

	"github.com/tidegate/tidegate/internal/model"
)

// These fields of the stamps have names that no app can have.
const (
	// fieldStamped is the last revision that the stamps cover. A leader of the first release leaves it behind.
	fieldStamped = "_revision"
	// fieldEpoch changes when the stamps begin again.
	fieldEpoch = "_epoch"
)

// stamp is random, since a revision may be used again after a failover of Redis.
func (w *writes) stamp(change model.Change) {
	if change.App.Exists() {
		w.add("HSET", keyStamps, change.App.Name, rand.Text()[:13])
	} else {
		w.add("HDEL", keyStamps, change.App.Name)
	}
}

// Stamps returns, for each app, a text that is another once its record has changed. Read it before the record.
func (s *Store) Stamps(ctx context.Context) (map[string]string, error) {
	pipe := s.redis.Pipeline()
	before := pipe.HMGet(ctx, keyMeta, "revision")
	names, stored := pipe.SMembers(ctx, keyApps), pipe.HGetAll(ctx, keyStamps)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, err
	}
	revision, _ := before.Val()[0].(string) // It is missing until the first election.
	written, _ := strconv.ParseInt(revision, 10, 64)
	stamped, _ := strconv.ParseInt(stored.Val()[fieldStamped], 10, 64)
	epoch := stored.Val()[fieldEpoch]
	if stamped < written {
		epoch = revision // Any record may have changed with each.
	}
	stamps := make(map[string]string, len(names.Val()))
	for _, name := range names.Val() {
		stamps[name] = epoch + "/" + stored.Val()[name]
	}
	return stamps, nil
}
