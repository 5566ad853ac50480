package model

import (
	"maps"
	"time"

	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// Want is what one app's routes in one location should be now.
type Want struct {
	App      string `json:"app"`
	Location string `json:"location"`
	// Generation rises with each change. Routers with a compare-and-set refuse a lower one.
	Generation int64 `json:"generation"`
	// TakeBack marks a change that withdraws traffic from a version, which nothing optional may hold up.
	TakeBack bool `json:"takeBack,omitempty"`
	// Repair marks routes that were confirmed once, and have drifted.
	Repair bool `json:"repair,omitempty"`
	// Force says that a person wants a take-back or repair made even if the receiving version is not ready.
	Force  bool    `json:"force,omitempty"`
	Routes []Route `json:"routes"`
	// Follow is set where the app follows a Deployment.
	Follow *FollowMark `json:"follow,omitempty"`
}

// Returning reports whether the change gives traffic back to where it was, and so waits for no perfection.
func (w Want) Returning() bool { return w.TakeBack || w.Repair }

// Backends returns a route's backends, or nil.
func (w Want) Backends(route string) []Backend {
	for _, r := range w.Routes {
		if r.Name == route {
			return r.Backends
		}
	}
	return nil
}

// Share returns what the backend with a key is to get of a route.
func (w Want) Share(route, key string) traffic.Share {
	for _, backend := range w.Backends(route) {
		if backend.Key() == key {
			return backend.Share
		}
	}
	return 0
}

// Route is the wanted state of one route.
type Route struct {
	Name string `json:"name"`
	Anchor
	// Backends have distinct keys, and shares that sum to traffic.All. With none, the route is taken down.
	Backends []Backend `json:"backends"`
	// Adopt marks a route that Tidegate has not written yet. It is refused if it sends traffic
	// to an address that is not among the backends.
	Adopt bool `json:"adopt,omitempty"`
	// Owned holds the addresses that earlier changes reported. On a router that is shared with
	// other writers, these and the backends' endpoints are all that Tidegate may touch.
	Owned []string `json:"owned,omitempty"`
}

// Backend is one version's part in a route.
type Backend struct {
	Version   string        `json:"version"`
	Share     traffic.Share `json:"share"`
	Endpoints []string      `json:"endpoints"`
	// Match picks requests that go to this backend whatever its share.
	Match rollout.Match `json:"match,omitzero"`
	// LaterMatches are those of the steps still to come, so that a router can refuse them before any traffic moves.
	LaterMatches []rollout.Match `json:"laterMatches,omitempty"`
	// Location is set on a global router, where a version has a backend for each location.
	Location string `json:"location,omitempty"`
	// Admission is nil in what the first release stored, and on a global router.
	Admission *Admission `json:"admission,omitempty"`
}

// Key tells a backend from the route's others. RouteState.Shares is indexed by it.
func (b Backend) Key() string {
	if b.Location == "" {
		return b.Version
	}
	return b.Version + "@" + b.Location
}

// Active reports whether the backend is to get any requests.
func (b Backend) Active() bool { return b.Share > 0 || !b.Match.IsZero() }

// SameMatch reports whether two matches are written alike.
func SameMatch(a, b rollout.Match) bool {
	return maps.Equal(a.Header, b.Header) && maps.Equal(a.Cookie, b.Cookie)
}

// RouteState is a route as its router reports it.
type RouteState struct {
	Name string `json:"name"`
	// Shares holds what each version really gets, which a coarse router may have rounded. They divide the traffic
	// that Foreign leaves, and fall short of it by what nothing serves. It is nil if they are not known.
	Shares map[string]traffic.Share `json:"shares"`
	// Foreign is the part of the route's whole traffic that goes to backends which no version names.
	Foreign traffic.Share `json:"foreign,omitempty"`
	// Allotted is what Allotment gives, where that differs from Shares. Only Read has to set it.
	Allotted map[string]traffic.Share `json:"allotted,omitempty"`
	// At is when the router was read, by Redis's clock. It is zero in what the first release stored.
	At time.Time `json:"at,omitzero"`
	// Addresses holds the resolved addresses that the backends occupy, to be remembered in Route.Owned.
	// An entry of the form NAME=ADDRESS,ADDRESS says which of them are a name's.
	Addresses []string `json:"addresses,omitempty"`
	// Draining asks for the route to be applied again later: a removed endpoint still
	// has requests in flight, or a new one awaits the router's own health check.
	Draining bool `json:"draining,omitempty"`
	// Busy lists the removed endpoints, as the router names them, that still have requests in flight.
	// HAProxy lists IP addresses, and beside them each removed name that Route.Owned or the worker remembers to have led
	// there. A name that nothing remembers is not listed, so only the absence of its addresses shows that it is at rest.
	Busy []string `json:"busy,omitempty"`
	// Blind means that the router cannot tell whether any has, so Busy may lack some.
	Blind    bool     `json:"blind,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Allotment returns the share above which a write would be a rise for a backend. It is the least that any
// instance or rule is set to give it, even if its servers are down, and the wanted share where the router only rounds that.
func (s RouteState) Allotment(key string) traffic.Share {
	if s.Allotted != nil {
		return s.Allotted[key]
	}
	return s.Shares[key]
}

// DriftOrder narrows a drift check in a cluster. The first release's workers check everything.
type DriftOrder struct {
	// Only names the apps to check, since objects of theirs have been edited. With none, all are checked.
	Only []string `json:"only,omitempty"`
	// Moving names those with a route job under way. That job reads their routes, and a difference would be no news.
	Moving []string `json:"moving,omitempty"`
}

// Drift says that an app's routes in a location are not as they were wanted at a generation.
type Drift struct {
	App        string `json:"app"`
	Generation int64  `json:"generation"`
	// Detail says what was found, such as "route shop gives v1 50%, not 100%".
	Detail string `json:"detail"`
	// Edited means that it is not the routes that differ, but a followed Deployment or its Services.
	Edited bool `json:"edited,omitempty"`
	// Mark is then how those were found, unless they could not be read.
	Mark string `json:"mark,omitempty"`
}

// Sighting is one app's routes as a drift check found them. A route that could not be read is left out.
type Sighting struct {
	App    string       `json:"app"`
	Routes []RouteState `json:"routes"`
}
