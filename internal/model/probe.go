package model

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// ProbeOrder asks a worker to watch one version in one location. Its times are
// relative, so that a worker's clock decides nothing: Window to the job's start, and each DueIn to its issue.
type ProbeOrder struct {
	Version string `json:"version"`
	// Window is how long new measurements may begin. With 0, only those due at once are taken.
	Window time.Duration `json:"window"`
	// Starting means that the version has not answered here yet, so that silence is no data, not a failure.
	Starting bool `json:"starting,omitempty"`
	// Witnesses are endpoints of other versions. Silence or slowness counts against this one only if
	// one of them, or another of its own, does better at the same time; otherwise it is an error.
	Witnesses []string `json:"witnesses,omitempty"`
	// Tolerance is how many of a route's endpoints or pods may be anything but good in a good measurement.
	Tolerance traffic.Tolerance `json:"tolerance,omitzero"`
	// Urgent ends a measurement as soon as enough endpoints are good, since a rollback waits for it.
	Urgent bool `json:"urgent,omitempty"`
	// WayBack asks for a headcount of the version that an abort would go back to, on each of these routes.
	WayBack []CountOrder `json:"wayBack,omitempty"`
	// Identify asks a host that is about to serve which version it runs.
	Identify []CountOrder `json:"identify,omitempty"`
	Checks   []CheckOrder `json:"checks"`
}

// After returns the order for a job that starts some time after its issue, so that the wait puts off no measurement.
func (o ProbeOrder) After(waited time.Duration) ProbeOrder {
	o.Checks = slices.Clone(o.Checks)
	for i := range o.Checks {
		o.Checks[i].DueIn = max(0, o.Checks[i].DueIn-max(0, waited))
	}
	return o
}

// CountOrder asks how many of a version's endpoints on a route are ready.
type CountOrder struct {
	Route     string   `json:"route"`
	Endpoints []string `json:"endpoints"`
	Questions
}

// CheckOrder is one check within a ProbeOrder.
type CheckOrder struct {
	// Check has its defaults filled in and its variables expanded.
	Check     rollout.Check `json:"check,omitzero"`
	Endpoints []string      `json:"endpoints,omitzero"`
	// Routes divides the Endpoints of the built-in check, which may be those of several routes: the
	// tolerance holds for each by itself. An endpoint may be in several. Without it, all are of one route.
	Routes [][]string    `json:"routes,omitempty"`
	DueIn  time.Duration `json:"dueIn,omitempty"`
	// Proof makes it the built-in proof by traffic. Compare and Hook go with those kinds of check.
	Proof   *ProofOrder   `json:"split,omitempty"`
	Compare *CompareOrder `json:"compare,omitempty"`
	Hook    *HookOrder    `json:"hook,omitempty"`
	// Evidence is what earlier jobs found.
	Evidence Evidence `json:"evidence,omitzero"`
}

// ProofOrder asks whether requests through a router show the share that it reports for the version.
type ProofOrder struct {
	URL string `json:"url"`
	// Host replaces the URL's in the request, unless it is empty.
	Host   string       `json:"host,omitempty"`
	TLS    *rollout.TLS `json:"tls,omitempty"`
	Header string       `json:"header"`
	// Names are the values of Header that stand for the version.
	Names []string      `json:"names"`
	Share traffic.Share `json:"share"`
	// Before is the share of the step before, which a router that ignored the change would still give.
	Before traffic.Share `json:"before"`
}

// CompareOrder says what the version is compared with.
type CompareOrder struct {
	// Route is the name on the router.
	Route string `json:"route"`
	// Old is "" where no older version has traffic. Its queries are the check's, expanded for it.
	Old         string `json:"old,omitempty"`
	OldRequests string `json:"oldRequests,omitempty"`
	OldBad      string `json:"oldBad,omitempty"`
	// Among is how many comparisons share the check's alpha.
	Among int `json:"among"`
	// Again means that the version has run before, so its counters may hold that run's requests.
	Again bool `json:"again,omitempty"`
}

// HookOrder tells a webhook where the rollout stands. Wave and Step count from 1.
type HookOrder struct {
	App      string          `json:"app"`
	Location string          `json:"location"`
	Wave     int             `json:"wave"`
	Step     int             `json:"step"`
	Traffic  rollout.Percent `json:"traffic"`
	// Key is the same for every call about this check at this step of this run in this location, and for no other.
	Key string `json:"key"`
}

// CheckReport is the outcome of a check that a probe job measured at least once.
type CheckReport struct {
	Name     string   `json:"name"`
	Evidence Evidence `json:"evidence"`
	// DueIn is the time from the report to the check's next measurement.
	DueIn time.Duration `json:"dueIn"`
}

// Evidence is all that a check remembers between measurements. It travels with
// the job and its result, so workers keep nothing.
type Evidence struct {
	Verdict rollout.Verdict `json:"verdict,omitempty"`
	// Streak counts the bad measurements since the last good one.
	Streak int `json:"streak,omitempty"`
	// Groups holds the distinct errors since the last good measurement, the latest last.
	Groups []ErrorGroup `json:"groups,omitempty"`
	// Errors is the last three groups, as they are shown.
	Errors []string `json:"errors,omitempty"`
	// Summary gives the numbers behind the verdict.
	Summary string `json:"summary,omitempty"`
	// Measured is the share that proof by traffic found. Mismatch means that it is not the wanted one.
	Measured   *rollout.Percent `json:"measured,omitempty"`
	Mismatch   bool             `json:"mismatch,omitempty"`
	Comparison *Comparison      `json:"comparison,omitempty"`
	// Reading is set by every measurement of a check that names its source.
	Reading *Reading `json:"reading,omitempty"`
	// Synthetic is how many requests the version got from a proof that has passed.
	Synthetic int `json:"synthetic,omitempty"`
	// Sample is set while an attempt at proof by traffic is unfinished.
	Sample *ProofSample `json:"sample,omitempty"`
}

// ErrorGroup counts the occurrences of one error text.
type ErrorGroup struct {
	Text  string    `json:"text"`
	Count int       `json:"count"`
	First time.Time `json:"first"`
}
