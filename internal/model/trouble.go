package model

import (
	"errors"
	"strings"
)

// Trouble is a known reason why Redis or NATS cannot do its work, with its fix.
type Trouble struct {
	Cause Cause
	// What and Fix are clauses, with no full stop. Fix is empty if What has it already.
	What, Fix string
}

func (t *Trouble) Error() string { return strings.TrimSuffix(t.What+": "+t.Fix, ": ") }

// ErrNATSAway has no Cause, since a server that is away has an alert of its own.
var ErrNATSAway = &Trouble{What: "NATS is not connected", Fix: "start NATS, or correct --nats and its credentials"}

// Cause names a kind of Trouble in metrics, and so in alerts.
type Cause string

// The causes.
const (
	CauseFull         Cause = "full"
	CauseReplica      Cause = "replica"
	CauseDisk         Cause = "disk"
	CauseFewReplicas  Cause = "few_replicas"
	CauseClusterDown  Cause = "cluster_down"
	CauseMoving       Cause = "moving"
	CauseFewConsumers Cause = "few_consumers"
	CauseRequestsFull Cause = "requests_full"
)

// The causes that each server can have.
var (
	RedisCauses = []Cause{CauseFull, CauseReplica, CauseDisk, CauseFewReplicas, CauseClusterDown, CauseMoving}
	NATSCauses  = []Cause{CauseFull, CauseDisk, CauseFewConsumers, CauseRequestsFull}
)

// CauseOf returns the cause of an error that is a Trouble, or "".
func CauseOf(err error) Cause {
	if trouble, known := errors.AsType[*Trouble](err); known {
		return trouble.Cause
	}
	return ""
}

// Turns says that a pool has more standing checks than room for them. It counts their jobs, one for each version in a location.
type Turns struct {
	Running int `json:"running"`
	Waiting int `json:"waiting"`
}
