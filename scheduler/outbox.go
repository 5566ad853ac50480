package scheduler

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
)

const (
	emitBatch = 256
	// maxMirrored bounds the events in memory. Later ones are read from Redis as their turn comes.
	maxMirrored = 8 * emitBatch
)

// outbox mirrors the front of the stored list of events that are committed and not yet known to be published.
// That list holds the sent, the mirrored and the unread, in this order.
type outbox struct {
	added chan struct{}
	// wantsRound is signalled when the unread should be read, which only the leader's goroutine can do.
	wantsRound chan struct{}

	mu           sync.Mutex
	mirrored     []rollout.Event
	sent, unread int
	// stalled means that the last try to publish failed.
	stalled bool
}

func newOutbox(stored int, wantsRound chan struct{}) *outbox {
	return &outbox{added: make(chan struct{}, 1), wantsRound: wantsRound, unread: stored}
}

// stamp makes CloudEvents of events. The ids are stored with them, so a repeat has the same.
func stamp(events []rollout.Event) {
	for i := range events {
		e := &events[i]
		e.SpecVersion, e.ID, e.Source, e.DataContentType = "1.0", rand.Text(), "tidegate", "application/json"
	}
}

// add takes events that have been committed.
func (o *outbox) add(events []rollout.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unread > 0 || len(o.mirrored) >= maxMirrored || o.stalled {
		o.unread += len(events)
	} else if len(events) > 0 {
		o.mirrored = append(o.mirrored, events...)
		signal(o.added)
	}
}

// refill mirrors more of the stored events if few are left. It must not run during a commit, which shifts the list.
func (o *outbox) refill(ctx context.Context, lease *state.Term) error {
	o.mu.Lock()
	from, count, enough := o.sent+len(o.mirrored), min(o.unread, emitBatch), len(o.mirrored) >= emitBatch
	o.mu.Unlock()
	if count == 0 || enough {
		return nil
	}
	events, err := lease.Outbox(ctx, from, count)
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.mirrored, o.unread = append(o.mirrored, events...), o.unread-count
	signal(o.added)
	return nil
}

// takeSent returns how many events the next commit may drop from the stored list.
func (o *outbox) takeSent() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	sent := o.sent
	o.sent = 0
	return sent
}

// owed counts the events that wait, and reports whether publishing is failing.
func (o *outbox) owed() (count int, stalled bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.mirrored) + o.unread, o.stalled
}

// advance notes that some events were published, and returns the next ones.
func (o *outbox) advance(published int, stalled bool) []rollout.Event {
	o.mu.Lock()
	defer o.mu.Unlock()
	clear(o.mirrored[:published])
	o.mirrored, o.sent, o.stalled = o.mirrored[published:], o.sent+published, stalled
	if o.unread > 0 && len(o.mirrored) < emitBatch {
		signal(o.wantsRound)
	}
	return o.mirrored[:min(len(o.mirrored), emitBatch)]
}

// run publishes in order until ctx ends. It has its own goroutine, so that events never hold up a rollout.
func (o *outbox) run(ctx context.Context, config Config) {
	var published int
	var err error
	for ctx.Err() == nil {
		failing := err != nil
		batch := o.advance(published, failing)
		if published = 0; len(batch) == 0 {
			select {
			case <-o.added:
			case <-ctx.Done():
			}
			continue
		}
		if published, err = config.Broker.Emit(ctx, batch); err != nil && ctx.Err() == nil {
			if !failing {
				config.Log.Warn().Err(err).Msg("events not published; trying again")
			}
			sleep.For(ctx, heartbeat)
		}
	}
}
