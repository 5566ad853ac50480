package status

import (
	"context"
	"errors"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// These are the fixes for a failure whose cause is not known.
const (
	mendRedis = "start Redis if it is down, or correct --redis and its user's ACL"
	mendNATS  = "read NATS's log, and see that it is not overloaded and, if it is a cluster, that most of its nodes are up"
)

// RedisTrouble gives any failure of Redis a fix.
func RedisTrouble(err error) *model.Trouble {
	if trouble, known := errors.AsType[*model.Trouble](err); known {
		return trouble
	}
	return &model.Trouble{What: err.Error(), Fix: mendRedis}
}

// NATSTrouble gives a fix to the silence of NATS. Its other failures come with their own.
func NATSTrouble(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return &model.Trouble{What: err.Error(), Fix: mendNATS}
	}
	return err
}

// Queued says why a stored request has no answer yet, and what to do. It needs only the installation's leader and events.
func Queued(servers Servers, in Installation) string {
	const stored = "The request is stored, and will be handled. "
	inTheWay := func(t *model.Trouble) string { return stored + sentence(t.What) + " " + sentence(t.Fix) }
	in.Facts.Queue = servers.NATSConnected
	switch leader := in.leader(); {
	case servers.RedisErr != nil:
		return inTheWay(RedisTrouble(servers.RedisErr))
	case !servers.NATSConnected:
		return inTheWay(model.ErrNATSAway)
	case leader.Status != rollout.FindingOK:
		return stored + leader.Message + " " + leader.Fix
	case in.eventsAreLate():
		return "The request is stored, and may have been handled, but the leader's answers are held up. Its /readyz says why."
	}
	return stored + "A scheduler leads, and the request waits in line."
}
