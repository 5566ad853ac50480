package queue

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// pageReaders is how many of a process's viewers read stored events at once, each with a consumer.
	pageReaders = 2
	// pageBytes is how much one reads in a turn, and so holds while it passes that on.
	pageBytes = 512 << 10
)

// EventsAfter is Events for a reader that keeps its place: it starts after a cursor rather than at filter.Since,
// and hands over each event with its own, until each returns false. It calls caughtUp whenever no more are waiting.
//
// Any number of calls share three consumers, and hold none while each runs.
func (b *Broker) EventsAfter(ctx context.Context, filter Filter, after model.Cursor, each func(rollout.Event, model.Cursor) bool, caughtUp func()) error {
	subject, err := filter.subject()
	if err != nil {
		return err
	}
	v := &viewer{Broker: b, filter: filter, subject: subject, at: after, each: each, caughtUp: caughtUp}
	return b.keepReading(ctx, filter, &v.worked, v.read)
}

// viewer reads stored events a page at a time, and then new ones from the feed.
type viewer struct {
	*Broker
	filter   Filter
	subject  string
	at       model.Cursor
	each     func(rollout.Event, model.Cursor) bool
	caughtUp func()
	worked   bool
	stopped  bool
}

func (v *viewer) read(ctx context.Context) error {
	if !v.filter.Follow {
		return v.catchUp(ctx, func() {})
	}
	feed, leave, err := v.joinFeed(ctx)
	if err != nil {
		return err
	}
	defer leave()
	for {
		// What the last page does not have was stored after that page was begun.
		var place int
		err := v.catchUp(ctx, func() { place = feed.end() })
		if err == nil {
			err = v.follow(ctx, feed, place)
		}
		if !errors.Is(err, errFellBehind) {
			return err
		}
	}
}

func (v *viewer) catchUp(ctx context.Context, beforePage func()) error {
	for last := false; !last; {
		select {
		case v.pageTurns <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		beforePage()
		var page []storedEvent
		size := 0
		t := tail{
			client: v.Client, stream: streamEvents, filter: v.subject, at: v.at, caughtUp: func() bool { last = true; return false },
			each: func(message jetstream.Msg, at model.Cursor) bool {
				page, size = append(page, storedAs(message, at)), size+len(message.Data())
				return size < pageBytes
			},
		}
		err := t.read(ctx)
		<-v.pageTurns
		v.at = t.at // It has lost its sequence if it was from another stream.
		for _, event := range page {
			if v.hand(event); v.stopped {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
	v.worked = true
	v.caughtUp()
	return nil
}

func (v *viewer) follow(ctx context.Context, feed *feed, place int) error {
	prefix := strings.TrimSuffix(v.subject, ">")
	for !v.stopped {
		events, err := feed.from(ctx, place)
		if err != nil {
			return err
		}
		handed := false
		for _, event := range events {
			if !v.stopped && strings.HasPrefix(event.subject, prefix) && follows(event.at, v.at) {
				v.hand(event)
				handed = true
			}
		}
		if place += len(events); handed && !v.stopped && place == feed.end() {
			v.caughtUp()
		}
	}
	return nil
}

func (v *viewer) hand(stored storedEvent) {
	v.worked, v.at = true, stored.at
	event, wanted := v.filter.pick(stored.body)
	v.stopped = wanted && !v.each(event, stored.at)
}
