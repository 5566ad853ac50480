package state

import (
	"context"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// phases keeps the index from which unfinished rollouts are counted without reading any app.
func (w *writes) phases(change model.Change) {
	var phases []string
	for _, v := range change.App.Versions {
		if v.Stage != model.StageEnded {
			phases = append(phases, string(v.Standing.Phase))
		}
	}
	for _, ship := range change.App.Ships {
		if ship.Waiting() {
			phases = append(phases, string(ship.Standing.Phase))
		}
	}
	if len(phases) == 0 || change.Deleted {
		w.add("HDEL", keyPhases, change.App.Name)
		return
	}
	w.add("HSET", keyPhases, change.App.Name, strings.Join(phases, " "))
}

// Counts returns how many unfinished rollouts and waiting Ships are in each phase, and how many jobs are dead.
func (s *Store) Counts(ctx context.Context) (rollouts map[rollout.Phase]int, deadJobs int, err error) {
	pipe := s.redis.Pipeline()
	apps, dead := pipe.HVals(ctx, keyPhases), pipe.HLen(ctx, keyDead)
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, 0, err
	}
	rollouts = map[rollout.Phase]int{}
	for _, phases := range apps.Val() {
		for phase := range strings.FieldsSeq(phases) {
			rollouts[rollout.Phase(phase)]++
		}
	}
	return rollouts, int(dead.Val()), nil
}

// Routed reports, for each of some locations, whether any app has a route there.
func (s *Store) Routed(ctx context.Context, locations []rollout.LocationStatus) ([]bool, error) {
	pipe := s.redis.Pipeline()
	apps := make([]*redis.IntCmd, len(locations))
	for i, location := range locations {
		apps[i] = pipe.HLen(ctx, keyWants(location.Name))
	}
	_, err := pipe.Exec(ctx)
	routed := make([]bool, len(locations))
	for i := range apps {
		routed[i] = apps[i].Val() > 0
	}
	return routed, err
}

// OwedSince is OwedEvents, with the time of the first.
func (s *Store) OwedSince(ctx context.Context) (count int, since time.Time, err error) {
	stored, err := s.redis.LRange(ctx, keyOutbox, 0, 0).Result()
	if err != nil || len(stored) == 0 {
		return 0, since, err
	}
	first, err := decodeAll[rollout.Event](stored)
	if err != nil {
		return 0, since, err
	}
	count, err = s.OwedEvents(ctx)
	return count, first[0].Time, err
}
