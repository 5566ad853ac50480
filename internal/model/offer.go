package model

import "github.com/tidegate/tidegate/rollout"

// Offer is a Command that would change something if its asker sent it now. It is part of the API's answer, so its fields are promised.
type Offer struct {
	// Version, Number and Environment name the rollout that it is about, as a status does. For a rollback that is the one to leave.
	Version     string `json:"version"`
	Number      int    `json:"number"`
	Environment string `json:"environment,omitempty"`
	// Command is pinned, so that it is refused once that run, Ship or gate has been replaced.
	Command rollout.Command `json:"command"`
	// Answer is what the scheduler would say.
	Answer string `json:"answer"`
	// To names the versions that a rollback goes back to, and Stays the locations in which it has none.
	To    []string `json:"to,omitempty"`
	Stays []string `json:"stays,omitempty"`
	// Weights is "paused", "resumed" or "dropped", if it does that to weights that were set by hand.
	Weights string `json:"weights,omitempty"`
	// Held says what would still keep the rollout from going on after a resume or an approval.
	Held string `json:"held,omitempty"`
}

// Asker is someone who wants to know what they could do to an app.
type Asker struct {
	Actor string
	Authority
}
