package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// Broker is the side of the queue that Tidegate's own roles use.
type Broker struct {
	*Client
	// replicas is 0 to follow the cluster.
	replicas int
	shared   sharedFeed
	// pageTurns has a place for each viewer that reads stored events now.
	pageTurns chan struct{}
}

// NewBroker makes the streams that are missing, now and whenever one is lost. Streams that
// exist are left as they are. With replicas 0, they have three on a cluster and otherwise one.
func NewBroker(ctx context.Context, client *Client, replicas int) (*Broker, error) {
	if version := client.conn.ConnectedServerVersion(); olderThan(version, 9, 0) {
		return nil, fmt.Errorf("NATS %s is too old: Tidegate needs 2.9 or later", version)
	}
	b := &Broker{Client: new(*client), replicas: replicas, pageTurns: make(chan struct{}, pageReaders)}
	b.repair = func(ctx context.Context) { _ = b.makeStreams(ctx) } // The call that follows reports what is still wrong.
	return b, b.makeStreams(ctx)
}

func olderThan(version string, minor, patch int) bool {
	var has [3]int
	_, err := fmt.Sscanf(version, "%d.%d.%d", &has[0], &has[1], &has[2])
	return err == nil && cmp.Or(has[0]-2, has[1]-minor, has[2]-patch) < 0
}

// Warnings names what makes this NATS likelier to lose messages.
func (b *Broker) Warnings() []string {
	if version := b.conn.ConnectedServerVersion(); olderThan(version, 10, 23) {
		return []string{"NATS " + version + " can lose whole streams in a crash: upgrade to 2.10.23 or later"}
	}
	return nil
}

// Connected reports whether NATS is reachable now.
func (b *Broker) Connected() bool { return b.conn.IsConnected() }

// FirstCursor is where a scheduler with no stored cursor starts. It passes over requests that
// were answered from state which is now lost: to run a day's requests again would move traffic
// that no one is asking to move.
func (b *Broker) FirstCursor(ctx context.Context) (model.Cursor, error) {
	if err := b.makeStreams(ctx); err != nil {
		return model.Cursor{}, err
	}
	events, err := b.js.Stream(ctx, streamEvents)
	if err != nil || events.CachedInfo().State.Msgs == 0 {
		return model.Cursor{}, err
	}
	return model.Cursor{Time: events.CachedInfo().State.LastTime}, nil
}

// Emit stores events in order, and returns how many of the first are surely stored.
// The stream drops one that it has seen within the last two minutes.
func (b *Broker) Emit(ctx context.Context, events []rollout.Event) (int, error) {
	// The first goes alone, or an outage that ended in the middle of them would let the last overtake it.
	// NATS's own check of the last id is no way out: on a cluster, a stream can stop answering once an event has failed it.
	stored, err := b.emit(ctx, events[:min(1, len(events))])
	if err == nil {
		var others int
		others, err = b.emit(ctx, events[stored:])
		stored += others
	}
	if err != nil {
		err = b.explain(err)
	}
	b.troubles.note(ctx, "publish events", err)
	return stored, err
}

func (b *Broker) emit(ctx context.Context, events []rollout.Event) (int, error) {
	var futures []jetstream.PubAckFuture
	var failure error
	for _, event := range events {
		future, err := b.js.PublishAsync(eventSubject(event.Data.App, string(event.Type)), b.encode(event),
			jetstream.WithMsgID(event.ID), jetstream.WithRetryAttempts(0))
		if failure = err; err != nil {
			break
		}
		futures = append(futures, future)
	}
	for stored, future := range futures {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			b.repair(ctx)
			return stored, err
		case <-ctx.Done():
			return stored, ctx.Err()
		}
	}
	return len(futures), failure
}

// encode leaves out the lists of an event that NATS would refuse for its size, since it would hold up all later ones.
func (b *Broker) encode(event rollout.Event) []byte {
	const headerRoom = 256
	body, _ := json.Marshal(event) // It holds nothing that cannot be encoded.
	if int64(len(body)+headerRoom) > b.conn.MaxPayload() {
		event.Data.Problems, event.Data.Locations = nil, nil
		body, _ = json.Marshal(event)
	}
	return body
}
