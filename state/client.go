package state

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/sleep"
)

// movePause is the wait between tries while a cluster moves the keys from one node to another.
const movePause = 20 * time.Millisecond

// client sends each call to the server that has Tidegate's keys. The library's own cluster client would not do: it
// repeats a write whose reply was lost, and sends TIME, INFO and a script without keys to any node.
type client struct {
	// Client is a copy of bare with a router for its hook. Both only build the calls, and never connect.
	*redis.Client
	bare  *redis.Client
	shard *shard
}

func newClient(shard *shard) client {
	return client{bare: redis.NewClient(&redis.Options{MaintNotificationsConfig: noMaintenance()}), shard: shard}.WithTimeout(callTimeout)
}

func (c client) with(r router) client {
	c.Client = c.bare.WithTimeout(r.timeout)
	c.AddHook(r)
	return c
}

// Close ends all connections.
func (c client) Close() error { return errors.Join(c.shard.close(), c.bare.Close()) }

// WithTimeout returns a client whose calls may take longer.
func (c client) WithTimeout(timeout time.Duration) client {
	return c.with(router{shard: c.shard, timeout: timeout, patience: callTimeout})
}

// inOrder is WithTimeout for pipelines whose commands build on each other, and so are never sent again.
func (c client) inOrder(timeout time.Duration) client {
	return c.with(router{shard: c.shard, timeout: timeout})
}

// router is the hook that takes a client's calls over.
type router struct {
	shard   *shard
	timeout time.Duration
	// patience is how long a call that was turned away is sent again.
	patience time.Duration
}

func (router) DialHook(next redis.DialHook) redis.DialHook { return next }

func (r router) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return r.route(ctx, []redis.Cmder{cmd}, func(node *redis.Client, _ []redis.Cmder) error { return node.Process(ctx, cmd) })
	}
}

func (r router) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		return r.route(ctx, cmds, func(node *redis.Client, cmds []redis.Cmder) error {
			pipe := node.Pipeline()
			_ = pipe.BatchProcess(ctx, cmds...) // It only queues them.
			_, err := pipe.Exec(ctx)
			return err
		})
	}
}

// route sends again only what surely has not run. It does not follow a key to the node that the slot is moving to:
// a script needs all its keys on one node, so nothing could be done there before the move has ended.
func (r router) route(ctx context.Context, all []redis.Cmder, send func(*redis.Client, []redis.Cmder) error) error {
	began, cmds := time.Now(), all
	unreachable := map[string]error{}
	for try := 0; ; try++ {
		address, node := r.shard.node()
		if err := unreachable[address]; err != nil {
			r.shard.leave(address)
			setErrors(cmds, err)
			return err
		}
		if r.timeout != callTimeout {
			node = node.WithTimeout(r.timeout)
		}
		setErrors(cmds, nil)
		err := send(node, cmds)
		if isLost(err) {
			r.shard.leave(address)
			if op, is := errors.AsType[*net.OpError](err); !is || op.Op != "dial" {
				return err
			}
			unreachable[address] = err
			continue
		}
		turned := slices.IndexFunc(cmds, func(cmd redis.Cmder) bool { return isTurnedAway(cmd.Err()) })
		if turned < 0 {
			r.shard.survey(ctx, address, node)
			return firstError(all, err)
		}
		to, moved := redis.IsMovedError(cmds[turned].Err())
		if moved {
			r.shard.follow(address, to)
		}
		if time.Since(began) >= r.patience || (!moved || try > 0) && !sleep.For(ctx, movePause) {
			return firstError(all, err)
		}
		// TIME and INFO are answered by any node, and must be those of the one that has the keys.
		cmds = slices.DeleteFunc(slices.Clone(cmds), func(cmd redis.Cmder) bool {
			return !isTurnedAway(cmd.Err()) && cmd.Name() != "time" && cmd.Name() != "info"
		})
	}
}

// isTurnedAway reports whether a node did not run a command because the keys are elsewhere, or on their way.
func isTurnedAway(err error) bool { return hasCode(err, "MOVED ", "ASK ", "TRYAGAIN ") }

// isLost reports whether a node has failed, so that another should be asked who has the keys.
func isLost(err error) bool {
	return err != nil && !errors.Is(err, context.Canceled) && (!isReply(err) || hasCode(err, "CLUSTERDOWN ", "LOADING ", "WRONGPASS ", "NOAUTH "))
}

func hasCode(err error, codes ...string) bool {
	return err != nil && slices.ContainsFunc(codes, func(code string) bool { return redis.HasErrorPrefix(err, code) })
}

func setErrors(cmds []redis.Cmder, err error) {
	for _, cmd := range cmds {
		cmd.SetErr(err)
	}
}

// firstError also looks at the commands of earlier tries.
func firstError(cmds []redis.Cmder, last error) error {
	for _, cmd := range cmds {
		if cmd.Err() != nil {
			return cmd.Err()
		}
	}
	return last
}
