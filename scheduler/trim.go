package scheduler

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/sleep"
)

const (
	// The cursor is looked at this often while it moves, so that a burst of requests seldom waits for room.
	busyTrimPause = 10 * time.Millisecond
	// restingTrim is the time between trims while it does not.
	restingTrim = time.Second
)

// makeRoom drops answered requests that are in the way of new ones, until ctx ends. It goes by the stored
// cursor and needs no lease, so a scheduler on standby does it for a leader of the first release, which does not.
func makeRoom(ctx context.Context, config Config) {
	trim := config.Broker.Trimmer()
	var last model.Cursor
	var trimmed time.Time
	failing := false
	for pause := time.Duration(0); sleep.For(ctx, pause); {
		pause = min(pause+busyTrimPause, restingTrim/2)
		cursor, err := config.Store.Cursor(ctx)
		if err != nil || !config.Broker.Connected() { // The campaign logs both.
			pause = heartbeat
			continue
		}
		if cursor.Sequence != last.Sequence && !failing {
			pause = busyTrimPause
		} else if time.Since(trimmed) < restingTrim {
			continue
		}
		err = trim(ctx, cursor)
		if err != nil && !failing && ctx.Err() == nil {
			config.Log.Warn().Err(err).Msg("cannot make room for requests; trying again")
		}
		last, trimmed, failing = cursor, time.Now(), err != nil
	}
}
