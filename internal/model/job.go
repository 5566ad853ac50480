package model

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/rollout"
)

// NoApp stands where an app's name would, for what belongs to none.
const NoApp = "_"

// Kind is what a job does.
type Kind string

// The kinds of job.
const (
	// KindRoute brings an app's routes in a location to what is wanted now.
	KindRoute Kind = "route"
	// KindProbe takes the measurements of a ProbeOrder.
	KindProbe Kind = "probe"
	// KindWorkload carries out a WorkloadOrder.
	KindWorkload Kind = "workload"
	// KindFollow carries out a FollowOrder.
	KindFollow Kind = "follow"
	// KindHost carries out a HostOrder.
	KindHost Kind = "host"
	// KindDrift compares all of a location's routes with what is wanted.
	KindDrift Kind = "drift"
	// KindWatch carries out a WatchOrder.
	KindWatch Kind = "watch"
)

// Lane is a queue with worker slots of its own, so that one kind of work never waits for another.
type Lane string

// The lanes.
const (
	LaneRollback Lane = "rollback"
	LaneStep     Lane = "step"
	// LaneProbe is for measurements that something waits for; LaneMonitor, for keeping an eye on a version that is well.
	LaneProbe   Lane = "probe"
	LaneMonitor Lane = "monitor"
)

// Lanes lists all lanes.
var Lanes = []Lane{LaneRollback, LaneStep, LaneProbe, LaneMonitor}

// Slots is how many of the lane's jobs a worker with some step slots takes at once. The other lanes have far
// more: a probe mostly sleeps, and rollbacks for a dead location must leave room for all others.
// A standing check is hardly ever out of its slot, so those have the most.
func (l Lane) Slots(stepSlots int) int {
	switch l {
	case LaneStep:
		return stepSlots
	case LaneMonitor:
		return stepSlots * 64
	}
	return stepSlots * 16
}

// Ticket names one attempt at one job. It is all that travels in the queue.
type Ticket struct {
	App      string
	Location string
	Kind     Kind
	Attempt  int64
}

// IssuedAt is when the attempt was issued by Redis's clock, or a little after.
func (t Ticket) IssuedAt() time.Time { return time.UnixMilli(t.Attempt) }

func (t Ticket) String() string {
	return t.App + "/" + t.Location + "/" + string(t.Kind) + "/" + strconv.FormatInt(t.Attempt, 10)
}

// MarshalText implements encoding.TextMarshaler.
func (t Ticket) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Ticket) UnmarshalText(text []byte) error {
	parts := strings.Split(string(text), "/")
	if len(parts) != 4 {
		return fmt.Errorf("%.80q is not a ticket", text)
	}
	attempt, err := strconv.ParseInt(parts[3], 10, 64)
	*t = Ticket{App: parts[0], Location: parts[1], Kind: Kind(parts[2]), Attempt: attempt}
	return err
}

// Job is an attempt that is owed. It is stored until a worker reports on it, its claim
// expires, or the scheduler withdraws it.
type Job struct {
	Ticket Ticket `json:"ticket"`
	Lane   Lane   `json:"lane"`
	// Version is the newest that the job is for. It is only for logs.
	Version string `json:"version,omitempty"`
	// Limited sends the job through its location's token bucket.
	Limited  bool           `json:"limited,omitempty"`
	Probe    *ProbeOrder    `json:"probe,omitempty"`
	Workload *WorkloadOrder `json:"workload,omitempty"`
	Follow   *FollowOrder   `json:"follow,omitempty"`
	Host     *HostOrder     `json:"host,omitempty"`
	Watch    *WatchOrder    `json:"watch,omitempty"`
	Drift    DriftOrder     `json:"drift,omitzero"`
	// Packed is set in a stored job that is not whole. Claiming it makes it so.
	Packed *Packed `json:"packed,omitempty"`
}

// Weight is roughly how many bytes the job takes.
func (j *Job) Weight() int { return With(Fingerprint{}, j).weight }

// Assignment is what a worker gets for claiming a job: the job, and the truth of that moment.
type Assignment struct {
	Job      Job
	Location rollout.Location
	// Want has no routes if nothing is wanted of the app here.
	Want Want
	// ClaimedAt is Redis's time of the claim. Readings of a router are dated from it, so a worker's clock decides nothing.
	ClaimedAt time.Time
	// LocationsMark changes whenever any Location does.
	LocationsMark string
}

// Result is how an attempt ended.
type Result struct {
	Ticket Ticket `json:"ticket"`
	Worker string `json:"worker,omitempty"`
	// Fault is nil if the job was done.
	Fault *Fault `json:"fault,omitempty"`
	// Generation is that of the Want that a route job saw.
	Generation int64           `json:"generation,omitempty"`
	Routes     []RouteState    `json:"routes,omitempty"`
	Checks     []CheckReport   `json:"checks,omitempty"`
	Drifts     []Drift         `json:"drifts,omitempty"`
	Workload   *WorkloadReport `json:"workload,omitempty"`
	Follow     *FollowReport   `json:"follow,omitempty"`
	Host       *HostReport     `json:"host,omitempty"`
	Watch      *WatchReport    `json:"watch,omitempty"`
	// WayBack answers ProbeOrder.WayBack, by route. One that the worker could not count is left out.
	WayBack map[string]Headcount `json:"wayBack,omitempty"`
	// Impostor answers ProbeOrder.Identify, if an endpoint runs another version.
	Impostor string `json:"impostor,omitempty"`
	// ChecksAt is when the Checks were reported, by Redis's clock. The first release's workers do not say.
	ChecksAt time.Time `json:"checksAt,omitzero"`
}

// AsOf returns the result as if it had been reported at a later time, so that its wait for the leader puts off no measurement.
func (r Result) AsOf(now time.Time) Result {
	if r.ChecksAt.IsZero() || !now.After(r.ChecksAt) {
		return r
	}
	r.Checks = slices.Clone(r.Checks)
	for i := range r.Checks {
		r.Checks[i].DueIn = max(0, r.Checks[i].DueIn-now.Sub(r.ChecksAt))
	}
	r.ChecksAt = now
	return r
}

// ClaimTTL is how long a worker may be silent before its job is taken to be lost.
const ClaimTTL = 3 * time.Second

// LostResult is the result of an attempt whose claim expired.
func LostResult(ticket Ticket) Result {
	return Result{Ticket: ticket, Fault: Faultf(Retry, ReasonWorkerLost,
		"the worker that held the job went silent for %v: it crashed, froze or lost Redis", ClaimTTL)}
}

// JobTTL is how long the queue keeps a ticket that no worker takes. It is then sent again.
const JobTTL = time.Minute

// Queue names where the jobs of one lane wait for one pool's workers.
type Queue struct {
	Pool string
	Lane Lane
}
