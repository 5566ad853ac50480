package model

import (
	"time"

	"github.com/tidegate/tidegate/rollout"
)

// Spec is what a rollout was asked to do. It is never changed, only replaced.
type Spec struct {
	// Rollout has its defaults filled in.
	Rollout rollout.Rollout `json:"rollout"`
	Plan    rollout.Plan    `json:"plan"`
	// weight is 0 until it is asked for.
	weight int
}

// Weight is roughly how many bytes the spec takes.
func (s *Spec) Weight() int {
	if s.weight == 0 {
		s.weight = With(Fingerprint{}, s).weight
	}
	return s.weight
}

// Stage is the gate at which a rollout stands.
type Stage string

// The stages, in the order in which a wave goes through them.
const (
	// StageQueued waits for older rollouts to make way.
	StageQueued Stage = "queued"
	// StagePrepare waits for the version to be ready, at the step's capacity, in the wave's locations.
	StagePrepare Stage = "prepare"
	// StageShift waits for the routers to confirm the step's traffic.
	StageShift Stage = "shift"
	// StageHold and StageBake wait for their time, and then for a pass from every check.
	StageHold Stage = "hold"
	StageBake Stage = "bake"
	// StageApprove waits for a person, after a hold.
	StageApprove Stage = "approve"
	// StageWeights, which is stored as "split", leaves the plan aside while weights hold the version.
	StageWeights Stage = "split"
	// StageBack waits for the routers to confirm that the version's traffic is gone.
	StageBack  Stage = "back"
	StageEnded Stage = "ended"
)

// Version is one run of a rollout. A version that starts over is a new run with the same name.
type Version struct {
	Number      int       `json:"number"`
	Name        string    `json:"name"`
	RequestID   string    `json:"requestId"`
	Actor       string    `json:"actor"`
	SubmittedAt time.Time `json:"submittedAt"`
	FinishedAt  time.Time `json:"finishedAt,omitzero"`
	// Environment names the line that it is in. Within is set if it ran before its locations were divided among environments, and lists this one's.
	Environment string   `json:"environment,omitempty"`
	Within      []string `json:"within,omitempty"`
	// Ship is the number of the Ship that started it, if one did.
	Ship  int               `json:"ship,omitempty"`
	Links map[string]string `json:"links,omitempty"`

	Stage Stage `json:"stage"`
	// Wave and Step index the plan from 0.
	Wave int `json:"wave"`
	Step int `json:"step"`
	// Until is when the time of a hold or bake is up.
	Until time.Time `json:"until,omitzero"`
	// Immediate marks a run that has nothing to be compared with, and so has no steps.
	Immediate bool `json:"immediate,omitempty"`
	// Promoted marks a run that needs no verdict to end. Approved opens the current step's gate.
	Promoted bool `json:"promoted,omitempty"`
	Approved bool `json:"approved,omitempty"`
	// Restores is the number of the run that this one goes back from, if it is a rollback after completion.
	Restores int `json:"restores,omitempty"`
	// RolledBackIn names the locations from which this run was taken back by a command that left it standing, or after it had completed.
	RolledBackIn []string `json:"rolledBackIn,omitempty"`
	// KilledIn names the locations in which the app was killed while this was its newest run. Only the overview reads it.
	KilledIn []string `json:"killedIn,omitempty"`
	// Waited is the time that counts against the deadline of this step.
	Waited Stopwatch `json:"waited,omitzero"`

	// Pause is set by a person. FailurePause is set by a failure that does not roll back, and cannot be resumed.
	Pause        *Standing `json:"pause,omitempty"`
	FailurePause *Standing `json:"failure,omitempty"`
	// Frozen is on while a freeze holds the rollout. Overridden identifies the freezes that do not.
	Frozen     Flag     `json:"frozen,omitzero"`
	Overridden []string `json:"overridden,omitempty"`
	// Unhealthy is on while a router that it has reached is failing its watch.
	Unhealthy Flag `json:"unhealthy,omitzero"`
	// Gathered has an entry for each compare check, while the rollout follows steps. Doubted is on while one of them has a Doubt.
	Gathered []*Gathered `json:"gathered,omitempty"`
	Doubted  bool        `json:"doubted,omitempty"`
	// FailedCheck is set once the version has failed a check.
	FailedCheck *rollout.Failure `json:"evidence,omitempty"`
	// Trailed vouches for its Trail. The first release drops it, and so a trail that missed what that release decided is not shown.
	Trailed bool `json:"trailed,omitempty"`
	// Ending is what a version in StageBack becomes once its traffic is gone.
	Ending *Standing `json:"ending,omitempty"`
	// Standing sums up all of the above, as users were last told it.
	Standing Standing `json:"standing"`
}

// Advancing reports whether the rollout has neither ended nor turned back.
func (v *Version) Advancing() bool { return v.Stage != StageBack && v.Stage != StageEnded }

// Unfinished reports whether the rollout has yet to end.
func (v *Version) Unfinished() bool { return v.Stage != StageEnded }

// Withdrawn reports whether the rollout has ended in any way but by completing, or was rolled back since.
func (v *Version) Withdrawn() bool {
	return v.Stage == StageEnded && v.Standing.Phase != rollout.PhaseCompleted
}

// Halted reports whether the rollout must stay at the traffic that it has.
func (v *Version) Halted() bool {
	return v.Pause != nil || v.FailurePause != nil || v.Frozen.On || v.Unhealthy.On || v.Doubted
}

// ReasonRolledBack is the reason of a run that completed, and was then rolled back.
const ReasonRolledBack = "RolledBackByRequest"

// ReasonAdopted is that of a run which stands for what a followed Deployment was found running.
const ReasonAdopted = "Adopted"

// ActorGit is the actor of the runs that a change of a followed Deployment starts.
const ActorGit = "git"

// Standing is a phase with its explanation.
type Standing struct {
	Phase   rollout.Phase `json:"phase"`
	Reason  string        `json:"reason"`
	Message string        `json:"message"`
}

// Stopwatch measures in uptime: a clock that runs only while there is a leader.
type Stopwatch struct {
	Total   time.Duration `json:"total,omitempty"`
	Running bool          `json:"running,omitempty"`
	Since   time.Duration `json:"since,omitempty"`
}

// Read returns the time measured so far.
func (s Stopwatch) Read(uptime time.Duration) time.Duration {
	if s.Running {
		return s.Total + max(0, uptime-s.Since)
	}
	return s.Total
}

// Set returns the stopwatch started or stopped.
func (s Stopwatch) Set(running bool, uptime time.Duration) Stopwatch {
	switch {
	case running == s.Running:
		return s
	case running:
		return Stopwatch{Total: s.Total, Running: true, Since: uptime}
	}
	return Stopwatch{Total: s.Read(uptime)}
}
