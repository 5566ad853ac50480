package state

import (
	"context"
	"fmt"
	"strconv"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
)

// keptShared bounds a worker's memory for shared parts, each of which is at most about as large as a document.
const keptShared = 64

// sharedParts holds those that were last read, by digest.
type sharedParts struct {
	kept  *lru.Cache[string, *model.Shared]
	reads singleflight.Group
}

// unpack makes a claimed job whole.
func (s *Store) unpack(ctx context.Context, a *model.Assignment) error {
	packed, parts := a.Job.Packed, &s.shared
	// A run's jobs are all claimed at about the same time, and one read serves them.
	shared, err, _ := parts.reads.Do(a.Job.Ticket.App+"/"+packed.Digest, func() (any, error) {
		if shared, found := parts.kept.Get(packed.Digest); found {
			return shared, nil
		}
		shared, err := s.readShared(ctx, a.Job.Ticket.App, packed)
		if err == nil {
			parts.kept.Add(packed.Digest, shared)
		}
		return shared, err
	})
	if err != nil {
		return fmt.Errorf("reading the checks and workload of rollout %d: %w", packed.Number, err)
	}
	return plan.Unpack(&a.Job, shared.(*model.Shared), a.Location)
}

func (s *Store) readShared(ctx context.Context, app string, packed *model.Packed) (*model.Shared, error) {
	stored, err := s.redis.HGet(ctx, keyShared(app), strconv.Itoa(packed.Number)).Bytes()
	if err != nil {
		return nil, err
	}
	// Numbers start over when an app is released.
	if digest := model.Digest(stored); digest != packed.Digest {
		return nil, fmt.Errorf("they have the digest %.12s, and the job was issued for %.12s", digest, packed.Digest)
	}
	var shared model.Shared
	return &shared, unmarshal(stored, &shared)
}

// share stores the parts that a change's jobs need. Each goes when its spec does.
func (w *writes) share(change model.Change) {
	key := keyShared(change.App.Name)
	for _, number := range change.Specs {
		if change.App.Specs[number] == nil {
			w.add("HDEL", key, strconv.Itoa(number))
		}
	}
	for number, shared := range change.Shared {
		w.add("HSET", key, strconv.Itoa(number), shared)
	}
	if change.Deleted {
		w.add("DEL", key)
	}
}
