package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

// slowAnswer is longer than a change of leader takes.
const slowAnswer = 5 * time.Second

// QueueOptions say as whom to ask, and how long to wait.
type QueueOptions struct {
	Actor string
	// Patient waits for an answer until the context ends, rather than for as long as Client does.
	Patient bool
	// Notify is told when an answer is slow in coming.
	Notify func(message string)
}

// Queue submits and follows requests as Client does, but through NATS alone.
// Follow is safe for concurrent use, once every Submit has returned.
type Queue struct {
	nats    *queue.Client
	options QueueOptions
	// answers keeps the events that carried the verdicts, since each marks a place in the stream.
	answers map[model.RequestKey]rollout.Event
}

// NewQueue uses a connection that stays the caller's to close.
func NewQueue(nats *queue.Client, options QueueOptions) *Queue {
	return &Queue{nats: nats, options: options, answers: map[model.RequestKey]rollout.Event{}}
}

// Submit publishes a document and returns the verdict; a rejection is an answer, not an error.
func (q *Queue) Submit(ctx context.Context, id string, document rollout.Document) (rollout.Answer, error) {
	waiting := ctx
	if !q.options.Patient {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, defaultTiming.request)
		defer cancel()
	}
	slow := time.AfterFunc(slowAnswer, func() { q.options.Notify("no scheduler has answered yet; waiting for one") })
	defer slow.Stop()
	event, err := q.nats.Submit(waiting, queue.Request{ID: id, Actor: q.options.Actor, Document: document})
	switch {
	case err == nil:
		q.answers[model.RequestKey{App: event.Data.App, ID: id}] = event
		return model.AnswerOf(event), nil
	case errors.Is(err, queue.ErrUnanswered) && waiting.Err() != nil:
		data := rollout.EventData{App: document.App(), RequestID: id, Reason: "NoLeader", Message: err.Error()}
		return rollout.Answer{Verdict: rollout.RequestQueued, EventData: data}, cutShort(ctx, ErrQueued)
	}
	return rollout.Answer{}, cutShort(ctx, err)
}

// Follow reports what events tell of the rollout that an answer from Submit names, until it has ended or is blocked.
func (q *Queue) Follow(ctx context.Context, accepted rollout.Answer, report func(rollout.VersionStatus, *rollout.Serving)) error {
	track := newTrack(q.answers[model.RequestKey{App: accepted.App, ID: accepted.RequestID}])
	known := settled(accepted.Phase)
	events := q.reader(ctx, accepted.App)(true)
	if known {
		events = q.nats.Events(ctx, queue.Filter{App: accepted.App}) // The details are not worth a wait.
	}
	for event, err := range events {
		switch {
		case err != nil && known:
			q.options.Notify(fmt.Sprintf("the outcome is known, but not its details: %v", err))
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return err
		case known:
			track.explain(event)
		case track.losesTrail(event):
			return outcomeUnknown(accepted.App)
		case track.take(event):
			report(track.status, track.serving)
			if track.over() {
				return nil
			}
		}
	}
	track.catchUp()
	report(track.status, track.serving)
	return nil
}
