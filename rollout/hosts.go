package rollout

import "time"

// InPlaceWorkload puts a version on the hosts that serve now, through each location's workloads.webhook.
type InPlaceWorkload struct {
	// Batch is how many of a location's hosts may be out at once. It is at most 256. The default is 1.
	Batch *int `json:"batch,omitempty"`
	// Drain is the longest wait for a host's requests to end. The default is 5m.
	Drain *Duration `json:"drain,omitempty"`
	// Parameters are passed to each deploy. Names have letters, digits and `_.-`. They are stored and shown, so keep secrets out.
	Parameters map[string]string `json:"parameters,omitempty"`
}

// Endpoints changes the hosts of a live version in one location.
type Endpoints struct {
	// App, Version and Location name a live version outside a cluster.
	App      string `json:"app"`
	Version  string `json:"version"`
	Location string `json:"location"`
	// Add and Remove are the hosts to add and remove, as `host:port`. Give at least one in all. With both, the old ones stay until
	// the new ones serve. What is so already is passed over.
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
	// Route limits the change to one route. The default is the first, and those with the same hosts.
	Route string `json:"route,omitempty"`
	// Reason is kept in the app's history.
	Reason string `json:"reason,omitempty"`
}

// HostState is where a host stands with a version.
type HostState string

// The states of a host.
const (
	// HostServing is on the version's routes, or will be once the version is.
	HostServing   HostState = "Serving"
	HostDraining  HostState = "Draining"
	HostDeploying HostState = "Deploying"
	HostChecking  HostState = "Checking"
	// HostEntering has passed its checks, and waits for the router.
	HostEntering HostState = "Entering"
	// HostFailed stays out until a person acts.
	HostFailed HostState = "Failed"
)

// HostStatus is one host of a version in a location.
type HostStatus struct {
	Address string    `json:"address"`
	State   HostState `json:"state"`
	// Since and Message are set unless it is serving.
	Since   time.Time `json:"since,omitzero"`
	Message string    `json:"message,omitempty"`
	// Output is the end of what its deploy printed.
	Output string `json:"output,omitempty"`
}

// PlannedHosts is how a release in place takes a wave's steps in one location.
type PlannedHosts struct {
	Location string   `json:"location"`
	Hosts    []string `json:"hosts"`
	Batch    int      `json:"batch"`
	// Steps has an entry for each of the wave's.
	Steps []HostStep `json:"steps"`
}

// HostStep is how many hosts have the version at a step, and the share that they really get.
type HostStep struct {
	Hosts   int     `json:"hosts"`
	Traffic Percent `json:"traffic"`
}
