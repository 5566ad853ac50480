package model

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/tidegate/tidegate/rollout"
)

// Change is what a decision did to one app, and what it owes. The parts of the
// record that it names are stored as they are in App, or deleted if they are gone from it.
type Change struct {
	App     *App
	Header  bool
	History bool
	Specs   []int
	Trails  []int
	// Declared is for the App document, and Manifests holds numbers of Ships.
	Declared  bool
	Manifests []int
	Sites     []string
	// Wants names the sites whose Want changed.
	Wants []string
	// Shared holds, by a run's number, the encoded parts to store for its packed jobs.
	Shared map[int][]byte
	// Deleted means that the whole record is gone.
	Deleted bool

	// Claimed and Released are routes that became, or ceased to be, the app's.
	Claimed  []RouteKey
	Released []RouteKey
	// Died and Cleared are jobs that joined, or left, the dead.
	Died    []rollout.DeadJob
	Cleared []string

	// Issued are new attempts. Withdrawn are attempts whose results are no longer wanted.
	Issued    []Job
	Withdrawn []Ticket
	// Events have no id yet: the commit gives them one.
	Events []rollout.Event
	// WakeAt is when to decide again even if nothing happens. Zero means never.
	WakeAt time.Time
	// weight is that of the parts to store.
	weight int
}

// RouteKey names a route in a location.
type RouteKey struct {
	Location string
	Route    string
}

// Cursor is a place in a stream: the last message that was handled.
// The time tells it from a message with the same number in a stream that was lost and made again.
type Cursor struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
}

// RequestKey names a request. Its id need only be unique for its app.
type RequestKey struct {
	App string
	ID  string
}

// Commit is one write of the leader's: decisions, with the inputs that they used up.
type Commit struct {
	Changes []Change
	// Locations and Freezes hold those to store by name, and nil for those to delete.
	Locations map[string]*rollout.Location
	Freezes   map[string]*rollout.Freeze
	// So do Policies and Environments.
	Policies     map[string]*rollout.Policy
	Environments map[string]*rollout.Environment
	// Watches holds the records to store by location, and nil for those to delete.
	Watches map[string]*Watch
	// Issued holds the jobs that belong to no app.
	Issued []Job
	// Events holds all events, in order and with ids.
	Events  []rollout.Event
	Answers map[RequestKey]rollout.Answer
	Cursor  *Cursor
	// ResultsUsed and EventsSent are how many to drop from the front of the results and of the outbox.
	ResultsUsed int
	EventsSent  int
}

// Poll is what the leader finds when it looks for work.
type Poll struct {
	// Now is Redis's time, the one clock that all leaders decide by.
	Now time.Time
	// Uptime is how long there has been a leader, over all terms.
	Uptime  time.Duration
	Results []Result
	// Due names the apps whose timers have run out; NextWake is the earliest other timer, or zero.
	Due      []string
	NextWake time.Time
	// More means that there are more results or timers than one poll takes in.
	More bool
}

// Snapshot is what a new leader needs before it decides anything.
type Snapshot struct {
	Locations    map[string]rollout.Location
	Freezes      map[string]rollout.Freeze
	Policies     map[string]rollout.Policy
	Environments map[string]rollout.Environment
	Owners       map[RouteKey]string
	Watches      map[string]Watch
	Jobs         []Job
	// Outbox counts the events that may not have been published.
	Outbox int
	// Cursor is nil if no request was ever handled.
	Cursor *Cursor
}

// Incoming is a message of the request stream, as it was published.
type Incoming struct {
	At Cursor
	// App is the rest of the subject, which need not be a valid name.
	App       string
	ID, Actor string
	// Environments, unless it is empty, are the only ones that the sender may act in.
	Environments []string
	// GrantID is what the API stored the message's Grant under, if it has one.
	GrantID string
	Body    []byte
}

// Size is how many bytes of the message a sender has chosen.
func (m Incoming) Size() int {
	size := len(m.Body) + len(m.ID) + len(m.Actor) + len(m.GrantID)
	for _, environment := range m.Environments {
		size += 1 + len(environment)
	}
	return size
}

// ErrRequestGone means that the stream no longer has a message.
var ErrRequestGone = errors.New("the request has left the stream")

// Digest returns the SHA-256 of a request's bytes, in hex.
func Digest(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// AnswerOf returns the verdict that a request.accepted or request.rejected event carries.
func AnswerOf(event rollout.Event) rollout.Answer {
	if event.Type == rollout.EventRequestAccepted {
		return rollout.Answer{Verdict: rollout.RequestAccepted, EventData: event.Data}
	}
	return rollout.Answer{Verdict: rollout.RequestRejected, EventData: event.Data}
}
