package queue

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
)

// Requests hands over the requests after a cursor, in order, until ctx ends or reading fails.
// It calls caughtUp whenever no more are waiting. Either function returns false to stop.
func (b *Broker) Requests(ctx context.Context, after model.Cursor, each func(model.Incoming) bool, caughtUp func() bool) error {
	t := tail{client: b.Client, stream: streamRequests, at: after, caughtUp: caughtUp, each: func(message jetstream.Msg, at model.Cursor) bool {
		return each(incoming(at, message.Subject(), message.Headers(), message.Data()))
	}}
	err := t.read(ctx)
	if err != nil && ctx.Err() == nil {
		b.repair(ctx)
	}
	return err
}

// RequestAt reads one request again. The error is model.ErrRequestGone if the stream no longer has it.
func (b *Broker) RequestAt(ctx context.Context, at model.Cursor) (model.Incoming, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var message *jetstream.RawStreamMsg
	stream, err := b.js.Stream(ctx, streamRequests)
	if err == nil {
		message, err = stream.GetMsg(ctx, at.Sequence)
	}
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound), err == nil && !message.Time.Equal(at.Time):
		return model.Incoming{}, model.ErrRequestGone
	case err != nil:
		return model.Incoming{}, b.explain(err)
	}
	return incoming(at, message.Subject, message.Header, message.Data), nil
}

func incoming(at model.Cursor, subject string, header nats.Header, body []byte) model.Incoming {
	return model.Incoming{
		At: at, App: strings.TrimPrefix(subject, requestPrefix), Body: body,
		ID:      cmp.Or(headerValue(header, headerID), headerValue(header, "ce-id")),
		Actor:   cmp.Or(headerValue(header, headerActor), headerValue(header, "ce-source")),
		GrantID: headerValue(header, headerGrant), Environments: environmentsOf(header),
	}
}

// headerValue ignores case, as people who type a header expect, although NATS does not.
func headerValue(header nats.Header, name string) string {
	for key, values := range header {
		if strings.EqualFold(key, name) && len(values) > 0 {
			return values[0]
		}
	}
	return ""
}
