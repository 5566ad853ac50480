package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
)

// Check reports whether Redis answers, and holds nothing that this build cannot read.
func (s *Store) Check(ctx context.Context) error {
	format, err := s.redis.HGet(ctx, keyMeta, "format").Int()
	if err != nil && !errors.Is(err, redis.Nil) {
		return unusable(err)
	}
	return checkFormat(format)
}

// Trouble is Check, and also reports a Redis that would refuse a write. It changes nothing, and needs no more than a worker's rights.
func (s *Store) Trouble(ctx context.Context) error {
	if err := s.Check(ctx); err != nil {
		return err
	}
	pipe := s.redis.Pipeline()
	pipe.HExists(ctx, keyAbsent, "")
	// No process has an empty id, so this adds nothing. Redis refuses it before it finds that out.
	pipe.ZAddXX(ctx, keyPulses, redis.Z{Member: ""})
	if _, err := pipe.Exec(ctx); err != nil {
		return unusable(err)
	}
	return nil
}

// troubles are the refusals whose cause and fix are known, by how Redis's reply starts.
var troubles = []struct {
	codes []string
	model.Trouble
}{
	{[]string{"OOM "}, model.Trouble{
		Cause: model.CauseFull, What: "Redis is full, and refuses writes (OOM)",
		Fix: "raise `maxmemory`, or remove other programs' keys, and keep `maxmemory-policy noeviction`",
	}},
	{[]string{"READONLY ", "MASTERDOWN "}, model.Trouble{
		Cause: model.CauseReplica, What: "Redis is a read-only replica (READONLY)",
		Fix: "point --redis at the primary or at its Sentinels, or promote this replica",
	}},
	{[]string{"MISCONF "}, model.Trouble{
		Cause: model.CauseDisk, What: "Redis cannot save to its disk, and so refuses writes (MISCONF)",
		Fix: "free or mend that disk, whose error is in Redis's log",
	}},
	{[]string{"NOREPLICAS "}, model.Trouble{
		Cause: model.CauseFewReplicas, What: "Redis has too few replicas in step, and so refuses writes (NOREPLICAS)",
		Fix: "start its replicas, or lower `min-replicas-to-write`",
	}},
	{[]string{"CLUSTERDOWN "}, model.Trouble{
		Cause: model.CauseClusterDown, What: "the Redis cluster is down",
		Fix: "start the nodes that `redis-cli --cluster check` misses, unless a failover is under way",
	}},
	{[]string{"ASK ", "TRYAGAIN ", "MOVED ", "Script attempted to access a non local key"}, model.Trouble{
		Cause: model.CauseMoving, What: "the Redis cluster is moving Tidegate's keys to another node",
		Fix: "wait for the move to end, or finish one that is stuck with `redis-cli --cluster fix`",
	}},
}

// explained gives a refusal its cause and fix, if they are known.
func explained(err error) error {
	for _, known := range troubles {
		if hasCode(err, known.codes...) {
			return &known.Trouble
		}
	}
	return err
}

// unusable explains the failure of a first call.
func unusable(err error) error {
	if trouble, known := errors.AsType[*model.Trouble](explained(err)); known {
		return trouble
	}
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("cannot use Redis, which hung up (%w): it may want TLS, with rediss://, or a client certificate", err)
	}
	return fmt.Errorf("cannot use Redis: %w", err)
}

func checkFormat(format int) error {
	if format > model.Format {
		return &model.Trouble{What: fmt.Sprintf("the stored state has format %d, and this Tidegate reads up to %d", format, model.Format), Fix: "upgrade it"}
	}
	return nil
}

// Warnings names the settings under which Redis may lose state, or stop. It reads INFO,
// since managed services often refuse CONFIG.
func (s *Store) Warnings(ctx context.Context) []string {
	pipe := s.redis.Pipeline()
	// The key leads to the right node of a cluster.
	found, reply := pipe.HExists(ctx, keyMeta, "format"), pipe.Info(ctx)
	_, _ = pipe.Exec(ctx) // Each reply holds its own error.
	warnings, info := s.redis.shard.warnings(), reply.Val()
	if err := cmp.Or(found.Err(), reply.Err()); err != nil {
		return append(warnings, fmt.Sprintf("Redis did not tell its settings (%v): make sure of `appendonly yes` and `maxmemory-policy noeviction`", err))
	}
	if infoField(info, "aof_enabled") != "1" {
		warnings = append(warnings, "Redis has no append-only file, so a restart loses rollouts: set `appendonly yes`")
	}
	if infoField(info, "maxmemory_policy") != "noeviction" {
		warnings = append(warnings, "Redis may evict keys, which loses rollouts: set `maxmemory-policy noeviction`")
	}
	// What is not told counts as 0, which is no limit.
	used, _ := strconv.ParseInt(infoField(info, "used_memory"), 10, 64)
	limit, _ := strconv.ParseInt(infoField(info, "maxmemory"), 10, 64)
	if limit > 0 && used > limit/10*9 {
		warnings = append(warnings, "Redis is over 90% full, and once it is full nothing is rolled back: raise `maxmemory`")
	}
	return warnings
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
