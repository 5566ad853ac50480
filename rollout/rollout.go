package rollout

// Rollout asks for an app's traffic to move to a version. An app's first rollout in a location takes no steps: the version
// gets all the traffic there once it is ready.
type Rollout struct {
	// App is the app's name.
	App string `json:"app"`
	// Version is the version to roll out.
	Version string `json:"version"`
	// Locations, Placement, Workload, Routes, Strategy and Checks are as in an App. Set exactly one of `locations` and
	// `placement`.
	Locations []string   `json:"locations,omitempty"`
	Placement *Placement `json:"placement,omitempty"`
	Workload  *Workload  `json:"workload,omitempty"`
	Routes    []Route    `json:"routes"`
	Strategy  Strategy   `json:"strategy,omitzero"`
	Checks    []Check    `json:"checks,omitempty"`
	// Environment is the Environment within which a `placement` chooses. `default` stands for the locations that are in none.
	Environment string `json:"environment,omitempty"`
	// Policy is the Policy to run under, in place of `strategy`. Name it if a check's `steps` are the policy's. The default is the
	// environment's first.
	Policy string `json:"policy,omitempty"`
	// Parameters, Links and Force are as in a Ship.
	Parameters map[string]string `json:"parameters,omitempty"`
	Links      map[string]string `json:"links,omitempty"`
	Force      bool              `json:"force,omitempty"`
}

// Placement asks for a number of locations in each of some regions. A location is eligible if it is in the region, is
// schedulable, has the capabilities, and is not a `global` of the rollout. Those where the app runs come first, so adding a
// location moves no app. Next come those with the highest score, `weight / -ln(1 - h / 2^64)`, where h is the XXH64 hash of
// the app's name followed by the location's identity. Ties go by name. The choice is stored with the rollout, whose waves are
// the automatic ones, in order of name.
type Placement struct {
	Regions []Region `json:"regions,omitempty"`
	// Capabilities are what every chosen location must have. There may be 64.
	Capabilities []string `json:"capabilities,omitempty"`
}

// Region is a region of a Placement.
type Region struct {
	// Name is a region to run in.
	Name string `json:"name"`
	// Count is how many of its locations to use. The default is 1.
	Count *int `json:"count,omitempty"`
}

// Workload says how a version is run. Exactly one driver is set.
type Workload struct {
	// Webhook is run by each location's `workloads.webhook`.
	Webhook *WebhookWorkload `json:"webhook,omitempty"`
	// Helm is a chart to install for each version. In a location with no cluster, something else runs the version.
	Helm *HelmWorkload `json:"helm,omitempty"`
	// Manifests are Kubernetes objects to install for each version. Exactly one of up to 200 is a Deployment. Values are read as
	// in `helm.values`.
	Manifests []Object `json:"manifests,omitempty"`
	// Deployment is your own Deployment, which an App follows. Every location needs a router in its cluster. It goes with no `at`
	// or `placement`, and routes then have no `service` or `endpoints`.
	Deployment *DeploymentWorkload `json:"deployment,omitempty"`
	// InPlace deploys onto the hosts that serve now. Every location needs a `workloads.webhook`.
	InPlace *InPlaceWorkload `json:"inPlace,omitempty"`
	// Namespace is required with `helm`, `manifests` and `deployment`. It is where they are installed or found.
	Namespace string                      `json:"namespace,omitempty"`
	At        map[string]WorkloadOverride `json:"at,omitempty"`
}

// WebhookWorkload is run by the server that each location names in workloads.webhook.
type WebhookWorkload struct {
	// Replicas is the full size in each location. It is from 1 to 10,000.
	Replicas int `json:"replicas"`
	// Parameters are passed to the server. They are stored and shown, so keep secrets out.
	Parameters map[string]string `json:"parameters,omitempty"`
}

// WorkloadOverride replaces parts of a workload in one location.
type WorkloadOverride struct {
	// Replicas, Parameters and Values override these settings in one location. Replicas replaces `webhook.replicas` or the
	// Deployment's own number. The others are laid over the workload's parameters and the chart's values.
	Replicas   *int              `json:"replicas,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Values     Object            `json:"values,omitempty"`
}

// Route is one way in to the app, and the endpoints at which this version serves it.
type Route struct {
	// Name is the HAProxy backend, webhook route or Kubernetes object to steer. All versions share it, so like `stableService` and
	// `namespace` it cannot hold `${version}` or `${slug}`. Outside a cluster it has up to 128 letters, digits and `._-` (on
	// HAProxy also `:`), and begins with a letter, digit or `_`. The default is the app.
	Name string `json:"name,omitempty"`
	// Kind is `HTTPRoute` or `GRPCRoute`, on `gatewayAPI`. The default is `HTTPRoute`.
	Kind string `json:"kind,omitempty"`
	// Endpoints are the version's `host:port` addresses, outside a cluster. There may be 256 in a location, and locations may
	// share them. A release in place onto hosts that serve needs none.
	Endpoints []string `json:"endpoints,omitempty"`
	// Namespace is the namespace of the route's object and Services. The default is the workload's.
	Namespace string `json:"namespace,omitempty"`
	// StableService is the Service that the app's rules lead to. The default is the route's name.
	StableService string `json:"stableService,omitempty"`
	// Service is the version's own Service in a cluster, as `name:port`. The port is a number. On `ingressNginx` it cannot be the
	// stable Service.
	Service string `json:"service,omitempty"`
	// URL is where clients reach the route, so that Tidegate can measure the split. A step is then reached only when requests sent
	// there show it. It needs `versionHeader`, may carry a query, and cannot hold `${version}` or `${slug}`.
	URL string `json:"url,omitempty"`
	// VersionHeader is the response header that holds the version or its slug. It needs `url`, and is also checked before a
	// version's first traffic.
	VersionHeader string `json:"versionHeader,omitempty"`
	// TLS says how that URL's certificate is verified.
	TLS *TLS `json:"tls,omitempty"`
	// Hostname makes the route public, so its shares are merged across locations. It is a DNS name, whose only variable is
	// `${app}`. Locations weigh the same, so a 10% canary in one of four has 2.5%, but a new location's part grows with its steps.
	// A share above zero is never merged into less than 0.01%. Status shows a private route as ROUTE.LOCATION.tidegate.internal, a
	// name that Tidegate does not serve.
	Hostname string `json:"hostname,omitempty"`
	// Global names a further Location, whose router gets the merged shares. It has one backend for each version in each location,
	// and stays steered until `kill`, or `release` of that location. The route needs a `hostname` and a name without `${location}`
	// or `${region}`, and cannot be in a cluster. With several environments, that Location must be in one, and leads only to that
	// one. On HAProxy, locations in which a version has an address in common form one pool, over whose servers their shares are
	// spread evenly.
	Global string                   `json:"global,omitempty"`
	At     map[string]RouteOverride `json:"at,omitempty"`
}

// RouteOverride replaces parts of a route in one location.
type RouteOverride struct {
	// Endpoints, Namespace, StableService, Service and URL replace these fields in one location.
	Endpoints     []string `json:"endpoints,omitempty"`
	Namespace     string   `json:"namespace,omitempty"`
	StableService string   `json:"stableService,omitempty"`
	Service       string   `json:"service,omitempty"`
	URL           string   `json:"url,omitempty"`
}

// Strategy says how fast traffic moves. At most one of `duration`, `steps` and `ramp` is set. Every wave takes the same steps,
// and its locations take each step together.
type Strategy struct {
	// Duration is the total time, with steps at 10, 25, 50, 75 and 100% in each wave. It is divided evenly among the waves, and
	// each takes five steps of equal length and then bakes. The default is 30m.
	Duration *Duration `json:"duration,omitempty"`
	// BakeFraction is the part of `duration` spent baking. It is from 0 to 0.8. The default is 0.2.
	BakeFraction *float64 `json:"bakeFraction,omitempty"`
	// ActuationDelay lengthens the last bake of a `duration`.
	ActuationDelay Duration `json:"actuationDelay,omitempty"`
	// Steps are the steps of each wave, to which one at 100% is added if need be. There may be 200, counting that one.
	Steps []Step `json:"steps,omitempty"`
	Ramp  *Ramp  `json:"ramp,omitempty"`
	// Waves are lists of locations that take each step together, in order. Every location is in exactly one, so they cannot go
	// with `placement`. Automatic waves put the first location by itself, and deal the others in turn to up to three more: a to h
	// give [a] [b, e, h] [c, f] [d, g]. The default is up to four.
	Waves [][]string `json:"waves,omitempty"`
	// Bake is the wait after each wave. That includes the last. With `duration` it replaces the computed bake, and the holds stay
	// as they are; otherwise it is 0s unless set.
	Bake *Duration `json:"bake,omitempty"`
	// Deadline is how long a step may take to get ready and be judged. The default is 10m.
	Deadline *Duration `json:"deadline,omitempty"`
	// Keep is how long the old version stays on the router at weight 0. The default is 30m.
	Keep *Duration `json:"keep,omitempty"`
	// MaxUnavailable is the number or percent of endpoints that may be unready or failing. It counts a version's endpoints or pods
	// on one route in one location. A percent is rounded down, and one must always be well. The default is 0.
	MaxUnavailable string `json:"maxUnavailable,omitempty"`
	// Overlap either takes back an unfinished older version first (`replace`), or lets both go on (`cascade`). `ingressNginx`
	// splits between only two versions, and refuses `cascade`. The default is `replace`.
	Overlap Overlap `json:"overlap,omitempty"`
	// OnFailure is `rollback` or `pause`, after a failed check or a version that never gets ready. The default is `rollback`.
	OnFailure Reaction `json:"onFailure,omitempty"`
	// OnInconclusive is `rollback` or `pause`, after a deadline with no verdict. The default is `pause`.
	OnInconclusive Reaction `json:"onInconclusive,omitempty"`
}

// Step is one level of traffic and how long it is held.
type Step struct {
	// Name lets checks and commands refer to the step. It is unique, and not only digits.
	Name string `json:"name,omitempty"`
	// Traffic is the version's percent of the traffic, which cannot fall. It may stay level from one step to the next.
	Traffic Percent `json:"traffic"`
	// Hold is how long the step is held. The default is 0s.
	Hold  Duration `json:"hold,omitempty"`
	Match Match    `json:"match,omitzero"`
	// Approval waits for an approval after the hold, in each wave.
	Approval bool `json:"approval,omitempty"`
	// Capacity is the percent of the version's replicas that run. It is at least `traffic`, and needs a workload. It is rounded up
	// to whole replicas, and to at least one. The default is `traffic`.
	Capacity *Percent `json:"capacity,omitempty"`
	// StableCapacity is the percent of older versions' replicas that run after the hold. It is at least 100 minus `traffic`, and
	// needs a workload. The default is 100.
	StableCapacity *Percent `json:"stableCapacity,omitempty"`
}

// Match picks the requests that carry its header or its cookie, with exactly that value. It holds at most one of each, and is
// not for HAProxy or a step at 100%.
type Match struct {
	// Header and Cookie send every request with this value to the version, except on HAProxy. A name has up to 63 letters, digits
	// and `_-`, and a value up to 128 letters, digits and `._~+=:/@-`. On `ingressNginx`, a cookie's value must be `always`.
	Header map[string]string `json:"header,omitempty"`
	Cookie map[string]string `json:"cookie,omitempty"`
}

// IsZero reports whether the match picks no request.
func (m Match) IsZero() bool { return len(m.Header)+len(m.Cookie) == 0 }

// Ramp is a run of equal steps up to 100%.
type Ramp struct {
	// Increment is the percent that each step adds. It is at least 0.5.
	Increment Percent `json:"increment"`
	// Interval is the hold of each step. That includes the last.
	Interval Duration `json:"interval"`
}

// Overlap is what a new version does about an unfinished one.
type Overlap string

// The ways to overlap.
const (
	// OverlapReplace first takes the unfinished version's traffic back.
	OverlapReplace Overlap = "replace"
	// OverlapCascade lets both go on. The newer takes its share first.
	OverlapCascade Overlap = "cascade"
)

// Reaction is what a rollout does when it cannot go on.
type Reaction string

// The reactions.
const (
	ReactRollback Reaction = "rollback"
	ReactPause    Reaction = "pause"
)
