// Package requests answers requests. Each kind checks the record, has package machine make the change, and words its answer.
package requests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/core/ships"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

const reasonNothingToDo = "NothingToDo"

// Request is one message of the request stream.
type Request struct {
	ID    string
	Actor string
	// Document is valid, unless there are Problems.
	Document rollout.Document
	Problems []rollout.Problem
	// Digest stands for the document, or for the message if it holds none. BodyDigest stands for the message.
	Digest, BodyDigest string
	// Role is the one that the API recorded for this very document, and Actor is then the API's word too. It is "" if there is no such record.
	Role rollout.Role
	// ApprovesIn is from the same record. Unless it is empty, the sender is a mere deployer in any other environment.
	ApprovesIn []string
	// Environments, unless it is empty, are the only ones that the sender may act in.
	Environments []string
	// Answered is the first answer that this id was given, if any. No later one takes its place.
	Answered *rollout.Answer
}

// answer is the verdict on a request, with the run or the Ship that it is about, if any.
type answer struct {
	accepted        bool
	version         *model.Version
	ship            *model.Ship
	environment     string
	reason, message string
	problems        []rollout.Problem
}

// in says which environment the answer is about.
func (a answer) in(environment string) *answer {
	if a.ship == nil {
		a.environment = environment
	}
	return &a
}

// of says which Ship the answer is about.
func (a answer) of(ship *model.Ship) *answer {
	a.ship, a.environment = ship, ship.Leg().Environment
	return &a
}

func accept(v *model.Version, reason, format string, args ...any) *answer {
	return &answer{accepted: true, version: v, reason: reason, message: fmt.Sprintf(format, args...)}
}

// unchanged accepts a request that there is no need of.
func unchanged(v *model.Version, format string, args ...any) *answer {
	return accept(v, reasonNothingToDo, "Nothing changed: %s", fmt.Sprintf(format, args...))
}

func reject(reason, format string, args ...any) *answer {
	return &answer{reason: reason, message: fmt.Sprintf(format, args...)}
}

func rejectDocument(reason string, problems ...rollout.Problem) *answer {
	first := problems[0]
	message := say.If(first.Field != "", first.Field+": ") + first.Message + say.If(len(problems) > 1, " (and "+say.Count(len(problems)-1, "problem")+" more)")
	return &answer{reason: reason, message: message, problems: problems}
}

func rejectInvalid(problems []rollout.Problem) *answer {
	return rejectDocument(cmp.Or(validate.PlacementReason(problems), "InvalidDocument"), problems...)
}

// CarryOut does what a request for an app asks, and returns the answer. That has no phase yet: Conclude adds it once the app is at rest.
func CarryOut(r *machine.Record, request Request) rollout.Event {
	if request.repeats() {
		return request.repeatEvent(r.Now)
	}
	event := request.answerEvent(r.Name, carryOut(r, request), r.Now)
	r.Note(request.historyEntry(event))
	return event
}

// Conclude gives an answer the phase of the Ship or the run that it is about, and says so if a new Ship has stopped already.
func Conclude(r *machine.Record, answer *rollout.EventData) {
	if i := slices.IndexFunc(r.Ships, func(ship *model.Ship) bool { return ship.Number == answer.Ship }); i >= 0 {
		now := r.Ships[i].Standing
		answer.Phase = now.Phase
		answer.Message += say.If(answer.Reason == "Submitted" && now.Phase.Final() && now.Phase != rollout.PhaseCompleted, " "+now.Message)
	} else if v := ships.RunOf(r.App, model.Leg{Environment: answer.Environment, Run: answer.Number}); v != nil {
		answer.Phase = v.Standing.Phase
	}
}

func carryOut(r *machine.Record, request Request) *answer {
	switch document := request.Document; {
	case len(request.Problems) > 0:
		return rejectInvalid(request.Problems)
	case request.Answered != nil:
		return request.rejectReusedID()
	case document.Rollout != nil:
		return rollOut(r, request)
	case document.AppSpec != nil:
		return declare(r, request)
	case document.Ship != nil:
		return acceptShip(r, request)
	case document.Delete != nil:
		return deleteDocument(r, request)
	case document.Command != nil && document.Command.Policy:
		return overridePolicy(r, request)
	case !r.Exists():
		return reject("UnknownApp", "There is no app %s. `tidegate status` lists the apps.", r.Name)
	case document.Endpoints != nil:
		return changeEndpoints(r, request)
	}
	return steerApp(r, request)
}

// Refuse answers a request for an app about which nothing can be decided. A repeat needs no record to get its first answer.
func Refuse(app string, request Request, cause error, now time.Time) rollout.Event {
	if request.repeats() {
		return request.repeatEvent(now)
	}
	return request.answerEvent(app, reject("RecordUnusable", "Tidegate cannot decide for %s, and leaves its routers as they are: %v.", app, cause), now)
}

func (r Request) answerEvent(app string, verdict *answer, now time.Time) rollout.Event {
	data := rollout.EventData{
		App: app, Environment: verdict.environment, RequestID: r.ID, Actor: r.Actor, Request: strings.ToLower(r.Document.Kind()),
		Reason: verdict.reason, Message: verdict.message, Problems: verdict.problems, Digest: r.Digest, BodyDigest: r.BodyDigest,
	}
	if document := r.Document.Rollout; document != nil {
		data.Version, data.Links = document.Version, document.Links
	}
	if document := r.Document.Ship; document != nil {
		data.Version, data.Links = document.Version, document.Links
	}
	if document := r.Document.Endpoints; document != nil {
		data.Version, data.Locations = document.Version, []string{document.Location}
	}
	if command := r.Document.Command; command != nil {
		data.Request, data.Version, data.Job = string(command.Action), command.Version, command.Job
		if command.Location != "" {
			data.Locations = []string{command.Location}
		}
	}
	if v := verdict.version; v != nil {
		data.Version, data.Number, data.Links = v.Name, v.Number, v.Links
	}
	if ship := verdict.ship; ship != nil {
		data.Version, data.Ship, data.Links = ship.Version, ship.Number, ship.Links
	}
	return eventOf(verdict.accepted, data, now)
}

func eventOf(accepted bool, data rollout.EventData, now time.Time) rollout.Event {
	if accepted {
		return rollout.Event{Type: rollout.EventRequestAccepted, Time: now, Data: data}
	}
	return rollout.Event{Type: rollout.EventRequestRejected, Time: now, Data: data}
}

func (r Request) historyEntry(event rollout.Event) rollout.HistoryEntry {
	entry := rollout.HistoryEntry{
		At: event.Time, RequestID: r.ID, Actor: r.Actor, Request: event.Data.Request, Version: event.Data.Version, Number: event.Data.Number,
		Environment: event.Data.Environment, Ship: event.Data.Ship, Links: event.Data.Links, Accepted: event.Type == rollout.EventRequestAccepted, Answer: event.Data.Message,
	}
	if command := r.Document.Command; command != nil {
		entry.Note = command.Reason
	}
	if r.Document.Weights != nil {
		entry.Note = r.Document.Weights.Reason
	}
	if r.Document.Endpoints != nil {
		entry.Note = r.Document.Endpoints.Reason
	}
	return entry
}

// repeats reports whether the request's id was answered before, for the same document.
// An answer that the first release stored does not say for which, and stands for any.
func (r Request) repeats() bool {
	return r.Answered != nil && (r.Answered.Digest == "" || r.Answered.Digest == r.Digest)
}

func (r Request) repeatEvent(now time.Time) rollout.Event {
	data := r.Answered.EventData
	data.Repeat, data.BodyDigest = true, r.BodyDigest
	return eventOf(r.Answered.Verdict == rollout.RequestAccepted, data, now)
}

// rejectReusedID answers another document under an id that is taken. That holds even if the first was
// rejected: a sender who repeats the first must never be told of the second's outcome.
func (r Request) rejectReusedID() *answer {
	first, fix := r.Answered, "send this one under a new id"
	if first.Verdict == rollout.RequestRejected {
		fix = "even a corrected document needs a new id"
	}
	what := strings.TrimSpace(first.Request + " " + first.Version)
	return reject("RequestIDReused", "The id %s was already used for another document%s, which was %s. Nothing changed: %s.",
		r.ID, say.If(what != "", " ("+what+")"), first.Verdict, fix)
}
