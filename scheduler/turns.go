package scheduler

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/model"
)

const (
	// turnWait is far longer than a job takes to reach a free slot.
	turnWait = time.Second
	// turnsLast spans two jobs, since those that began together end together, and for that moment none has waited.
	turnsLast = 10 * time.Second
)

// turns is the last sign that a pool's standing checks take turns.
type turns struct {
	model.Turns
	seenAt time.Time
}

// takingTurns finds the pools in which standing checks wait for each other. running counts
// each pool's that are in a slot: if there is none, the others wait for some other reason.
func (c *census) takingTurns(last map[string]turns, running map[string]int) map[string]turns {
	found := map[string]turns{}
	for pool, workers := range c.workers {
		switch w := c.queues[model.Queue{Pool: pool, Lane: model.LaneMonitor}]; {
		case workers == 0:
		case w.oldest >= turnWait && running[pool] > 0:
			found[pool] = turns{model.Turns{Running: running[pool], Waiting: w.depth}, c.takenAt}
		case c.takenAt.Sub(last[pool].seenAt) < turnsLast:
			found[pool] = last[pool]
		}
	}
	return found
}

// recordTurns tells doctor.
func (t *term) recordTurns(ctx context.Context, found map[string]turns) error {
	if len(found) == 0 {
		return nil
	}
	pools := make(map[string]model.Turns, len(found))
	for pool, turns := range found {
		pools[pool] = turns.Turns
	}
	return t.Store.RecordTurns(ctx, pools)
}
