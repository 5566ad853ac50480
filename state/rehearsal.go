package state

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/core/ships"
	"github.com/tidegate/tidegate/internal/model"
)

// Rehearsal reads what a leader would decide some distinct apps' requests by. It needs no lease, and changes nothing.
func (s *Store) Rehearsal(ctx context.Context, apps []string) (model.Rehearsal, error) {
	return s.RehearsalWithin(ctx, apps, func(int) error { return nil })
}

// RehearsalWithin is Rehearsal with a budget. It tells charge how many bytes each record takes, and stops if that fails.
func (s *Store) RehearsalWithin(ctx context.Context, apps []string, charge func(size int) error) (r model.Rehearsal, err error) {
	r.Charge = charge
	if r.Fleet, err = s.fleet(ctx); err != nil {
		return r, err
	}
	if r.Processes, err = s.Processes(ctx); err != nil {
		return r, err
	}
	uptime, err := s.redis.HGet(ctx, keyMeta, "uptime").Int64()
	if err != nil && !errors.Is(err, redis.Nil) {
		return r, err
	}
	r.Uptime, r.Apps = time.Duration(uptime)*time.Millisecond, map[string]model.Loaded{}
	// A leader also reads the apps that their Ships need, and follows those needs in turn to find a cycle.
	const recordsPerRead, maxNeeded = 16, 256
	for limit := len(apps) + maxNeeded; len(r.Apps) < min(len(apps), limit); {
		batches, err := s.Batches(ctx, apps[len(r.Apps):min(len(apps), len(r.Apps)+recordsPerRead)])
		if err != nil {
			return r, err
		}
		names := batches[0]
		records, err := s.Apps(ctx, names)
		if err != nil {
			return r, err
		}
		for i, record := range records {
			if r.Apps[names[i]] = record; record.Err == nil {
				if err := charge(record.App.Weight()); err != nil {
					return r, err
				}
				apps = append(slices.Clip(apps), slices.DeleteFunc(ships.Needed(record.App), func(name string) bool { return slices.Contains(apps, name) })...)
			}
		}
	}
	return r, nil
}
