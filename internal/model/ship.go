package model

import (
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/rollout"
)

// Ship is one version on its way through an app's environments. Until it starts a run in one, that environment knows nothing of it.
type Ship struct {
	Number      int               `json:"number"`
	Version     string            `json:"version"`
	RequestID   string            `json:"requestId"`
	Actor       string            `json:"actor"`
	Links       map[string]string `json:"links,omitempty"`
	Needs       []rollout.Need    `json:"needs,omitempty"`
	SubmittedAt time.Time         `json:"submittedAt"`
	FinishedAt  time.Time         `json:"finishedAt,omitzero"`
	Legs        []Leg             `json:"legs"`
	// RunsBefore is the number of the app's last run when it was sent. A Rollout with a higher one is newer.
	RunsBefore int `json:"runsBefore,omitempty"`
	// At indexes the leg that it is on, waits for, or ended on.
	At       int      `json:"at"`
	Standing Standing `json:"standing"`
}

// Leg is a Ship's part in one environment.
type Leg struct {
	Environment string `json:"environment"`
	// Run is the number of its run there, or 0 until it has one.
	Run int `json:"run,omitempty"`
	// Approved means that the environment's gate was opened. Exempt means that an admin let it past all of the environment's rules.
	Approved bool `json:"approved,omitempty"`
	Exempt   bool `json:"exempt,omitempty"`
	// Again asks for a new run even if the same Rollout has had one there.
	Again bool `json:"again,omitempty"`
}

// Leg returns the one that the Ship is on, waits for, or ended on.
func (s *Ship) Leg() *Leg { return &s.Legs[s.At] }

// Environments names those on its way, in order.
func (s *Ship) Environments() []string {
	names := make([]string, len(s.Legs))
	for i, leg := range s.Legs {
		names[i] = leg.Environment
	}
	return names
}

// LatestShip returns the newest Ship of a version, or nil.
func (h *Header) LatestShip(version string) *Ship {
	for _, ship := range slices.Backward(h.Ships) {
		if ship.Version == version {
			return ship
		}
	}
	return nil
}

// Unfinished reports whether the Ship has yet to end.
func (s *Ship) Unfinished() bool { return s.FinishedAt.IsZero() }

// Waiting reports whether the Ship has yet to start a run in the environment that it has come to.
func (s *Ship) Waiting() bool { return s.Unfinished() && s.Leg().Run == 0 }

// Manifest is what a Ship was resolved to when it was accepted. It is never changed, only replaced.
type Manifest struct {
	// Document is nil for a Rollout that had to wait at a gate.
	Document *rollout.Ship `json:"document,omitempty"`
	// Rollouts has one for each leg. They are dropped once the Ship has ended, unless it failed.
	Rollouts []rollout.Rollout `json:"rollouts,omitempty"`
}

// Exemption lets the next version that is sent to an environment past its policies, after and gate, once.
type Exemption struct {
	Environment string `json:"environment"`
	// Version is the only one that may use it, unless it is "".
	Version string    `json:"version,omitempty"`
	Until   time.Time `json:"until"`
}

// Grant is the API's record of who sent a request. Unlike the actor in a message, it cannot be forged by a publisher or a worker.
type Grant struct {
	RequestID string `json:"requestId"`
	// Digest is that of the document, as in EventData.
	Digest string       `json:"digest"`
	Actor  string       `json:"actor"`
	Role   rollout.Role `json:"role"`
	// ApprovesIn is as in Authority.
	ApprovesIn []string `json:"approvesIn,omitempty"`
}

// Authority is what a sender's rights over one app come to.
type Authority struct {
	Role rollout.Role
	// Environments, unless it is empty, are the only ones that the sender may act in.
	Environments []string
	// ApprovesIn, unless it is empty, are the only ones in which an approver is more than a deployer.
	ApprovesIn []string
}

// Use is a claim on a Policy or an Environment, which keeps it from being deleted. It is in no location.
func Use(kind, name, app string) RouteKey { return RouteKey{Route: kind + " " + name + " " + app} }

// uses returns the claims of the App document, and of the Ships that have yet to end.
func (a *App) uses() (keys []RouteKey) {
	use := func(kind, name string) {
		if name != "" {
			keys = appendMissing(keys, []RouteKey{Use(kind, name, a.Name)}, keys)
		}
	}
	for _, ship := range a.Ships {
		for _, leg := range ship.Legs {
			if ship.Unfinished() {
				use("environment", leg.Environment)
			}
		}
	}
	if a.Declared != nil {
		for _, environment := range a.Declared.Environments {
			use("environment", environment)
		}
		for _, environment := range slices.Sorted(maps.Keys(a.Declared.In)) {
			use("policy", a.Declared.In[environment].Policy)
		}
	}
	return keys
}
