package leader

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
)

// Request is a message of the request stream that is ready to be decided.
type Request struct {
	requests.Request
	// App is model.NoApp for a request that belongs to none.
	App string
	// At is the message's place in the stream.
	At model.Cursor

	grantID string
}

func (r Request) key() model.RequestKey { return model.RequestKey{App: r.App, ID: r.ID} }

func (r Request) decision() decisionKey { return decisionKey{app: r.App, request: r.At} }

// Parse turns any message into a request. What is wrong with it becomes the request's problems.
func Parse(message model.Incoming) Request {
	envelope, problems := readDocument(message.Body)
	request := requests.Request{
		ID:    cmp.Or(message.ID, envelope.ID),
		Actor: cmp.Or(validate.CleanActor(message.Actor), validate.CleanActor(envelope.Source), "nats"),
		// A restriction needs no proof.
		Environments: message.Environments,
	}
	request.Digest, request.BodyDigest = envelope.Digest(message.Body), model.Digest(message.Body)
	if err := validate.CheckRequestID(request.ID); err != nil {
		request.ID, problems = "", []rollout.Problem{{Message: err.Error()}}
	}
	if request.ID == "" {
		// The same each time that this message is read.
		request.ID = fmt.Sprintf("%d-%d", message.At.Time.UnixMilli(), message.At.Sequence)
	}
	if len(problems) == 0 {
		request.Document = envelope.Document
		if belongs := cmp.Or(envelope.App(), model.NoApp); belongs != message.App {
			problems = []rollout.Problem{{Field: "app", Message: fmt.Sprintf(
				"the subject ends in %.80q, which the document does not match: end it in %q", message.App, belongs)}}
		}
	}
	request.Problems = problems
	parsed := Request{Request: request, App: message.App, At: message.At, grantID: message.GrantID}
	if !problem.IsLabel(parsed.App) {
		parsed.App = model.NoApp
	}
	return parsed
}

// readDocument survives a panic, which would otherwise take down each scheduler that came to the message.
func readDocument(body []byte) (envelope document.Envelope, problems []rollout.Problem) {
	defer func() {
		if cause := recover(); cause != nil {
			problems = []rollout.Problem{{Message: fmt.Sprintf("reading the document crashed (%v): report this as a bug in Tidegate", cause)}}
		}
	}()
	return document.Request(body)
}

// maxTakeBackSize leaves room for a long reason and a CloudEvent around it.
const maxTakeBackSize = 4 << 10

// TakesBack reports whether a message asks to take traffic back. It is quick whatever the message holds.
func TakesBack(message model.Incoming) bool {
	return message.Size() <= maxTakeBackSize && isTakeBack(document.Action(message.Body))
}

// TakesBack reports whether the request is an abort, a rollback or a kill.
func (r Request) TakesBack() bool {
	return r.Document.Command != nil && isTakeBack(r.Document.Command.Action)
}

func isTakeBack(action rollout.Action) bool {
	return action == rollout.ActionAbort || action == rollout.ActionRollback || action == rollout.ActionKill
}

// leadingTakeBacks counts the take-backs at the front of the waiting requests.
func (l *Leader) leadingTakeBacks() int {
	if other := slices.IndexFunc(l.Requests, func(r Request) bool { return !r.TakesBack() }); other >= 0 {
		return other
	}
	return len(l.Requests)
}

// RequestKeys names the waiting requests, whose stored answers Decide needs.
func (l *Leader) RequestKeys() (keys []model.RequestKey) {
	for _, request := range l.Requests {
		keys = append(keys, request.key())
	}
	return keys
}

// decideRequests takes up to so many requests, one at a time, since each may change the facts for the next.
func (r *Round) decideRequests(count int) error {
	waiting := r.Requests
	apps := make([]string, count)
	for i := range apps {
		apps[i] = waiting[i].App
	}
	for i, request := range waiting[:count] {
		if !r.hasRoomFor(request.decision()) || r.changedOwners[request.App] {
			break
		}
		if err := r.load(apps[i:]); err != nil {
			return err
		}
		r.Taken, r.Requests = waiting[:i+1], waiting[i+1:]
		if err := r.decideRequest(request); err != nil {
			return err
		}
	}
	return nil
}

func (r *Round) decideRequest(request Request) error {
	key, first := request.decision(), len(r.Commit.Events)
	request.Answered = r.earlierAnswer(request)
	if request.App == model.NoApp {
		return r.decideFleet(request)
	}
	inputs := decide.Inputs{Requests: []requests.Request{request.Request}}
	others, err := r.others(request.App, inputs)
	if err != nil {
		return err
	}
	if cause := r.Quarantine.of(key).cause; cause != nil {
		r.answer(request, requests.Refuse(request.App, request.Request, cause, r.now))
	} else if r.decideApp(key, inputs, others) {
		r.keepAnswer(request, r.Commit.Events[first]) // The answer comes ahead of the events that it causes.
	}
	return nil
}

// earlierAnswer returns the first answer that a request's id was given, or nil.
func (r *Round) earlierAnswer(request Request) *rollout.Answer {
	answer, found := r.answered[request.key()]
	if !found {
		answer, found = r.Commit.Answers[request.key()]
	}
	if !found {
		return nil
	}
	return new(answer)
}

func (r *Round) answer(request Request, event rollout.Event) {
	r.Commit.Events = append(r.Commit.Events, event)
	r.keepAnswer(request, event)
}

// keepAnswer stores the first answer to an id, which a repeat of the request gets again.
func (r *Round) keepAnswer(request Request, event rollout.Event) {
	if request.Answered == nil {
		r.Commit.Answers[request.key()] = model.AnswerOf(event)
	}
}
