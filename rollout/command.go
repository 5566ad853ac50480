package rollout

// Command steers an app's rollout.
type Command struct {
	App    string `json:"app"`
	Action Action `json:"action"`
	// Version picks the version to act on. The default is the newest that the action applies to.
	Version string `json:"version,omitempty"`
	// Number names the run that the command was made for, as in VersionStatus. For a rollback it is the run to leave.
	// The command is refused if that run has been replaced.
	Number int `json:"number,omitempty"`
	// Force lets an abort or a rollback move traffic to a version that is not ready, and a release forget a followed Deployment without reaching its cluster.
	Force bool `json:"force,omitempty"`
	// Reason is kept in the app's history.
	Reason string `json:"reason,omitempty"`
	// Wave, from 1, names the wave that an approval is meant for.
	Wave int `json:"wave,omitempty"`
	// Step, a name or a number from 1, is where to go to, or the step that an approval is meant for.
	Step string `json:"step,omitempty"`
	// Job limits a replay to one dead job, and names the job to drop.
	Job string `json:"job,omitempty"`
	// Location limits an abort, rollback, replay, kill or release to one location.
	Location string `json:"location,omitempty"`
	// Environment is needed only if more than one of the app's could be meant.
	Environment string `json:"environment,omitempty"`
	// Ship is the number of the waiting Ship that an approval or an abort is meant for, as in ShipStatus.
	Ship int `json:"ship,omitempty"`
	// Policy makes an override one of an environment's policies, after and gate, for one version, rather than of freezes.
	Policy bool `json:"policy,omitempty"`
}

// Action is what a Command does.
type Action string

// The actions.
const (
	ActionPause    Action = "pause"
	ActionResume   Action = "resume"
	ActionAbort    Action = "abort"
	ActionRetry    Action = "retry"
	ActionApprove  Action = "approve"
	ActionGoto     Action = "goto"
	ActionPromote  Action = "promote"
	ActionRollback Action = "rollback"
	ActionKill     Action = "kill"
	ActionRelease  Action = "release"
	ActionOverride Action = "override"
	ActionReplay   Action = "replay"
	ActionRestart  Action = "restart"
	ActionDrop     Action = "drop"
)
