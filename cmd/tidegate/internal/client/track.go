package client

import (
	"strings"
	"time"

	"github.com/tidegate/tidegate/rollout"
)

// track works out one rollout's or Ship's status from its app's events, read from the oldest that is kept.
// Those before the answer only explain where the rollout stands; those after it move it on.
type track struct {
	answer rollout.Event
	status rollout.VersionStatus
	// serving is what served where when the status was set.
	serving *rollout.Serving
	// caughtUp means that the answer's place in the stream has been reached.
	caughtUp bool
	seen     map[string]bool
	// between means that the status is of a run that has ended, and that its Ship has yet to say what follows.
	between bool
	// passed holds the environments that a Ship has completed in. What befalls its runs there is no longer its news.
	passed map[string]bool
}

func newTrack(answer rollout.Event) *track {
	return &track{answer: answer, seen: map[string]bool{}, passed: map[string]bool{}}
}

// over reports whether there is nothing more to wait for.
func (t *track) over() bool { return settled(t.status.Phase) && !t.between }

// take applies an event, and reports whether the user should be shown a new status.
func (t *track) take(event rollout.Event) bool {
	if !t.fresh(event) {
		return false
	}
	// If the answer's event was lost with its stream, a later time marks its place. Both times are the scheduler's.
	if !t.caughtUp && (event.ID == t.answer.ID || event.Time.After(t.answer.Time)) {
		t.catchUp()
		if event.ID == t.answer.ID {
			return true
		}
	}
	return t.apply(event) && t.caughtUp
}

// losesTrail reports whether an event says that some after the answer were dropped.
func (t *track) losesTrail(event rollout.Event) bool {
	return event.Type == rollout.EventEventsDropped && (t.caughtUp || event.Time.After(t.answer.Time))
}

// explain applies an event for its details, when the answer has already given the outcome.
func (t *track) explain(event rollout.Event) {
	if t.fresh(event) {
		t.apply(event)
	}
}

// fresh reports whether an event is about this rollout, and comes for the first time.
func (t *track) fresh(event rollout.Event) bool {
	ours := event.Data.Number == t.answer.Data.Number && !strings.HasPrefix(string(event.Type), "ship.")
	if OfShip(t.answer.Data) {
		ours = event.Data.Ship == t.answer.Data.Ship
	}
	if !ours || event.Data.Version != t.answer.Data.Version || t.seen[event.ID] {
		return false
	}
	t.seen[event.ID] = true
	return true
}

// catchUp lets the answer overrule older events, with one exception. If the scheduler has forgotten a rollout,
// it answers a repeated request with the phase of its first answer, and then the events know better.
func (t *track) catchUp() {
	data := t.answer.Data
	forgotten := data.Repeat && t.status.Phase.Final() && !t.between && !data.Phase.Final()
	if t.status.Phase != data.Phase && !forgotten {
		t.set(data)
	}
	t.caughtUp = true
}

func (t *track) set(data rollout.EventData) {
	t.serving, t.between = servingOf(data), false
	t.status = rollout.VersionStatus{
		Version: data.Version, Number: data.Number, Phase: data.Phase, Reason: data.Reason, Message: data.Message, Failure: data.Failure,
		Environment: data.Environment, Ship: data.Ship, Links: data.Links,
	}
}

// apply reports whether the event changed the status.
func (t *track) apply(event rollout.Event) bool {
	data := event.Data
	switch {
	case strings.HasPrefix(string(event.Type), "request."):
		// After state was lost, numbers start over, and what went before a start is another rollout's.
		if data.Reason != "Submitted" || data.Repeat {
			return false
		}
	case strings.HasPrefix(string(event.Type), "ship."):
		// If it ends as its run did, the run's own event says more.
		if t.between && data.Phase == t.status.Phase && data.Environment == t.status.Environment {
			t.between = false
			return true
		}
	case t.passed[data.Environment]:
		return false
	case strings.HasPrefix(string(event.Type), "rollout."):
		t.set(data)
		if OfShip(t.answer.Data) {
			t.between, t.passed[data.Environment] = data.Phase.Final(), data.Phase == rollout.PhaseCompleted
		}
		return true
	case settled(data.Phase) || t.over():
		// Only a rollout's own events say why it has ended or is blocked.
		return false
	}
	t.set(data)
	return true
}

// servingOf returns an event's readings with their ages counted from now, since the event may be days old.
func servingOf(data rollout.EventData) *rollout.Serving {
	if data.Serving == nil {
		return nil
	}
	serving := *data.Serving
	if now := time.Now().UTC(); now.After(serving.At) {
		serving.At = now
	}
	return &serving
}
