package model

// Trouble is a known reason why Redis or NATS cannot do its work, with its fix.
type Trouble struct {
	Cause Cause
	// What and Fix are clauses, with no full stop.
	What, Fix string
}

func (t *Trouble) Error() string { return t.What + ": " + t.Fix }

// Cause names a kind of Trouble in metrics, and so in alerts.
type Cause string

// The causes.
const (
	CauseFull        Cause = "full"
	CauseReplica     Cause = "replica"
	CauseDisk        Cause = "disk"
	CauseFewReplicas Cause = "few_replicas"
	CauseClusterDown Cause = "cluster_down"
	CauseMoving      Cause = "moving"
)
