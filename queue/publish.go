package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/backoff"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// askAgain is how often Submit looks at whether its answer could have been lost.
	askAgain = 2 * time.Second
	// roomWait is how long a request waits for room in the stream. It rides out a change of leader.
	roomWait = 5 * time.Second
)

// ErrUnanswered means that a request is stored, and will be handled, but no scheduler has answered yet.
var ErrUnanswered = errors.New("the request is queued, but no scheduler has answered yet")

// Request is a document on its way to Tidegate.
type Request struct {
	// ID makes a request safe to send again: for a day, a repeat for the same app changes nothing,
	// and another document under that id is rejected. It is up to 200 printable ASCII characters. If it is empty, one is made up.
	ID string
	// Actor says who asks. It is kept in the app's history.
	Actor    string
	Document rollout.Document
}

// Publish stores a request in the request stream, and returns its id. It does not wait for
// the answer, and needs no scheduler to be running. After an error the request may or may
// not be stored: publish it again with the id that was returned. If there is no room for it
// within five seconds, the error is ErrFull.
func (c *Client) Publish(ctx context.Context, request Request) (string, error) {
	message, id, err := c.message(request)
	if err != nil {
		return id, err
	}
	return id, c.publish(ctx, message)
}

func (c *Client) message(r Request) (*nats.Msg, string, error) {
	if r.ID == "" {
		r.ID = rand.Text()
	}
	if err := validate.CheckRequestID(r.ID); err != nil {
		return nil, r.ID, err
	}
	app := r.Document.App()
	if app != "" && !problem.IsLabel(app) {
		return nil, r.ID, fmt.Errorf("%.80q is not an app's name: use up to 63 lower-case letters, digits and hyphens", app)
	}
	body, err := json.Marshal(r.Document)
	header := nats.Header{headerID: {r.ID}, headerActor: {validate.CleanActor(r.Actor)}}
	if c.sender != nil {
		c.sender.addTo(header)
	}
	return &nats.Msg{Subject: requestSubject(app), Header: header, Data: body}, r.ID, err
}

// publish waits a little for room, which a scheduler makes as it answers.
func (c *Client) publish(ctx context.Context, message *nats.Msg) error {
	began := time.Now()
	var full error
	for tries := 1; ; tries++ {
		err := c.store(ctx, message)
		switch {
		case errors.Is(err, ErrFull):
			full = err
		case err != nil && full != nil && ctx.Err() != nil:
			return fmt.Errorf("%w, after %w", err, full)
		default:
			return err
		}
		if time.Since(began) > roomWait || !sleep.For(ctx, backoff.Delay(10*time.Millisecond, retryDelay, tries)) {
			return full
		}
	}
}

func (c *Client) store(ctx context.Context, message *nats.Msg) error {
	call, stop := c.refusals.cancelOnRefusal(ctx, `"`+message.Subject+`"`)
	defer stop()
	send := func() error {
		ctx, cancel := context.WithTimeout(call, callTimeout)
		defer cancel()
		_, err := c.js.PublishMsg(ctx, message)
		return err
	}
	err := send()
	if full := fullness(err, message.Subject); full != nil {
		return full
	}
	if err != nil {
		c.repair(call)
		err = send()
	}
	if full := fullness(err, message.Subject); full != nil {
		return full
	}
	if err != nil {
		err = c.explain(refusalOr(call, err))
	}
	// A request that is too large is its sender's trouble alone.
	if !hasCode(err, codeMessageTooLarge) && !errors.Is(err, nats.ErrMaxPayload) {
		c.troubles.note(ctx, "store requests", err)
	}
	if err != nil {
		return fmt.Errorf("publishing the request: %w", err)
	}
	return nil
}

// Submit publishes a request and waits for its answer: an event of type request.accepted or
// request.rejected. If ctx ends after the request was stored, the error is ErrUnanswered.
func (c *Client) Submit(ctx context.Context, request Request) (rollout.Event, error) {
	message, id, err := c.message(request)
	if err != nil {
		return rollout.Event{}, err
	}
	subject, reconnects := eventSubject(request.Document.App(), "request.*"), c.conn.Stats().Reconnects
	waiting, stop := c.refusals.cancelOnRefusal(ctx, `"`+subject+`"`)
	defer stop()
	answers, err := c.conn.SubscribeSync(subject)
	if err != nil {
		return rollout.Event{}, err
	}
	defer func() { _ = answers.Unsubscribe() }() // It fails only on a closed connection.
	if err := c.publish(ctx, message); err != nil {
		return rollout.Event{}, err
	}
	digest := model.Digest(message.Data)
	for waiting.Err() == nil && !c.conn.IsClosed() {
		if event, found := awaitAnswer(waiting, answers, id, digest); found {
			return event, nil
		}
		// The answer may have passed while the connection was down. A repeat is answered again.
		if now := c.conn.Stats().Reconnects; now != reconnects && c.publish(ctx, message) == nil {
			reconnects = now
		}
	}
	if refusal := refusalOr(waiting, nil); refusal != nil {
		return rollout.Event{}, fmt.Errorf("the request is queued, but its answer cannot be read: %w", refusal)
	}
	return rollout.Event{}, ErrUnanswered
}

// awaitAnswer passes over the answer to another document under the same id. An older scheduler's has no digest.
func awaitAnswer(ctx context.Context, answers *nats.Subscription, id, digest string) (rollout.Event, bool) {
	ctx, cancel := context.WithTimeout(ctx, askAgain)
	defer cancel()
	for {
		message, err := answers.NextMsgWithContext(ctx)
		if err != nil {
			<-ctx.Done()
			return rollout.Event{}, false
		}
		var event rollout.Event
		if json.Unmarshal(message.Data, &event) == nil && event.Data.RequestID == id && cmp.Or(event.Data.BodyDigest, digest) == digest {
			return event, true
		}
	}
}
