package queue

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/sleep"
)

// feedBytes bounds the new events that are kept for followers. One that falls further behind reads from NATS again.
const feedBytes = 4 << 20

// storedEvent is an event as the stream has it.
type storedEvent struct {
	subject string
	body    []byte
	at      model.Cursor
}

func storedAs(message jetstream.Msg, at model.Cursor) storedEvent {
	return storedEvent{message.Subject(), message.Data(), at}
}

func (e storedEvent) size() int { return len(e.subject) + len(e.body) }

// feed reads new events once for all of a process's followers, and waits for none of them.
type feed struct {
	mu     sync.Mutex
	events []storedEvent
	bytes  int
	// dropped counts the events before those that are kept, so a follower's place is a number that only grows.
	dropped int
	// grown is closed and replaced with each event.
	grown chan struct{}
}

func (f *feed) add(event storedEvent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events, f.bytes = append(f.events, event), f.bytes+event.size()
	for f.bytes > feedBytes && len(f.events) > 1 {
		f.bytes -= f.events[0].size()
		f.events[0], f.events, f.dropped = storedEvent{}, f.events[1:], f.dropped+1
	}
	close(f.grown)
	f.grown = make(chan struct{})
}

// end returns the place of the next event to come.
func (f *feed) end() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.dropped + len(f.events)
}

var errFellBehind = errors.New("the feed has moved on")

// from waits for an event at a place, and returns it and some after it.
func (f *feed) from(ctx context.Context, place int) ([]storedEvent, error) {
	for {
		f.mu.Lock()
		start, grown := place-f.dropped, f.grown
		var events []storedEvent
		if start >= 0 {
			events = slices.Clone(f.events[start:min(start+readAhead, len(f.events))])
		}
		f.mu.Unlock()
		if start < 0 {
			return nil, errFellBehind
		}
		if len(events) > 0 {
			return events, nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// fill reads on through outages until ctx ends.
func (f *feed) fill(ctx context.Context, client *Client, after model.Cursor) {
	t := tail{
		client: client, stream: streamEvents, filter: eventPrefix + ">", at: after, caughtUp: func() bool { return true },
		each: func(message jetstream.Msg, at model.Cursor) bool { f.add(storedAs(message, at)); return true },
	}
	for ok := true; ok; ok = sleep.For(ctx, retryDelay) {
		_ = t.read(ctx)
	}
}

// sharedFeed runs a feed for as long as anyone follows it.
type sharedFeed struct {
	mu        sync.Mutex
	feed      *feed
	followers int
	stop      context.CancelFunc
}

// joinFeed returns a feed that will have every event that is stored from now on.
func (b *Broker) joinFeed(ctx context.Context) (_ *feed, leave func(), err error) {
	stream, err := b.stream(ctx, streamEvents)
	if err != nil {
		return nil, nil, err
	}
	s := &b.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.followers++; s.followers == 1 {
		var last model.Cursor
		if state := stream.CachedInfo().State; state.Msgs > 0 {
			last = model.Cursor{Sequence: state.LastSeq, Time: state.LastTime}
		}
		var filling context.Context
		filling, s.stop = context.WithCancel(context.WithoutCancel(ctx))
		s.feed = &feed{grown: make(chan struct{})}
		go s.feed.fill(filling, b.Client, last)
	}
	return s.feed, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.followers--; s.followers == 0 {
			s.stop()
			s.feed = nil
		}
	}, nil
}
