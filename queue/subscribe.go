package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/rollout"
)

// Filter picks events.
type Filter struct {
	// App is the app whose events are wanted, or "" for all events.
	App string
	// Environment is the one whose events are wanted, rollout.DefaultEnvironment for those that name none, or "" for all events.
	Environment string
	// Since leaves out what was stored before it. With the zero time, all that the stream keeps is read.
	Since time.Time
	// Follow waits for new events, through outages of NATS, until the context ends.
	Follow bool
}

// consumerWait is how long a reader waits for a consumer that another is about to give up.
const consumerWait = 2 * time.Second

// ErrNoConsumer means that reading events could not begin, for a reason that may pass: NATS has no consumer to spare, or does not answer.
var ErrNoConsumer = errors.New("NATS gives no consumer")

// Events yields events in the order in which they were stored. An error is the last thing
// yielded; the end of ctx is one. An event may come twice, with the same ID.
// It takes one of the event stream's consumers while it runs.
func (c *Client) Events(ctx context.Context, filter Filter) iter.Seq2[rollout.Event, error] {
	return func(yield func(rollout.Event, error) bool) {
		subject, err := filter.subject()
		worked := false
		t := tail{
			client: c, stream: streamEvents, filter: subject, at: model.Cursor{Time: filter.Since},
			caughtUp: func() bool { worked = true; return filter.Follow },
			each: func(message jetstream.Msg, _ model.Cursor) bool {
				worked = true
				event, wanted := filter.pick(message.Data())
				return !wanted || yield(event, nil)
			},
		}
		if err == nil {
			err = c.keepReading(ctx, filter, &worked, t.read)
		}
		if err != nil {
			yield(rollout.Event{}, err)
		}
	}
}

func (f Filter) subject() (string, error) {
	switch {
	case f.App == "":
		return eventPrefix + ">", nil
	case !problem.IsLabel(f.App):
		return "", fmt.Errorf("%.80q is not an app's name", f.App)
	}
	return eventSubject(f.App, ">"), nil
}

// pick decodes a message on the filter's subject.
func (f Filter) pick(body []byte) (event rollout.Event, wanted bool) {
	if json.Unmarshal(body, &event) != nil {
		return event, false
	}
	return event, f.Environment == "" || f.Environment == cmp.Or(event.Data.Environment, rollout.DefaultEnvironment)
}

// keepReading calls read again after a failure. But a first try that fails is more likely a mistake than an outage, and is reported.
func (c *Client) keepReading(ctx context.Context, filter Filter, worked *bool, read func(context.Context) error) error {
	began := time.Now()
	for {
		err := read(ctx)
		if err == nil {
			return nil
		}
		final := errors.Is(err, nats.ErrPermissionViolation) || c.conn.IsClosed()
		crowded := errors.Is(err, jetstream.ErrMaximumConsumersLimit)
		again := *worked && (filter.Follow || crowded) || crowded && time.Since(began) < consumerWait
		switch {
		case again && !final && sleep.For(ctx, retryDelay):
			continue
		case ctx.Err() != nil:
			err = ctx.Err()
		case crowded:
			err = fmt.Errorf("%w: stream %s has as many as max_consumers allows; close some readers of events, or raise that limit", ErrNoConsumer, streamEvents)
		case !final && !*worked:
			err = fmt.Errorf("%w: %w", ErrNoConsumer, c.explain(err))
		default:
			err = c.explain(err)
		}
		return fmt.Errorf("reading events: %w", err)
	}
}
