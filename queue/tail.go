package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
)

const (
	// idleCheck is how long a reader may hear nothing before it asks whether it has missed something.
	idleCheck = time.Second
	// readAhead bounds the messages that a reader holds, so that the largest stay within what NATS buffers for a connection.
	// With a limit in bytes NATS would send notices too, which could overflow the library's buffer of this many messages.
	readAhead = 80
)

var (
	errMissed   = errors.New("a message went missing")
	errReplaced = errors.New("the stream is not the one that the cursor is from")
)

// tail reads a stream in order from a cursor. Unlike the library's ordered consumer, it
// also finds its place in a stream that was lost and made again, whose numbers start over.
type tail struct {
	client         *Client
	stream, filter string
	// at is the last message handled. With no sequence, reading starts after its time.
	at model.Cursor
	// each and caughtUp return false to stop. caughtUp is called whenever nothing more is waiting.
	each     func(jetstream.Msg, model.Cursor) bool
	caughtUp func() bool
}

// read returns nil once it is told to stop. After an error, it may be called again.
func (t *tail) read(ctx context.Context) error {
	err := t.readOnce(ctx)
	if errors.Is(err, errReplaced) {
		t.at.Sequence = 0
		err = t.readOnce(ctx)
	}
	return err
}

func (t *tail) open(ctx context.Context, name string) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{
		Name: name, FilterSubject: t.filter, AckPolicy: jetstream.AckNonePolicy,
		InactiveThreshold: 10 * time.Second, MemoryStorage: true, Replicas: 1,
	}
	switch {
	case t.at.Sequence > 0:
		// The cursor's own message comes first, as proof that this is still its stream.
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, t.at.Sequence
	case !t.at.Time.IsZero():
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, new(t.at.Time.Add(time.Nanosecond))
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return t.client.js.CreateConsumer(ctx, t.stream, config)
}

func (t *tail) readOnce(ctx context.Context) error {
	name := rand.Text()
	ctx, stop := t.client.refusals.cancelOnRefusal(ctx, name)
	defer stop()
	consumer, err := t.open(ctx, name)
	if err != nil {
		return refusalOr(ctx, err)
	}
	defer t.client.dropConsumer(t.stream, name)
	if err := t.consume(ctx, consumer); err != nil {
		return refusalOr(ctx, err)
	}
	return nil
}

func (t *tail) consume(ctx context.Context, consumer jetstream.Consumer) error {
	expectCursor := t.at.Sequence > 0
	if consumer.CachedInfo().NumPending == 0 {
		if expectCursor {
			return errReplaced
		}
		if !t.caughtUp() {
			return nil
		}
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(readAhead))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for received := uint64(0); ; received++ {
		message, meta, err := next(ctx, consumer, messages, received)
		if err != nil {
			return err
		}
		at := model.Cursor{Sequence: meta.Sequence.Stream, Time: meta.Timestamp.UTC()}
		switch {
		case expectCursor && (at.Sequence != t.at.Sequence || !at.Time.Equal(t.at.Time)):
			return errReplaced
		case !expectCursor && !t.each(message, at):
			return nil
		}
		t.at, expectCursor = at, false
		if meta.NumPending == 0 && !t.caughtUp() {
			return nil
		}
	}
}

// next waits for the message after those received, and fails rather than pass over one.
func next(ctx context.Context, consumer jetstream.Consumer, messages jetstream.MessagesContext, received uint64) (jetstream.Msg, *jetstream.MsgMetadata, error) {
	for behind := false; ; {
		message, err := messages.Next(jetstream.NextMaxWait(idleCheck))
		if err == nil {
			meta, err := message.Metadata()
			if err == nil && meta.Sequence.Consumer != received+1 {
				err = errMissed
			}
			return message, meta, err
		}
		if !errors.Is(err, nats.ErrTimeout) {
			return nil, nil, err
		}
		if behind {
			return nil, nil, errMissed
		}
		call, cancel := context.WithTimeout(ctx, callTimeout)
		info, err := consumer.Info(call)
		cancel()
		if err != nil {
			return nil, nil, err
		}
		behind = info.NumPending > 0 || info.Delivered.Consumer != received
	}
}

// dropConsumer frees one of the few consumers that a stream allows. No one waits for that,
// since the server does it too after a while.
func (c *Client) dropConsumer(stream, name string) {
	_ = c.conn.PublishRequest(jetstream.DefaultAPIPrefix+"CONSUMER.DELETE."+stream+"."+name, c.conn.NewInbox(), nil)
}
