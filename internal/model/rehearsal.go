package model

import (
	"time"

	"github.com/tidegate/tidegate/rollout"
)

// Rehearsal is documents to decide on a copy of the stored state, which the decisions may change.
type Rehearsal struct {
	Documents []rollout.Document
	Actor     string
	// Authorities are the caller's by app, with "" for none, as a Grant and a message would carry them.
	Authorities map[string]Authority
	Now         time.Time

	// Fleet has no jobs, events or cursor.
	Fleet     Snapshot
	Uptime    time.Duration
	Processes []rollout.Process
	// Apps has the record of each app that a document is about, and of those that their Ships need.
	Apps map[string]Loaded
	// Charge is told how many bytes each decision adds, and ends the rehearsal with an error.
	Charge func(size int) error
}

// Rehearsed is what would come of some documents. It is the body of the API's answer, so its fields are promised.
type Rehearsed struct {
	// At is when they are taken to be sent.
	At time.Time `json:"at"`
	// Outcomes has one for each document, up to the first that would be rejected.
	Outcomes []Outcome `json:"outcomes"`
}

// Outcome is what would come of one document, if those before it had been applied.
type Outcome struct {
	Answer rollout.Answer `json:"answer"`
	// Plan has only the steps that would be taken. It has no waves for a Rollout that starts nothing.
	Plan *rollout.Plan `json:"plan,omitempty"`
	// Way has a Ship's environments in order, and takes the place of Plan.
	Way []Passage `json:"way,omitempty"`
	// Rollouts are those that it would start, now or on its way, as they would run.
	Rollouts []rollout.Rollout `json:"rollouts,omitempty"`
	// Effects are the rollouts that it would turn back, hold up or end, its own included.
	Effects []Effect `json:"effects,omitempty"`

	Projection    []rollout.Forecast `json:"projection,omitempty"`
	ProjectionCut bool               `json:"projectionCut,omitempty"`
	EndsAt        time.Time          `json:"endsAt,omitzero"`
	WaitsFor      string             `json:"waitsFor,omitempty"`
}

// Passage is a Ship's way through one environment.
type Passage struct {
	Environment string `json:"environment"`
	Policy      string `json:"policy,omitempty"`
	// After, Gate and Needs are what it waits for before its first wave.
	After string         `json:"after,omitempty"`
	Gate  bool           `json:"gate,omitempty"`
	Needs []rollout.Need `json:"needs,omitempty"`
	// Plan has only the steps that would be taken.
	Plan     rollout.Plan `json:"plan"`
	EndsAt   time.Time    `json:"endsAt,omitzero"`
	WaitsFor string       `json:"waitsFor,omitempty"`
}

// Effect is where a rollout or a waiting Ship would stand.
type Effect struct {
	Version     string `json:"version"`
	Environment string `json:"environment,omitempty"`
	Standing
}
