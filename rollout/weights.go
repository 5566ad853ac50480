package rollout

// Weights takes an app's live versions over from their plans, and holds them at a split under their checks. It holds until the
// next Weights, a `resume` that ends no pause, a `promote`, a `rollback` or a `kill`, or until a newer version completes.
// Weights that give everything to the version that completed last end once they are reached, if no rollout is unfinished. It
// is refused while a rollout is queued, being adopted, promoted or rolled back, and if a version with a weight above 0 is not
// live. Where only some of the versions are live, those share the traffic.
type Weights struct {
	// App is the app to steer.
	App string `json:"app"`
	// Weights are each version's relative weight, or 0 if it is left out. There may be 50, with at least one above 0, and `30%` is
	// read as 30. They become shares of two decimals by largest remainder, and one above 0 gets at least 0.01%. Traffic moves from
	// the versions above their goal to those below it, each in order of submission. A version that is not ready gains nothing,
	// holds up no other, and can always be drained.
	Weights map[string]float64 `json:"weights"`
	// Increment and Interval move at most `increment` percent of the traffic in each `interval`. Unless both are above 0, all the
	// traffic moves at once.
	Increment Percent  `json:"increment,omitempty"`
	Interval  Duration `json:"interval,omitempty"`
	// Environment and Reason are as in a Command.
	Environment string `json:"environment,omitempty"`
	Reason      string `json:"reason,omitempty"`
}
