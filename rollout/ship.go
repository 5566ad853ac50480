package rollout

import "time"

// AppSpec is the document of the kind App: a Rollout without its version.
type AppSpec struct {
	// App is the app's name, a label.
	App string `json:"app"`
	// Environments are the Environments that a Ship goes through, in order. There may be 16, in an order that agrees with their
	// `after`. A Ship goes to all the locations of each. Set exactly one of `environments`, `locations` and `placement`.
	Environments []string `json:"environments,omitempty"`
	// Locations are the Locations to run in. They are within one environment, and their order decides the automatic waves. There
	// may be 1,000.
	Locations []string `json:"locations,omitempty"`
	// Placement has Tidegate choose the locations.
	Placement *Placement `json:"placement,omitempty"`
	// Workload has Tidegate run each version. Without it something else does, and Tidegate never scales or removes a version.
	Workload *Workload `json:"workload,omitempty"`
	// Routes are what the routers steer, and where each version serves it. There may be 20.
	Routes []Route `json:"routes"`
	// Strategy says how fast traffic moves, if the App has no policy.
	Strategy Strategy `json:"strategy,omitzero"`
	// Checks are what each version must pass, beside the policy's checks. There may be 50 in all.
	Checks []Check `json:"checks,omitempty"`
	// Parameters are the values of `${param.NAME}`. They are laid over the policy's, and a Ship may give the rest. A name has up
	// to 63 letters, digits and `_.-`, and a value is one line with no `${`. A value is percent-encoded in a URL's path or query,
	// unless it is the whole URL, and escaped in a quoted PromQL label. In a host it must have only letters, digits and `_.-`, and
	// elsewhere in a query it must be a plain name, number or duration. In `values` and `manifests` it stays inside its string, so
	// it is never a number or a field's name.
	Parameters map[string]string      `json:"parameters,omitempty"`
	In         map[string]AppOverride `json:"in,omitempty"`
}

// AppOverride replaces parts of an App in one environment.
type AppOverride struct {
	// Policy is the Policy to run under in that environment. The default is the environment's first.
	Policy string `json:"policy,omitempty"`
	// Parameters override the App's parameters in that environment.
	Parameters map[string]string `json:"parameters,omitempty"`
}

// Ship takes a version of an App through its environments, in order.
type Ship struct {
	// App names an App.
	App string `json:"app"`
	// Version is the version to ship.
	Version string `json:"version"`
	// To is the environment after which to stop. The default is the last.
	To string `json:"to,omitempty"`
	// Parameters override the App's parameters.
	Parameters map[string]string `json:"parameters,omitempty"`
	// Links are URLs for events, status and history to carry. There may be 16, each http or https with no credentials.
	Links map[string]string `json:"links,omitempty"`
	// Needs are versions of other apps that must complete first, in each environment. There may be 16, each of another app.
	Needs []Need `json:"needs,omitempty"`
	// Force allows an earlier version, or a killed one.
	Force bool `json:"force,omitempty"`
}

// Need is a version of another app.
type Need struct {
	// App and Version are the other app and its version.
	App     string `json:"app"`
	Version string `json:"version"`
}

// ShipStatus is how far a Ship has come. A Rollout that has to wait at an environment's gate is one too.
type ShipStatus struct {
	// Number counts the app's Ships from 1.
	Number  int    `json:"number"`
	Version string `json:"version"`
	Phase   Phase  `json:"phase"`
	// Reason is a name for programs; Message is a sentence for people.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Environments is its whole way, and Environment the one that it is in, waits for, or ended in.
	Environments []string          `json:"environments"`
	Environment  string            `json:"environment"`
	RequestID    string            `json:"requestId"`
	Actor        string            `json:"actor"`
	Links        map[string]string `json:"links,omitempty"`
	SubmittedAt  time.Time         `json:"submittedAt"`
	FinishedAt   time.Time         `json:"finishedAt,omitzero"`
}
