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
	// App and Version say what the event is about, or are empty.
	App     string `json:"app"`
	Version string `json:"version"`
	// Number counts the app's rollouts from 1. A version that starts over gets a new one. It is left out if no rollout is
	// concerned.
	Number int `json:"number,omitempty"`
	// Environment is where it happened. It is left out for the default one, and for what is about none.
	Environment string `json:"environment,omitempty"`
	// Ship is the number of the Ship that it is part of. A Ship's events, and those of its rollouts, have the Ship's `requestId`.
	Ship int `json:"ship,omitempty"`
	// Links are those that the version was sent with.
	Links map[string]string `json:"links,omitempty"`
	// RequestID and Actor identify the request that is answered, or that started the rollout.
	RequestID string `json:"requestId"`
	Actor     string `json:"actor,omitempty"`
	// Phase is the rollout's, or empty. In an answer, it is the phase after the request.
	Phase Phase `json:"phase"`
	// Reason and Message are a name for programs and a sentence for people.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Serving says what served where, as routers last reported. It has no `readings`, and goes by the read-back after each change,
	// not by drift checks, so heed `readAt`. Answers, and events of no app, lack it.
	Serving *Serving `json:"serving,omitempty"`
	// Request is what was asked, in an answer. It is a Command's action, or the document's kind in lower case.
	Request string `json:"request,omitempty"`
	// Repeat marks the answer to an id that was answered before.
	Repeat bool `json:"repeat,omitempty"`
	// Digest stands for the document that is answered. It is the same however that was spelt or sent.
	Digest string `json:"digest,omitempty"`
	// BodyDigest is the SHA-256 of the NATS message that is answered. It is in hex, and tells apart the answers to one id.
	BodyDigest string `json:"bodyDigest,omitempty"`
	// Problems say what is wrong with a rejected document.
	Problems []Problem `json:"problems,omitempty"`
	// Wave, Step, Traffic and Locations say where the rollout stands. In the answer to a Command, `locations` has the one that it
	// named.
	Wave      int      `json:"wave,omitempty"`
	Step      int      `json:"step,omitempty"`
	Traffic   *Percent `json:"traffic,omitempty"`
	Locations []string `json:"locations,omitempty"`
	// Check and Job name the failed check or the dead job.
	Check string `json:"check,omitempty"`
	Job   string `json:"job,omitempty"`
	// Failure is the evidence against a version that failed a check. `check.failed` has it, and unless the check is advisory, so
	// has each later `rollout.` event of that rollout.
	Failure *Failure `json:"failure,omitempty"`
}

// EventType says what happened. Later releases may add types.
type EventType string

// The event types.
const (
	// EventRequestAccepted means that a request was carried out, or had nothing to do. It comes before the events that it causes.
	EventRequestAccepted EventType = "request.accepted"
	// EventRequestRejected means that a request was refused, and changed nothing.
	EventRequestRejected EventType = "request.rejected"
	// EventRequestsLost means that requests left their stream undecided. It has no app.
	EventRequestsLost EventType = "requests.lost"
	// EventEventsDropped means that events were dropped, since NATS took none for too long.
	EventEventsDropped EventType = "events.dropped"
	// EventWaveStarted means that a wave began.
	EventWaveStarted EventType = "wave.started"
	// EventStepReached means that a wave's routers confirmed a step's traffic. Where a route has a `url`, requests showed it too,
	// and the message gives the measured share.
	EventStepReached EventType = "step.reached"
	// EventCheckFailed means that a check failed. For an advisory one the reason is AdvisoryCheckFailed, and the rollout goes on.
	EventCheckFailed EventType = "check.failed"
	// EventJobDead means that a job failed for good.
	EventJobDead EventType = "job.dead"
	// EventDriftRepaired means that someone's change to a router was undone.
	EventDriftRepaired EventType = "drift.repaired"
	// EventEndpointsChanged means that added hosts serve, and removed ones are drained. `requestId` names the Endpoints.
	EventEndpointsChanged EventType = "endpoints.changed"
	// EventEndpointsDropped means that a change of hosts was given up. A host that it adds was removed again, or the version left.
	EventEndpointsDropped EventType = "endpoints.dropped"
	// EventRouterUnhealthy means that a router fails its watch. It has no app.
	EventRouterUnhealthy EventType = "router.unhealthy"
	// EventRouterCleared means that a router no longer fails its watch. The reason says whether it is healthy, unknown or removed.
	EventRouterCleared EventType = "router.cleared"
	// EventWeightsReached means that the routers confirmed a split. `requestId` names the Weights. If a version was rolled back on
	// the way, the others have its share.
	EventWeightsReached EventType = "weights.reached"
	// EventWeightsDropped means that a split was replaced or given up first.
	EventWeightsDropped EventType = "weights.dropped"
	// EventRolloutWarning means that something needs a look, such as a failing old version. It is sent before a wave's first step
	// if the version that an abort would go back to is half down or worse. For a followed Deployment, the reason may also be
	// ServiceWidened, RolledBehindBack, or NotReleased if its template changed during a release.
	EventRolloutWarning EventType = "rollout.warning"
	// EventRolloutPaused means that a rollout paused, and `reason` says why. The cause is a request, a failed check, the lack of a
	// verdict, more bad requests at 100% (WorseThanBefore), an approval step (AwaitingApproval), a freeze (Frozen), a router that
	// fails its watch (RouterUnhealthy) or weights (HeldByWeights).
	EventRolloutPaused EventType = "rollout.paused"
	// EventRolloutBlocked means that a rollout needs a person.
	EventRolloutBlocked EventType = "rollout.blocked"
	// EventRolloutResumed means that a rollout is no longer paused or blocked.
	EventRolloutResumed EventType = "rollout.resumed"
	// EventRolloutRollingBack means that a version's traffic is being taken back.
	EventRolloutRollingBack EventType = "rollout.rolling-back"
	// EventRolloutCompleted, EventRolloutRolledBack, EventRolloutSuperseded and EventRolloutKilled mean that a rollout ended in
	// that phase.
	EventRolloutCompleted  EventType = "rollout.completed"
	EventRolloutRolledBack EventType = "rollout.rolled-back"
	EventRolloutSuperseded EventType = "rollout.superseded"
	EventRolloutKilled     EventType = "rollout.killed"
	// EventShipWaiting means that a Ship waits to enter `environment`. It waits for the gate (AwaitingApproval), for an app that
	// it needs (WaitingForApp) or for an unfinished rollout there (WaitingForOlderVersion).
	EventShipWaiting EventType = "ship.waiting"
	// EventShipCompleted means that a Ship completed in its last environment.
	EventShipCompleted EventType = "ship.completed"
	// EventShipStopped means that a Ship goes no further than `environment`. Its phase is RolledBack, Superseded or Killed.
	EventShipStopped EventType = "ship.stopped"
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
