package rollout

// Command steers an app's rollout.
type Command struct {
	// App is the app to steer.
	App string `json:"app"`
	// Action does what the `tidegate` command of that name does.
	Action Action `json:"action"`
	// Version is the version to act on, or to roll back to. It is not for `kill` and `release`. The default is the newest that
	// applies.
	Version string `json:"version,omitempty"`
	// Number is the rollout's number, so that the command cannot hit a later one. It is the number that status shows, and for
	// `rollback` that of the run to leave. The command is refused if that run has been replaced. It is not for `replay` and
	// `drop`.
	Number int `json:"number,omitempty"`
	// Force moves traffic even to a version that is not ready. That is for `abort` and `rollback`. It also lets `release` forget a
	// followed Deployment without reaching its cluster.
	Force bool `json:"force,omitempty"`
	// Reason is kept in the app's history. `promote` and `override` need it.
	Reason string `json:"reason,omitempty"`
	// Wave is the wave to approve. Waves count from 1.
	Wave int `json:"wave,omitempty"`
	// Step is the step to approve or go to. Give its name, or its number from 1.
	Step string `json:"step,omitempty"`
	// Job is the dead job to replay or drop. Its id is APP.LOCATION.NUMBER. `drop` needs it.
	Job string `json:"job,omitempty"`
	// Location limits the action to one location. That is for `abort`, `rollback`, `replay`, `drop`, `kill` and `release`.
	Location string `json:"location,omitempty"`
	// Environment is the environment to act in, if several could be meant. `default` names the default one.
	Environment string `json:"environment,omitempty"`
	// Ship is the number of the waiting Ship to approve or abort.
	Ship int `json:"ship,omitempty"`
	// Policy makes `override` pass an environment's rules, not freezes. It lets one version, which need not have been sent yet,
	// past the `policies`, `after` and gate.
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
