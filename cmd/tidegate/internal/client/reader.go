package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"

	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

// eventReader yields an app's events from the oldest that is kept. One may come twice.
type eventReader func(follow bool) iter.Seq2[rollout.Event, error]

func (c *Client) reader(ctx context.Context, app string) eventReader {
	return inTurn(ctx, c.options.Notify, func(follow bool) iter.Seq2[rollout.Event, error] { return c.Events(ctx, app, "", "", follow) })
}

func (q *Queue) reader(ctx context.Context, app string) eventReader {
	return inTurn(ctx, q.options.Notify, func(follow bool) iter.Seq2[rollout.Event, error] {
		return q.nats.Events(ctx, queue.Filter{App: app, Follow: follow})
	})
}

// inTurn waits for as long as other readers leave no room. The request is accepted by then, and to fail would say that it was not.
func inTurn(ctx context.Context, notify func(string), read eventReader) eventReader {
	return func(follow bool) iter.Seq2[rollout.Event, error] {
		return func(yield func(rollout.Event, error) bool) {
			for told := notify == nil; ; told = true {
				var refusal error
				for event, err := range read(follow) {
					if crowdedOut(err) {
						refusal = err
					} else if !yield(event, err) {
						return
					}
				}
				if refusal == nil {
					return
				}
				if !told {
					notify(fmt.Sprintf("the request is accepted, but cannot be followed yet: %v; trying again", refusal))
				}
				if !sleep.For(ctx, defaultTiming.longestRetry) {
					yield(rollout.Event{}, cutShort(ctx, refusal))
					return
				}
			}
		}
	}
}

// outcomeUnknown ends a wait that meets an events.dropped, since the event that it waits for may never come.
func outcomeUnknown(app string) error {
	return fmt.Errorf("the request is accepted, but the events that tell its outcome may have been dropped; see tidegate status %s", app)
}

func crowdedOut(err error) bool {
	f, refused := errors.AsType[*failure](err)
	return refused && f.status == http.StatusTooManyRequests || errors.Is(err, queue.ErrNoConsumer)
}
