package rollout

// Fleet is the list of what runs where, or the part of it that was asked for.
type Fleet struct {
	// Counts has the number of apps in each state, whatever was searched for.
	Counts map[AppState]int `json:"counts"`
	// Found is how many apps match the search. Apps are the first of those: the most urgent first, and then by name.
	Found int        `json:"found"`
	Apps  []Overview `json:"apps"`
}

// Overview is one app's line in the list of what runs where.
type Overview struct {
	App string `json:"app"`
	// Summary is that of its most urgent environment.
	Summary
	// Environments are those that the app is in or bound for, in order.
	Environments []EnvironmentOverview `json:"environments"`
	// Ships are those on their way, newest first.
	Ships []ShipStatus `json:"ships,omitempty"`
}

// EnvironmentOverview is what runs in one of an app's environments.
type EnvironmentOverview struct {
	// Name is empty for the default one.
	Name string `json:"name"`
	Summary
	// Groups are as in Serving, but of those at rest only enough to make two. Cut means that there are more.
	Groups []ServingGroup `json:"groups"`
	Cut    bool           `json:"cut,omitempty"`
}

// Summary is the one thing most worth knowing about an app, or one of its environments.
type Summary struct {
	State AppState `json:"state"`
	// Version is the one that it is about, if any. Phase is set if Reason and Message are that version's own.
	Version string `json:"version,omitempty"`
	Phase   Phase  `json:"phase,omitempty"`
	// Reason is a name for programs; Message is a sentence for people.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// AppState sorts apps by what they ask of a person.
type AppState string

// The states of an app, the most urgent first.
const (
	// AppNeedsPerson is for all that will not move, or mend, by itself.
	AppNeedsPerson AppState = "NeedsPerson"
	// AppMoving includes waits that end by themselves.
	AppMoving AppState = "Moving"
	// AppTakenBack means that its newest version was rolled back or killed.
	AppTakenBack AppState = "TakenBack"
	// AppUnknown means that nothing is under way, and there is no fresh reading of a router.
	AppUnknown AppState = "Unknown"
	AppSteady  AppState = "Steady"
	// AppEmpty means that it has no version yet.
	AppEmpty AppState = "Empty"
)
