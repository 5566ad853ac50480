package state

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

// batcher sends the scripts that a worker's jobs run at the same moment in one round trip.
// It never waits for more: a batch is whatever gathered while the one before was under way.
type batcher struct {
	mu      sync.Mutex
	sending bool
	next    *batch
}

type batch struct {
	pipe redis.Pipeliner
	done chan struct{}
}

// batched is script.Run for the calls that every job makes.
func (s *Store) batched(ctx context.Context, b *batcher, script *redis.Script, keys []string, args ...any) *redis.Cmd {
	b.mu.Lock()
	if b.next == nil {
		b.next = &batch{pipe: s.redis.Pipeline(), done: make(chan struct{})}
	}
	mine, first := b.next, !b.sending
	reply := script.EvalSha(ctx, mine.pipe, keys, args...)
	b.sending = true
	b.mu.Unlock()
	if first {
		b.send()
	}
	<-mine.done
	if redis.HasErrorPrefix(reply.Err(), "NOSCRIPT") {
		return script.Run(ctx, s.redis, keys, args...)
	}
	return reply
}

// send runs the next batch, and leaves any later one to another goroutine so that its caller can go on.
func (b *batcher) send() {
	b.mu.Lock()
	current := b.next
	b.next = nil
	b.mu.Unlock()
	_, _ = current.pipe.Exec(context.Background()) // Each reply holds its own error, and the client's timeouts bound the call.
	close(current.done)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sending = b.next != nil; b.sending {
		go b.send()
	}
}
