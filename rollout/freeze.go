package rollout

import "time"

// Freeze keeps rollouts from moving forward. A rollout pauses at its step while any location of its current wave is frozen,
// and goes on by itself afterwards. Weights wait in the frozen locations only. Rollbacks still run. A freeze replaces an
// earlier one of the same name.
type Freeze struct {
	// Name is a label.
	Name string `json:"name"`
	// From is when it begins. The default is now.
	From time.Time `json:"from,omitzero"`
	// Until is when it ends. It cannot be in the past. The default is never.
	Until time.Time `json:"until,omitzero"`
	// Regions and Apps narrow the freeze. There may be 1,000 of each. The default is all.
	Regions []string `json:"regions,omitempty"`
	Apps    []string `json:"apps,omitempty"`
	// Reason says why there is a freeze.
	Reason string `json:"reason,omitempty"`
}

// FreezeStatus is a freeze that has not ended.
type FreezeStatus struct {
	Freeze
	// InForce is false while From is still to come.
	InForce bool `json:"inForce"`
}

// Delete removes a stored document, by name. Exactly one field is set, or else App and Ship.
type Delete struct {
	// Location, Freeze, Policy, Environment and App name the one document to remove. One that is in use is refused.
	Location    string `json:"location,omitempty"`
	Freeze      string `json:"freeze,omitempty"`
	Policy      string `json:"policy,omitempty"`
	Environment string `json:"environment,omitempty"`
	App         string `json:"app,omitempty"`
	// Ship is a version, with `app`, whose Ship to remove. The App then stays.
	Ship string `json:"ship,omitempty"`
}
