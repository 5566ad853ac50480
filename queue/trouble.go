package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// troubleLasts is how long a failure counts if nothing is tried after it. A process that is
// not ready gets no requests, so it cannot wait for one to succeed.
const troubleLasts = 10 * time.Second

// troubles keeps the last failure of each kind of work, until that work succeeds.
type troubles struct {
	mu   sync.Mutex
	last map[string]trouble
}

type trouble struct {
	err error
	at  time.Time
}

// note takes the outcome of some work. That its caller gave up says nothing of NATS.
func (t *troubles) note(ctx context.Context, work string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		delete(t.last, work)
	} else if ctx.Err() == nil {
		t.last[work] = trouble{fmt.Errorf("cannot %s: %w", work, err), time.Now()}
	}
}

func (t *troubles) first() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, work := range slices.Sorted(maps.Keys(t.last)) {
		if last := t.last[work]; time.Since(last.at) < troubleLasts {
			return last.err
		}
	}
	return nil
}

// Trouble returns what keeps a connected process from using NATS, with the fix, or nil: JetStream is off or out
// of storage, the request stream is full, or this process has just failed to publish or to get a lane's consumer.
// One app that has filled its own share of the request stream is no trouble.
func (b *Broker) Trouble(ctx context.Context) error {
	account, err := b.account(ctx, b.wantedReplicas())
	switch {
	case errors.Is(err, nats.ErrPermissionViolation):
	case noJetStream(err):
		return fmt.Errorf("JetStream is off (%w): NATS turns it off when its disk is full, so free some and restart NATS", err)
	case err != nil:
		return fmt.Errorf("JetStream does not answer: %w", b.explain(err))
	case account.usedUp():
		return errQuotaUsed
	}
	if err := b.troubles.first(); err != nil {
		return err
	}
	// A stream that is missing is made again when it is needed.
	if stream, err := b.stream(ctx, streamRequests); err == nil && isFull(stream.CachedInfo()) {
		return errStreamFull
	}
	return nil
}

// usedUp reports whether an ordinary message might not fit.
func (a account) usedUp() bool {
	return a.Limits.MaxStore > 0 && int64(a.Store)+a.copies*ordinaryMessage > a.Limits.MaxStore
}

func isFull(info *jetstream.StreamInfo) bool {
	return info.Config.Discard == jetstream.DiscardNew && info.Config.MaxBytes > 0 && int64(info.State.Bytes)+ordinaryMessage > info.Config.MaxBytes
}
