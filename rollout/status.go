package rollout

import "time"

// Phase is how far a version's rollout has come.
type Phase string

// The phases.
const (
	// PhasePending waits for an older version's rollout to end.
	PhasePending Phase = "Pending"
	// PhaseProgressing is getting ready, moving traffic, holding a step or baking. It may also wait for a worker (NoWorker).
	PhaseProgressing Phase = "Progressing"
	// PhasePaused stays at its step, with its checks running.
	PhasePaused Phase = "Paused"
	// PhaseBlocked needs a person: a job is dead, or traffic cannot go back.
	PhaseBlocked Phase = "Blocked"
	// PhaseRollingBack is having its traffic taken back.
	PhaseRollingBack Phase = "RollingBack"
	// PhaseCompleted reached all the traffic. It keeps this phase when a later version takes over.
	PhaseCompleted Phase = "Completed"
	// PhaseRolledBack lost its traffic. The cause is a failed check, a missed deadline, an abort or a rollback.
	PhaseRolledBack Phase = "RolledBack"
	// PhaseSuperseded gave way to a newer version before it completed.
	PhaseSuperseded Phase = "Superseded"
	// PhaseKilled was taken down by `kill`.
	PhaseKilled Phase = "Killed"
)

// Final reports whether the rollout has ended.
func (p Phase) Final() bool {
	return p == PhaseCompleted || p == PhaseRolledBack || p == PhaseSuperseded || p == PhaseKilled
}

// Presence is how far a version has come in one location.
type Presence string

// The states of a version in a location.
const (
	// PresenceWaiting has not reached this location's wave.
	PresenceWaiting Presence = "Waiting"
	// PresenceStarting is not on the router yet.
	PresenceStarting Presence = "Starting"
	// PresenceRollingOut is taking its steps.
	PresenceRollingOut Presence = "RollingOut"
	// PresenceRolledOut has taken them all.
	PresenceRolledOut Presence = "RolledOut"
	// PresenceDeleting is leaving the router and losing its workload.
	PresenceDeleting Presence = "Deleting"
	// PresenceDeleted is gone.
	PresenceDeleted Presence = "Deleted"
)

// AppStatus is the state of one app.
type AppStatus struct {
	App string `json:"app"`
	// Serving says what serves where.
	Serving *Serving `json:"serving,omitempty"`
	// Environments are those that the app is in or bound for, in order. It is empty if that is only the default one.
	Environments []EnvironmentStatus `json:"environments,omitempty"`
	// Ships come newest first.
	Ships []ShipStatus `json:"ships,omitempty"`
	// Versions are those of all environments. They come newest first, after those that wait for an environment.
	Versions []VersionStatus `json:"versions"`
	// Deployments are those that the app follows, by location.
	Deployments []DeploymentStatus `json:"deployments,omitempty"`
	// Routes are the app's routes in each environment, with the shares that routers last reported.
	Routes []RouteStatus `json:"routes"`
	// Weights is the Weights request that holds the app's versions, if one does. If several environments have one, it is the last's.
	Weights *WeightsStatus `json:"weights,omitempty"`
	// Projection is the changes to come, in order, if nothing is delayed any further.
	Projection []Forecast `json:"projection"`
	// ProjectionCut means that more changes are to come than Projection holds.
	ProjectionCut bool `json:"projectionCut,omitempty"`
	// Warnings are things about the app's routers that a person should know.
	Warnings []string `json:"warnings,omitempty"`
}

// EnvironmentStatus is the part of an app's serving, weights and warnings that is about one environment.
type EnvironmentStatus struct {
	// Name is empty for the default one.
	Name     string         `json:"name"`
	Serving  *Serving       `json:"serving"`
	Weights  *WeightsStatus `json:"weights,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
}

// RouteStatus is one route across the app's locations in one environment.
type RouteStatus struct {
	Name        string `json:"name"`
	Environment string `json:"environment,omitempty"`
	Public      bool   `json:"public"`
	// Hostnames holds a public route's one name, or a private route's name in each location.
	Hostnames []string `json:"hostnames"`
	Global    string   `json:"global,omitempty"`
	// Shares are parts of the traffic of each location if the route is private, and of all locations if it is public.
	// What they lack of 100 goes to strangers.
	Shares []RouteShare `json:"shares"`
}

// RouteShare is the part of a route's traffic that a version gets in a location.
type RouteShare struct {
	Version  string `json:"version"`
	Location string `json:"location"`
	// Traffic is only the last reading if the share is unknown.
	Traffic Percent `json:"traffic"`
	Freshness
}

// WeightsStatus is how far a Weights request has come.
type WeightsStatus struct {
	RequestID   string `json:"requestId"`
	Environment string `json:"environment,omitempty"`
	// Wanted is each version's share, once the weights are made to sum to 100.
	Wanted  map[string]Percent `json:"wanted"`
	Reached bool               `json:"reached"`
	Message string             `json:"message"`
	// EndsAt is when the weights will be reached if nothing is delayed any further.
	EndsAt time.Time `json:"endsAt,omitzero"`
}

// Forecast says that at a time a version will reach a share in some locations.
type Forecast struct {
	At          time.Time `json:"at"`
	Version     string    `json:"version"`
	Environment string    `json:"environment,omitempty"`
	Locations   []string  `json:"locations"`
	Traffic     Percent   `json:"traffic"`
	// NeedsApproval marks a change that lies past a gate. Its time assumes that approvals come at once.
	NeedsApproval bool `json:"needsApproval,omitempty"`
}

// VersionStatus is the state of one rollout.
type VersionStatus struct {
	Version string `json:"version"`
	// Number counts the app's rollouts from 1. A version that starts over gets a new one.
	// It is 0 for a version that a Ship has brought to an environment and that has not started there.
	Number int `json:"number"`
	// Environment, Ship and Links are as in EventData.
	Environment string            `json:"environment,omitempty"`
	Ship        int               `json:"ship,omitempty"`
	Links       map[string]string `json:"links,omitempty"`
	Phase       Phase             `json:"phase"`
	// Reason is a name for programs; Message is a sentence for people.
	Reason      string    `json:"reason"`
	Message     string    `json:"message"`
	RequestID   string    `json:"requestId"`
	Actor       string    `json:"actor"`
	SubmittedAt time.Time `json:"submittedAt"`
	FinishedAt  time.Time `json:"finishedAt,omitzero"`
	// EndsAt is when an unfinished rollout will end if nothing is delayed any further.
	EndsAt time.Time `json:"endsAt,omitzero"`
	// WaitsFor says what a person must do, now or on the way, for an unfinished rollout to end.
	WaitsFor string `json:"waitsFor,omitempty"`
	// Awaits says what else it needs, which takes no person: its replicas to be ready, for example, or a freeze to end.
	Awaits string `json:"awaits,omitempty"`
	// RollbackOf names the version that it goes back from, if it is a rollback.
	RollbackOf string `json:"rollbackOf,omitempty"`
	// Failure is the evidence against a version that failed a check.
	Failure *Failure `json:"failure,omitempty"`
	// Pools has the counts of each comparison that several of the wave's locations have added to, until the rollout ends or turns back.
	Pools []Pool `json:"pools,omitempty"`
	// Shares and Rates are its past, oldest first, thinned as they grow. Shares begins after SubmittedAt if the start was not recorded.
	// They are given for a rollout that is asked for by version or number, is unfinished, holds traffic, or is its environment's newest.
	Shares []ShareSince `json:"shares,omitempty"`
	Rates  []Rates      `json:"rates,omitempty"`
	// ChecksCut means that only the worst findings are kept of the locations that the version has left.
	ChecksCut bool `json:"checksCut,omitempty"`
	// Wave of Waves and Step of Steps count from 1.
	Wave      int               `json:"wave"`
	Waves     int               `json:"waves"`
	Step      int               `json:"step"`
	Steps     int               `json:"steps"`
	Locations []VersionLocation `json:"locations"`
}

// VersionLocation is the state of one version in one location.
type VersionLocation struct {
	Name   string   `json:"name"`
	Status Presence `json:"status"`
	Wave   int      `json:"wave"`
	// RolledBack means that the version was aborted or rolled back here, whatever its phase says of other locations.
	RolledBack bool `json:"rolledBack,omitempty"`
	// Traffic is the share of the version's first route that the router last reported, at readAt. It is of the
	// whole traffic, strangers' included, and says nothing of the present while unknown is set.
	Traffic Percent `json:"traffic"`
	Freshness
	// Wanted is the share that the router is asked for, also of the whole traffic.
	Wanted Percent `json:"wanted"`
	// Measured is the share that proof by traffic last found. The check named traffic dates it.
	Measured *Percent `json:"measured,omitempty"`
	// Replicas is set if the version has a workload.
	Replicas *Replicas `json:"replicas,omitempty"`
	// Hosts is set if the version is released in place, or its hosts have been changed. It includes those that are on their way to it.
	Hosts []HostStatus `json:"hosts,omitempty"`
	// Message says what the location is waiting for, if anything.
	Message string        `json:"message,omitempty"`
	Checks  []CheckStatus `json:"checks,omitempty"`
}

// Replicas is the size of a version's workload in a location.
type Replicas struct {
	// Ready is only the last count if it is unknown.
	Ready  int `json:"ready"`
	Wanted int `json:"wanted"`
	Freshness
}

// CheckStatus is what one check has found in one location.
type CheckStatus struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Last is the verdict at readAt, while the present one is unknown.
	Last Verdict `json:"last,omitempty"`
	// A check that no longer runs keeps its final verdict, and has DoubtStopped.
	Freshness
	Advisory bool `json:"advisory,omitempty"`
	// Summary gives the numbers behind the verdict, for the checks that have any.
	Summary    string      `json:"summary,omitempty"`
	Comparison *Comparison `json:"comparison,omitempty"`
	// Errors holds up to three distinct errors since the last pass, the latest last.
	Errors []string `json:"errors,omitempty"`
}

// Comparison is what a compare check has counted in one location.
type Comparison struct {
	New Tally `json:"new"`
	Old Tally `json:"old"`
}

// Pool is what a compare check has counted in several locations of one wave, while both versions served there.
type Pool struct {
	Check string `json:"check"`
	// Wave counts from 1.
	Wave int `json:"wave"`
	// Locations is how many have added to it. Those that send one source the same queries count as one.
	Locations  int        `json:"locations"`
	Comparison Comparison `json:"comparison"`
	Summary    string     `json:"summary"`
}

// Tally is one version's side of a Comparison.
type Tally struct {
	Version  string `json:"version"`
	Requests int64  `json:"requests"`
	Bad      int64  `json:"bad"`
}

// Failure says which check a version failed, and where.
type Failure struct {
	Check    string `json:"check"`
	Location string `json:"location"`
	// Summary and Errors are what that check found, as in CheckStatus.
	Summary string   `json:"summary,omitempty"`
	Errors  []string `json:"errors,omitempty"`
	// Comparison is that check's if it is one, and otherwise another's in that location, if there is one.
	Comparison *Comparison `json:"comparison,omitempty"`
	// ComparedBy names the check that Comparison is from.
	ComparedBy string `json:"comparedBy,omitempty"`
	// Together names the locations whose counts failed the check, if it took several. Location is the one that reported last.
	Together []string `json:"together,omitempty"`
	// Pool has their counts, if the old version served beside the new one.
	Pool *Pool `json:"pool,omitempty"`
	// Requests is how many the version is known to have been given, in all locations.
	Requests int64 `json:"requests,omitempty"`
}

// LocationStatus is a location and what is known of its health.
type LocationStatus struct {
	Location
	// Environment is the one that it is in, and empty for the default one.
	Environment string      `json:"environment,omitempty"`
	Conditions  []Condition `json:"conditions"`
}

// Condition is one fact about a location. Status is "True", "False" or "Unknown".
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// ReadAt is when the router was last looked at, if it ever was.
	ReadAt time.Time `json:"readAt,omitzero"`
}

// DeadJob is a job that ran out of retries, or met an error that retrying cannot mend.
type DeadJob struct {
	ID       string `json:"id"`
	App      string `json:"app"`
	Version  string `json:"version"`
	Location string `json:"location"`
	// Environment is the one that the location is in, and empty for the default one.
	Environment string    `json:"environment,omitempty"`
	Attempts    int       `json:"attempts"`
	Reason      string    `json:"reason"`
	Error       string    `json:"error"`
	DiedAt      time.Time `json:"diedAt"`
	// History holds the latest failed attempts, oldest first.
	History []Attempt `json:"history"`
	// State is worked out when the job is listed.
	State JobState `json:"state,omitempty"`
	// Actions are those of replay and drop that apply to it, and that whoever listed it may send.
	Actions []Action `json:"actions,omitempty"`
}

// JobState says what hangs on a dead job.
type JobState string

// The states of a dead job.
const (
	// JobAwaited holds up a rollout, a change of traffic or a repair, until it is replayed.
	JobAwaited JobState = "Awaited"
	// JobRetrying takes traffic back, and so is still being tried.
	JobRetrying JobState = "Retrying"
	// JobLeftover would only clear up after a rollout that has ended.
	JobLeftover JobState = "Leftover"
	// JobObsolete is of a change that is no longer wanted.
	JobObsolete JobState = "Obsolete"
)

// Attempt is one failed try at a job.
type Attempt struct {
	At     time.Time `json:"at"`
	Worker string    `json:"worker,omitempty"`
	Reason string    `json:"reason"`
	Error  string    `json:"error"`
}

// Process is a live scheduler or worker.
type Process struct {
	ID string `json:"id"`
	// Role is "scheduler" or "worker".
	Role   string `json:"role"`
	Leader bool   `json:"leader"`
	// Pool and Slots describe a worker: whom it serves, and how many steps it takes at once.
	Pool      string    `json:"pool,omitempty"`
	Slots     int       `json:"slots,omitempty"`
	Host      string    `json:"host"`
	PID       int       `json:"pid"`
	StartedAt time.Time `json:"startedAt"`
	// DriftInterval is a scheduler's. While it leads, each router is read at least so often.
	DriftInterval Duration `json:"driftInterval,omitempty"`
	// Format is the newest format of records and jobs that it reads. The first release leaves it out.
	Format int `json:"format,omitempty"`
}
