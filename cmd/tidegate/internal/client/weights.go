package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// Ending is what came of a Weights or Endpoints request. Its phase is Completed if all that it asked for is so.
type Ending struct {
	Phase           rollout.Phase
	Reason, Message string
	Serving         *rollout.Serving
}

// AwaitWeights waits until an accepted Weights request is reached, or no longer can be without a person.
// It goes by events, since status says nothing of weights once they have given all traffic to one version.
func (c *Client) AwaitWeights(ctx context.Context, id string, weights rollout.Weights) (Ending, error) {
	return awaitWeights(ctx, c.reader(ctx, weights.App), id, weights)
}

// AwaitWeights is Client's, through NATS.
func (q *Queue) AwaitWeights(ctx context.Context, id string, weights rollout.Weights) (Ending, error) {
	return awaitWeights(ctx, q.reader(ctx, weights.App), id, weights)
}

func awaitWeights(ctx context.Context, read eventReader, id string, weights rollout.Weights) (Ending, error) {
	return await(ctx, read, id, weights.Environment, func(event rollout.Event, environment string) Ending {
		weights.Environment = environment
		return endingOf(event, id, weights)
	})
}

// await reads on from a request's answer, until meaning finds an event that ends the request in its environment.
func await(ctx context.Context, read eventReader, id, environment string, meaning func(event rollout.Event, environment string) Ending) (Ending, error) {
	var ending Ending
	var unknown error
	started, seen := false, map[string]bool{}
	take := func(event rollout.Event) {
		if seen[event.ID] {
			return
		}
		seen[event.ID] = true
		switch {
		case event.Type == rollout.EventRequestAccepted && event.Data.RequestID == id && !event.Data.Repeat:
			started, ending, unknown = true, Ending{}, nil // An id may be used again after a day, and its last use is meant.
			environment = event.Data.Environment
		case started && (ending.Phase == "" || ending.Phase == rollout.PhaseBlocked):
			if event.Type == rollout.EventEventsDropped {
				ending, unknown = Ending{}, outcomeUnknown(event.Data.App)
			} else if next := meaning(event, environment); next.Phase != "" || event.Data.Request == string(rollout.ActionReplay) {
				ending = next
			}
		}
	}
	// The stored events are all read first, since a later one can undo an ending, as a replay does.
	for _, follow := range []bool{false, true} {
		for event, err := range read(follow) {
			if err != nil {
				return Ending{}, cmp.Or(context.Cause(ctx), err)
			}
			if take(event); follow && (ending.Phase != "" || unknown != nil) {
				break
			}
		}
		if ending.Phase != "" {
			break
		}
		if unknown != nil {
			return Ending{}, unknown
		}
		started = true // The answer may have been lost with its stream.
	}
	return ending, nil
}

var withdrawals = []rollout.EventType{
	rollout.EventRolloutRollingBack, rollout.EventRolloutRolledBack, rollout.EventRolloutSuperseded, rollout.EventRolloutKilled,
}

// endingOf returns what an event after the request's answer means for it, or the zero Ending.
func endingOf(event rollout.Event, id string, weights rollout.Weights) Ending {
	data := event.Data
	here := data.Environment == status.Named(weights.Environment)
	switch {
	case event.Type == rollout.EventWeightsReached && data.RequestID == id:
		return Ending{rollout.PhaseCompleted, data.Reason, data.Message, servingOf(data)}
	case here && event.Type == rollout.EventJobDead:
		return Ending{rollout.PhaseBlocked, data.Reason, data.Message, servingOf(data)}
	case here && slices.Contains(withdrawals, event.Type) && weights.Weights[data.Version] > 0:
		return Ending{rollout.PhaseRolledBack, data.Reason, data.Version + " loses its share: " + data.Message, servingOf(data)}
	case event.Type == rollout.EventWeightsDropped && data.RequestID == id:
		return Ending{rollout.PhaseSuperseded, data.Reason, data.Message, servingOf(data)}
	}
	return Ending{}
}
