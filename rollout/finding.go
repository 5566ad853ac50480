package rollout

// Finding is the result of one check of an installation.
type Finding struct {
	// Check is "api", "provider", "redis", "nats", "stream", "restore", "leader", "events", "pool", "checks", "router", "rollouts" or "jobs". Later releases may add more.
	Check string `json:"check"`
	// Subject names the provider, stream, pool or location that was checked.
	Subject string        `json:"subject,omitempty"`
	Status  FindingStatus `json:"status"`
	Message string        `json:"message"`
	// Fix says what to do, unless all is well.
	Fix string `json:"fix,omitempty"`
}

// FindingStatus says how much a finding matters.
type FindingStatus string

// The statuses of a finding.
const (
	FindingOK FindingStatus = "ok"
	// FindingUnchecked means that nothing is known either way.
	FindingUnchecked FindingStatus = "unchecked"
	// FindingWarning works now, and may not survive a fault.
	FindingWarning FindingStatus = "warning"
	FindingBroken  FindingStatus = "broken"
)
