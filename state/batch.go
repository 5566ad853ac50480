package state

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// rowsAtOnce keeps a worker with thousands of jobs from holding Redis.
const rowsAtOnce = 100

// batcher sends the scripts that a worker's jobs run at the same moment in one round trip.
// It never waits for more: a batch is whatever gathered while the one before was under way.
type batcher struct {
	mu      sync.Mutex
	sending bool
	next    *batch
	ended   atomic.Uint64
}

type batch struct {
	runs []*scriptRun
	done chan struct{}
}

// scriptRun is one run of a script for several jobs. To start a script costs Redis more than a job's few commands do.
type scriptRun struct {
	script *redis.Script
	keys   []string
	args   []any
	rows   int
	reply  *redis.Cmd
}

// batched runs a script that takes any number of rows of arguments, and replies with a list that has an item for each. It returns that of one row.
func (s *Store) batched(ctx context.Context, b *batcher, script *redis.Script, keys []string, row ...any) *redis.Cmd {
	b.mu.Lock()
	if b.next == nil {
		b.next = &batch{done: make(chan struct{})}
	}
	mine, first := b.next, !b.sending
	run := mine.runOf(script, keys)
	place := run.rows
	run.args, run.rows, b.sending = append(run.args, row...), run.rows+1, true
	b.mu.Unlock()
	if first {
		b.send(s.redis)
	}
	<-mine.done
	reply := run.reply
	if redis.HasErrorPrefix(reply.Err(), "NOSCRIPT") {
		reply, place = script.Run(ctx, s.redis, keys, row...), 0
		b.ended.Add(1)
	}
	items, err := reply.Slice()
	if err != nil {
		return reply
	}
	return redis.NewCmdResult(items[place], nil)
}

// RoundTrips counts the calls to Redis that have ended and may have stored reports.
func (s *Store) RoundTrips() uint64 { return s.batches.ended.Load() }

// runOf returns a run that has room for another row.
func (b *batch) runOf(script *redis.Script, keys []string) *scriptRun {
	// Those of a few locations are worth looking for, but not those of a thousand.
	for _, run := range b.runs[max(0, len(b.runs)-16):] {
		if run.script == script && run.rows < rowsAtOnce && slices.Equal(run.keys, keys) {
			return run
		}
	}
	b.runs = append(b.runs, &scriptRun{script: script, keys: keys})
	return b.runs[len(b.runs)-1]
}

// send runs the next batch, and leaves any later one to another goroutine so that its caller can go on.
func (b *batcher) send(to client) {
	b.mu.Lock()
	current := b.next
	b.next = nil
	b.mu.Unlock()
	ctx, pipe := context.Background(), to.Pipeline() // The client's timeouts bound the call.
	for _, run := range current.runs {
		run.reply = run.script.EvalSha(ctx, pipe, run.keys, run.args...)
	}
	_, _ = pipe.Exec(ctx) // Each reply holds its own error.
	b.ended.Add(1)
	close(current.done)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sending = b.next != nil; b.sending {
		go b.send(to)
	}
}
