package rollout

import "time"

// Serving says what serves where. It comes from readings of routers alone, never from a rollout's phase.
type Serving struct {
	// Message sums it up for people.
	Message string `json:"message"`
	// Warning is set if nothing serves a route, or the locations of one environment run different versions, with no rollout under way there. Events leave it out.
	Warning string `json:"warning,omitempty"`
	// At is when it was put together, by the clock that dates the readings. Ages are counted from it.
	At time.Time `json:"at"`
	// Groups gathers the locations that are alike, the largest group first. Cut means that there are more than it holds:
	// those that are moving or in trouble are the last to be left out.
	Groups []ServingGroup `json:"groups"`
	Cut    bool           `json:"cut,omitempty"`
	// Readings has each route in each location. Events and brief listings leave it out.
	Readings []RouteReading `json:"readings,omitempty"`
}

// ServingGroup is some locations whose routers gave the same shares. Its readAt is that of the oldest reading.
type ServingGroup struct {
	// Locations names the first few of Count.
	Locations []string `json:"locations"`
	Count     int      `json:"count"`
	// Routes is left out if the group stands for all of the app's routes in those locations.
	Routes []string `json:"routes,omitempty"`
	Reading
}

// RouteReading is one route in one location.
type RouteReading struct {
	Route    string `json:"route"`
	Location string `json:"location"`
	Reading
}

// Reading is what a router said of a route.
type Reading struct {
	// Global marks a global router, whose shares are those of all locations together.
	Global bool `json:"global,omitempty"`
	// Traffic is left out while it is unknown. Last is then what was read at readAt, if anything ever was.
	Traffic *Split `json:"traffic,omitempty"`
	Last    *Split `json:"last,omitempty"`
	Freshness
}

// Split is how a route's whole traffic is divided.
type Split struct {
	// Versions holds those that have a share.
	Versions map[string]Percent `json:"versions"`
	// Foreign is the share of strangers: backends that no version names.
	Foreign Percent `json:"foreign,omitempty"`
}

// Freshness dates a measured fact, and says whether it can still be relied on.
type Freshness struct {
	// ReadAt is when the fact was last read or measured. It is left out if it never was.
	ReadAt time.Time `json:"readAt,omitzero"`
	// Unknown says why the fact's present value is not known. It is left out while the fact is fresh.
	Unknown Doubt `json:"unknown,omitempty"`
}

// Doubt is why a measured fact is unknown. Later releases may add more.
type Doubt string

// The doubts.
const (
	// DoubtNoQueue means that NATS is away.
	DoubtNoQueue Doubt = "NoQueue"
	// DoubtNoLeader means that no scheduler leads.
	DoubtNoLeader Doubt = "NoLeader"
	// DoubtNoWorker means that the location's pool has none.
	DoubtNoWorker Doubt = "NoWorker"
	// DoubtUnreadable means that a later attempt to read it failed.
	DoubtUnreadable Doubt = "Unreadable"
	// DoubtChanged means that the router is known to have been changed since.
	DoubtChanged Doubt = "Changed"
	// DoubtNotRead means that it has not been read yet.
	DoubtNotRead Doubt = "NotRead"
	// DoubtStale means that the next reading is overdue. For a router that is 5 seconds after the leader's `--drift-interval`; for
	// a watch, about 30 seconds after three of its intervals; for a check, a minute after it was due; and for replicas, after
	// about 6 minutes.
	DoubtStale Doubt = "Stale"
	// DoubtStopped means that it is no longer measured, as with the checks of a rollout that has ended.
	DoubtStopped Doubt = "Stopped"
)
