package rollout

import "time"

// Event is a CloudEvent (version 1.0) that tells of one thing Tidegate did.
// It may be delivered more than once, always with the same ID.
type Event struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            EventType `json:"type"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            EventData `json:"data"`
}

// EventData is an event's payload.
type EventData struct {
	App     string `json:"app"`
	Version string `json:"version"`
	// Number is the rollout's number, as in VersionStatus.
	Number int `json:"number,omitempty"`
	// Environment is where it happened. It is empty for the default one, and for what is about none.
	Environment string `json:"environment,omitempty"`
	// Ship is the number of the Ship that it is part of, as in ShipStatus.
	Ship int `json:"ship,omitempty"`
	// Links are those that the version was sent with.
	Links map[string]string `json:"links,omitempty"`
	// RequestID names the request that is answered, or else the one that started the rollout.
	RequestID string `json:"requestId"`
	Actor     string `json:"actor,omitempty"`
	Phase     Phase  `json:"phase"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
	// Serving says what served where, as the routers had last reported it.
	Serving *Serving `json:"serving,omitempty"`
	// Request sums up the request that is answered, such as "abort".
	Request string `json:"request,omitempty"`
	// Repeat marks the answer to an id that had been answered before.
	Repeat bool `json:"repeat,omitempty"`
	// Digest stands for the document that is answered. It is the same however that was spelt or sent.
	Digest string `json:"digest,omitempty"`
	// BodyDigest is the SHA-256, in hex, of the NATS message that is answered. It tells apart the answers to one id.
	BodyDigest string `json:"bodyDigest,omitempty"`
	// Problems says what is wrong with a rejected document.
	Problems  []Problem `json:"problems,omitempty"`
	Wave      int       `json:"wave,omitempty"`
	Step      int       `json:"step,omitempty"`
	Traffic   *Percent  `json:"traffic,omitempty"`
	Locations []string  `json:"locations,omitempty"`
	Check     string    `json:"check,omitempty"`
	Job       string    `json:"job,omitempty"`
	// Failure is the evidence against a version that failed a check.
	Failure *Failure `json:"failure,omitempty"`
}

// EventType says what happened. Later releases may add types.
type EventType string

// The event types.
const (
	EventRequestAccepted    EventType = "request.accepted"
	EventRequestRejected    EventType = "request.rejected"
	EventRequestsLost       EventType = "requests.lost"
	EventEventsDropped      EventType = "events.dropped"
	EventWaveStarted        EventType = "wave.started"
	EventStepReached        EventType = "step.reached"
	EventCheckFailed        EventType = "check.failed"
	EventJobDead            EventType = "job.dead"
	EventDriftRepaired      EventType = "drift.repaired"
	EventEndpointsChanged   EventType = "endpoints.changed"
	EventEndpointsDropped   EventType = "endpoints.dropped"
	EventRouterUnhealthy    EventType = "router.unhealthy"
	EventRouterCleared      EventType = "router.cleared"
	EventWeightsReached     EventType = "weights.reached"
	EventWeightsDropped     EventType = "weights.dropped"
	EventRolloutWarning     EventType = "rollout.warning"
	EventRolloutPaused      EventType = "rollout.paused"
	EventRolloutBlocked     EventType = "rollout.blocked"
	EventRolloutResumed     EventType = "rollout.resumed"
	EventRolloutRollingBack EventType = "rollout.rolling-back"
	EventRolloutCompleted   EventType = "rollout.completed"
	EventRolloutRolledBack  EventType = "rollout.rolled-back"
	EventRolloutSuperseded  EventType = "rollout.superseded"
	EventRolloutKilled      EventType = "rollout.killed"
	EventShipWaiting        EventType = "ship.waiting"
	EventShipCompleted      EventType = "ship.completed"
	EventShipStopped        EventType = "ship.stopped"
)

// HistoryEntry is one request and what came of it.
type HistoryEntry struct {
	At        time.Time `json:"at"`
	RequestID string    `json:"requestId"`
	Actor     string    `json:"actor"`
	// Request sums up what was asked, such as "rollout" or "abort".
	Request string `json:"request"`
	Version string `json:"version,omitempty"`
	Number  int    `json:"number,omitempty"`
	// Environment, Ship and Links are as in EventData.
	Environment string            `json:"environment,omitempty"`
	Ship        int               `json:"ship,omitempty"`
	Links       map[string]string `json:"links,omitempty"`
	// Note is the reason that the sender gave.
	Note     string `json:"note,omitempty"`
	Accepted bool   `json:"accepted"`
	// Answer is what the sender was told.
	Answer string `json:"answer"`
	// Phase and Outcome say where the rollout that the request started is now, or how it ended.
	Phase   Phase  `json:"phase,omitempty"`
	Outcome string `json:"outcome,omitempty"`
}

// Answer is the HTTP API's reply to a request.
type Answer struct {
	Verdict RequestVerdict `json:"verdict"`
	EventData
}

// RequestVerdict says what became of a request.
type RequestVerdict string

// The verdicts on a request.
const (
	RequestAccepted RequestVerdict = "accepted"
	RequestRejected RequestVerdict = "rejected"
	// RequestQueued means that the request is stored, but no scheduler has answered yet.
	RequestQueued RequestVerdict = "queued"
)
