package scheduler

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/scheduler/internal/intake"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
)

// fullPause is how often a backlog that is full is looked at for room.
const fullPause = 5 * time.Millisecond

// reception reads and parses requests in goroutines of its own, so that no document delays the leader.
type reception struct {
	Config
	// ready is signalled when there may be a request to decide.
	ready chan struct{}
	// takeBacks and others wake the two parsers. Take-backs have their own, which no large document can occupy.
	takeBacks, others chan struct{}
	// takeBackCame is set from when one is parsed until the next round begins.
	takeBackCame atomic.Bool

	mu      sync.Mutex
	backlog *intake.Backlog
}

func newReception(config Config, after model.Cursor) *reception {
	return &reception{
		Config: config, backlog: intake.New(after),
		ready: make(chan struct{}, 1), takeBacks: make(chan struct{}, 1), others: make(chan struct{}, 1),
	}
}

func (r *reception) run(ctx context.Context, after model.Cursor) {
	var parsers sync.WaitGroup
	defer parsers.Wait()
	parsers.Go(func() { r.parse(ctx, r.takeBacks, r.backlog.NextTakeBack) })
	parsers.Go(func() { r.parse(ctx, r.others, r.backlog.NextOther) })
	r.read(ctx, after)
}

func locked[T any](r *reception, use func() T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return use()
}

// change alters the backlog, and wakes those who may now have work.
func (r *reception) change(alter func(), wake ...chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	alter()
	for _, waiting := range wake {
		signal(waiting)
	}
}

func (r *reception) read(ctx context.Context, cursor model.Cursor) {
	// An outage is logged once, not ten times a second.
	failing := false
	add := func(message model.Incoming) bool {
		for locked(r, r.backlog.Full) {
			r.change(r.backlog.ReachedEnd, r.ready, r.others) // What is known of is all that a new leader can wait for.
			if !sleep.For(ctx, fullPause) {
				return false
			}
		}
		takesBack := leader.TakesBack(message)
		r.change(func() { r.backlog.Add(message, takesBack) }, r.others, r.takeBacks) // The runtime runs the last that was woken first.
		cursor = message.At
		return true
	}
	reachedEnd := sync.OnceFunc(func() { r.change(r.backlog.ReachedEnd, r.ready, r.others) })
	for ok := true; ok; ok = sleep.For(ctx, campaignInterval) {
		err := r.Broker.Requests(ctx, cursor, add, func() bool { failing = false; reachedEnd(); return true })
		if ctx.Err() == nil && !failing {
			r.Log.Warn().Err(err).Msg("reopening the request stream")
		}
		failing = true
	}
}

func (r *reception) parse(ctx context.Context, wake <-chan struct{}, next func() *intake.Entry) {
	for ctx.Err() == nil {
		entry := locked(r, next)
		if entry == nil {
			select {
			case <-wake:
			case <-ctx.Done():
			}
			continue
		}
		switch message, err := r.message(ctx, entry); {
		case err == nil:
			request := leader.Parse(message)
			r.change(func() {
				r.backlog.Parsed(entry, request)
				r.takeBackCame.CompareAndSwap(false, request.TakesBack())
			}, r.ready)
		case errors.Is(err, model.ErrRequestGone):
			r.change(func() { r.backlog.Gone(entry) }, r.ready, r.takeBacks)
		}
	}
}

// message reads a dropped body again, for as long as that takes.
func (r *reception) message(ctx context.Context, entry *intake.Entry) (model.Incoming, error) {
	if !entry.Dropped {
		return entry.Message, nil
	}
	for tries := 0; ; tries++ {
		message, err := r.Broker.RequestAt(ctx, entry.Message.At)
		if err == nil || errors.Is(err, model.ErrRequestGone) || !sleep.For(ctx, campaignInterval) {
			return message, err
		}
		if tries == 0 {
			r.Log.Warn().Err(err).Msg("cannot read a waiting request; trying again")
		}
	}
}

// Behind implements leader.Backlog.
func (r *reception) Behind(app string) bool {
	return locked(r, func() bool { return r.backlog.Behind(app) })
}

// CaughtUp implements leader.Backlog.
func (r *reception) CaughtUp() bool { return locked(r, r.backlog.CaughtUp) }

// waiting returns the requests for a round.
func (r *reception) waiting() []leader.Request {
	select {
	case <-r.ready: // It is about these, and would only start another round.
	default:
	}
	r.takeBackCame.Store(false)
	return locked(r, r.backlog.Ready)
}

// decided takes out so many of those, and returns the cursor to commit, and how many requests have been found lost.
func (r *reception) decided(count int) (cursor *model.Cursor, lost int) {
	r.change(func() { cursor, lost = r.backlog.Decided(count), r.backlog.TakeLost() }, r.takeBacks, r.others)
	return cursor, lost
}
