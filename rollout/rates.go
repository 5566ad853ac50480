package rollout

import "time"

// ShareSince is the share of a version's first route that routers reported from a time on. Its locations have the same weight.
type ShareSince struct {
	At      time.Time `json:"at"`
	Traffic Percent   `json:"traffic"`
}

// Rates is what a compare check has counted over time, in the locations of the wave that the rollout stood at.
type Rates struct {
	Check string `json:"check"`
	// Old is the version that it was last compared with.
	Old        string  `json:"old,omitempty"`
	Percentile float64 `json:"percentile,omitempty"`
	// SlowerThan and OldSlowerThan are set if it is each side's slow requests that are bad. With a percentile
	// they are the last of the new version's limit, and of the bound at the old version's percentile.
	SlowerThan    Duration     `json:"slowerThan,omitempty"`
	OldSlowerThan Duration     `json:"oldSlowerThan,omitempty"`
	Windows       []RateWindow `json:"windows"`
}

// RateWindow has each side's part of bad requests between two times. A side that had no requests is left out.
type RateWindow struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	// Requests are the new version's.
	Requests int64    `json:"requests"`
	New      *Percent `json:"new,omitempty"`
	Old      *Percent `json:"old,omitempty"`
	// Allowed is what the check tolerates beside Old. A verdict weighs all windows, so one may be over it by chance.
	Allowed *Percent `json:"allowed,omitempty"`
}
