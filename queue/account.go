package queue

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
)

const (
	// The streams of requests and events each get between these sizes, as the account allows.
	mostStreamBytes  = 512 << 20
	leastStreamBytes = 16 << 20
	// mostJobBytes holds some 300,000 tickets. One that is pushed out is sent again.
	mostJobBytes = 64 << 20
	// leastStorage is what the manual asks of an account, for each copy.
	leastStorage = 64 << 20
)

// account is what NATS allows and counts for streams with some number of copies.
type account struct {
	jetstream.Tier
	// copies is how many times a stored byte counts against the limits.
	copies int64
}

// unlimited stands in for an account that cannot be read.
var unlimited = account{copies: 1, Tier: jetstream.Tier{Limits: jetstream.AccountLimits{MaxMemory: -1, MaxStore: -1}}}

func (b *Broker) account(ctx context.Context, replicas int) (account, error) {
	ctx, stop := b.refusals.cancelOnRefusal(ctx, `"$JS.API.INFO"`)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	info, err := b.js.AccountInfo(ctx)
	if err != nil {
		return unlimited, refusalOr(ctx, err)
	}
	if len(info.Tiers) == 0 {
		return account{info.Tier, int64(replicas)}, nil
	}
	if tier, ok := info.Tiers[fmt.Sprint("R", replicas)]; ok {
		return account{tier, 1}, nil
	}
	return unlimited, nil
}

// fit shares the account's storage among the streams.
func (a account) fit(config jetstream.StreamConfig) jetstream.StreamConfig {
	limits, jobBytes, streamBytes := a.Limits, int64(mostJobBytes), int64(mostStreamBytes)
	if limits.MaxStore >= 0 {
		// The jobs' part is kept back even if they are in memory: NATS stores a message before it drops an old one.
		room := max(limits.MaxStore/a.copies, leastStorage)
		jobBytes = min(jobBytes, room/8)
		streamBytes = min(streamBytes, (room-jobBytes)/2)
	}
	if config.Name != streamJobs {
		return sized(config, max(within(streamBytes, limits.StoreMaxStreamBytes), leastStreamBytes))
	}
	if limits.MaxMemory >= 0 && limits.MaxMemory/a.copies < jobBytes {
		config.Storage = jetstream.FileStorage
	}
	if config.Storage == jetstream.FileStorage {
		config.MaxBytes = within(jobBytes, limits.StoreMaxStreamBytes)
	} else if limits.MaxBytesRequired || limits.MemoryMaxStreamBytes > 0 {
		config.MaxBytes = within(jobBytes, limits.MemoryMaxStreamBytes)
	}
	return config
}

// within applies a limit, unless it is not set.
func within(value, limit int64) int64 {
	if limit > 0 {
		return min(value, limit)
	}
	return value
}

// nameLimit adds what to raise, and how far, to an error that came of one of NATS's limits.
func nameLimit(err error) error {
	switch {
	case hasCode(err, codeTooManyStreams):
		return fmt.Errorf("%w: Tidegate needs 3 streams; raise the NATS account's max_streams", err)
	case hasCode(err, codeStreamTooLarge):
		return fmt.Errorf("%w: Tidegate needs streams of %d MiB; raise the NATS account's disk_max_stream_bytes", err, leastStreamBytes>>20)
	case hasCode(err, codeNoStorage):
		return fmt.Errorf("%w: Tidegate needs %d MiB of file storage for each copy, and can use 1 GiB; raise the NATS account's max_file or the server's max_file_store",
			err, leastStorage>>20)
	case errors.Is(err, jetstream.ErrMaximumConsumersLimit):
		return fmt.Errorf("%w; raise NATS's max_consumers", err)
	case hasCode(err, codeQuotaUsed):
		return fmt.Errorf("%w: %w", err, errQuotaUsed)
	case hasCode(err, codeNoResources):
		return fmt.Errorf("%w: JetStream's storage is full; free some of its disk, or raise the server's max_file_store", err)
	}
	return err
}

var errQuotaUsed = errors.New("the NATS account's storage is used up; raise its max_file, or delete streams that are not Tidegate's")

// lanesNeed says how many consumers the workers need, and how many the account allows if that is known.
func (a account) lanesNeed(pools int) string {
	need := fmt.Sprintf("the lanes need %d consumers on %s, %d for each pool", pools*len(model.Lanes), streamJobs, len(model.Lanes))
	if limit := a.Limits.MaxConsumers; limit > 0 {
		return fmt.Sprintf("the NATS account's max_consumers is %d, and %s", limit, need)
	}
	return "NATS's max_consumers is reached, and " + need
}
