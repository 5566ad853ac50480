package queue

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
)

// A stream that has once failed to write takes nothing more until its server restarts.
const mendDisk = "free or mend its disk, and then restart NATS"

var (
	troubleOff    = &model.Trouble{Cause: model.CauseDisk, What: "JetStream is off, as it is once its disk has filled", Fix: mendDisk}
	troubleDisk   = &model.Trouble{Cause: model.CauseDisk, What: "JetStream cannot write to its disk, which is full or failing", Fix: mendDisk}
	troubleSilent = &model.Trouble{
		Cause: model.CauseDisk, What: "JetStream answers but stores nothing, as it does once its disk has been full",
		Fix: "look for `failed to store` in NATS's log, " + mendDisk,
	}
	troubleQuota = &model.Trouble{
		Cause: model.CauseFull, What: "the NATS account's storage is used up", Fix: "raise its `max_file`, or delete streams that are not Tidegate's",
	}
	troubleStore = &model.Trouble{
		Cause: model.CauseFull, What: "JetStream's storage is full", Fix: "raise the server's `max_file_store`, or delete streams that are not Tidegate's",
	}
)

// Diagnose is Trouble for any process, connected or not, and tells the causes apart that have an alert of their own.
// It tries JetStream's disk if NATS has met some work with silence, and always if it is to be thorough.
func (b *Broker) Diagnose(ctx context.Context, thorough bool) error {
	if !b.Connected() {
		return model.ErrNATSAway
	}
	err := b.Trouble(ctx)
	switch {
	case noJetStream(err):
		return troubleOff
	case errors.Is(err, errQuotaUsed):
		return troubleQuota
	case hasCode(err, codeNoResources):
		return troubleStore
	case errors.Is(err, jetstream.ErrMaximumConsumersLimit):
		return &model.Trouble{Cause: model.CauseFewConsumers, What: err.Error()}
	case errors.Is(err, errStreamFull):
		return &model.Trouble{Cause: model.CauseRequestsFull, What: err.Error()}
	case err != nil && !errors.Is(err, b.troubles.first()): // JetStream does not answer at all.
		return err
	}
	if (thorough || b.troubles.anyOfDisk()) && b.diskFails(ctx) {
		return troubleDisk
	}
	b.troubles.forgetOld()
	if mayBeOfDisk(err) {
		return troubleSilent
	}
	return err
}

// mayBeOfDisk reports whether a failure is what a full disk causes. A single server then acknowledges nothing, and gives no reason.
func mayBeOfDisk(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, jetstream.ErrAsyncPublishTimeout) || isUnwritten(err)
}

// diskFails makes a consumer on file and deletes it, which is the one write that leaves nothing in a stream.
func (b *Broker) diskFails(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	consumer, err := b.js.CreateConsumer(ctx, streamRequests, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverNewPolicy, AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: callTimeout, Replicas: 1,
	})
	if err == nil {
		_ = b.js.DeleteConsumer(ctx, streamRequests, consumer.CachedInfo().Name) // Or else it expires.
	}
	return isUnwritten(err)
}

// isUnwritten goes by the server's words, since the code is that of any consumer that cannot be made.
func isUnwritten(err error) bool {
	return err != nil && strings.Contains(err.Error(), "error creating store for consumer")
}

// anyOfDisk counts old failures too, since an idle process tries nothing that would fail again.
func (t *troubles) anyOfDisk() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, last := range t.last {
		if mayBeOfDisk(last.err) {
			return true
		}
	}
	return false
}

func (t *troubles) forgetOld() {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.last, func(_ string, last trouble) bool { return time.Since(last.at) >= troubleLasts })
}
