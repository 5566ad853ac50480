package leader

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
)

// emptyStore has no apps. The leader's cache keeps those that the tests start.
type emptyStore struct{}

func (emptyStore) Apps(names []string) (records []model.Loaded, _ error) {
	for _, name := range names {
		records = append(records, model.Loaded{App: model.NewApp(name)})
	}
	return records, nil
}

func (emptyStore) Timed() ([]string, error) { return nil, nil }

type rig struct {
	*Leader
	t *testing.T
}

func newRig(t *testing.T) rig {
	r := rig{t: t, Leader: New(
		Config{Store: emptyStore{}, Quarantine: NewQuarantine(time.Minute), Clock: func() time.Time { return time.Time{} }},
		model.Snapshot{Locations: map[string]rollout.Location{}, Freezes: map[string]rollout.Freeze{}, Owners: map[model.RouteKey]string{}},
	)}
	r.expect("eu:LocationAdded", request("eu", "{kind: Location, name: eu, router: {webhook: {url: 'http://router.test'}}}"))
	return r
}

func request(id, text string) Request {
	envelope, _ := document.Request([]byte(text))
	return Parse(model.Incoming{App: cmp.Or(envelope.App(), model.NoApp), ID: id, Body: []byte(text)})
}

func firstVersion(app string) Request {
	return request(app, fmt.Sprintf("{kind: Rollout, app: %s, version: v1, locations: [eu], routes: [{endpoints: ['v1.test:80']}]}", app))
}

// poison has neither a document nor problems, which Parse never gives, and so makes a decision panic.
func poison(app string) Request { return Request{App: app, Request: requests.Request{ID: "poison"}} }

// expect runs a round, and demands its answers, each as id:reason.
func (r rig) expect(want string, requests ...Request) *Round {
	r.t.Helper()
	r.Requests = append(r.Requests, requests...)
	round, err := r.Decide(model.Poll{Now: time.Unix(1e9, 0)}, nil)
	var answers []string
	for _, event := range round.Commit.Events {
		if event.Type != rollout.EventRequestAccepted && event.Type != rollout.EventRequestRejected {
			continue
		}
		answers = append(answers, event.Data.RequestID+":"+event.Data.Reason)
		key := model.RequestKey{App: cmp.Or(event.Data.App, model.NoApp), ID: event.Data.RequestID}
		if stored := round.Commit.Answers[key]; stored.Reason != event.Data.Reason {
			r.t.Errorf("the answer to %v is stored as %+v", key, stored)
		}
	}
	if got := strings.Join(answers, " "); got != want || err != nil {
		r.t.Fatalf("the answers are %q (%v), want %q", got, err, want)
	}
	round.Committed()
	return round
}

func TestAFaultDropsAllThatItsRoundDecidedForTheApp(t *testing.T) {
	r := newRig(t)
	r.expect("shop:Submitted", firstVersion("shop"))
	pause := request("pause", "{kind: Command, app: shop, action: pause}")
	round := r.expect("cart:Submitted pause:RecordUnusable poison:RecordUnusable till:Submitted", pause, firstVersion("cart"), poison("shop"), firstVersion("till"))
	if changes := round.Commit.Changes; len(changes) != 2 || changes[0].App.Name != "cart" || changes[1].App.Name != "till" {
		t.Errorf("the changes are %+v", changes)
	}
	for _, event := range round.Commit.Events {
		if event.Data.App == "shop" && event.Type != rollout.EventRequestRejected {
			t.Errorf("this was announced: %+v", event)
		}
	}
	if r.apps["shop"] != nil {
		t.Error("the half changed record is still cached")
	}
}

func TestAFaultCannotUndoAClaimThatOthersHaveSeen(t *testing.T) {
	r := newRig(t)
	round := r.expect("shop:Submitted", firstVersion("shop"), poison("shop"), firstVersion("cart"))
	if len(round.Commit.Changes[0].Claimed) != 1 || !round.NextWake().Equal(round.now) {
		t.Errorf("it claimed %v, and the next round is at %v", round.Commit.Changes[0].Claimed, round.NextWake())
	}
	r.expect("poison:RecordUnusable cart:Submitted")
	if owner := r.Facts.Owners[model.RouteKey{Location: "eu", Route: "shop"}]; owner != "shop" {
		t.Errorf("the route belongs to %q", owner)
	}
}

func TestAFaultInTheFleetRejectsOnlyItsRequest(t *testing.T) {
	round := newRig(t).expect("poison:RecordUnusable night:Frozen", poison(model.NoApp), request("night", "{kind: Freeze, name: night, reason: sleep}"))
	if faults := round.Faults; len(faults) != 1 || faults[0].Request != "poison" || !strings.Contains(string(faults[0].Stack), "requests.Fleet") {
		t.Errorf("the faults are %+v", faults)
	}
}

func TestAnErrorIsAFaultToo(t *testing.T) {
	unsettled := errors.New("it does not settle")
	if _, fault := guard(func() (int, error) { return 0, unsettled }); !errors.Is(fault.Err, unsettled) || fault.Stack == nil {
		t.Errorf("the fault is %+v", fault)
	}
}

func TestAnAbortThatWasLeftOverStillGetsARoundToItself(t *testing.T) {
	r := newRig(t)
	r.Jitter = func(time.Duration) time.Duration { return 0 }
	r.Backlog = behindApps{}
	r.expect("shop:Submitted", firstVersion("shop"), request("abort", "{kind: Command, app: shop, action: abort}"))
	if round := r.expect("abort:Aborted"); round.collected {
		t.Error("the abort's round went on to results and timers")
	}
	if round := r.expect("again:UnknownApp", request("again", "{kind: Command, app: cart, action: abort}")); !round.collected {
		t.Error("results and timers were left for a third round")
	}
}

// Each term's commit fails if it has the request "cursed" in it, however small that is.
func TestARequestWhoseCommitKeepsFailingIsFoundAndRefused(t *testing.T) {
	for _, cursed := range []Request{firstVersion("cursed"), request("cursed", "{kind: Freeze, name: night, reason: sleep}")} {
		waiting, quarantine := []Request{firstVersion("before"), cursed, firstVersion("after")}, NewQuarantine(time.Minute)
		for i := range waiting {
			waiting[i].At.Sequence = uint64(i + 1)
		}
		var answers []string
		for terms := 0; len(waiting) > 0; terms++ {
			if terms > 3 {
				t.Fatalf("%d requests are left after %d terms", len(waiting), terms)
			}
			r := newRig(t)
			for r.Quarantine, r.Requests = quarantine, waiting; len(waiting) > 0; waiting = r.Requests {
				round, _ := r.Decide(model.Poll{Now: time.Unix(1e9, 0)}, nil)
				if round.Commit.Answers[cursed.key()].Verdict == rollout.RequestAccepted {
					round.Failed(errors.New("Redis refuses it"))
					break
				}
				round.Committed()
				for _, taken := range round.Taken {
					answers = append(answers, taken.ID+":"+round.Commit.Answers[taken.key()].Reason)
				}
			}
		}
		if got := strings.Join(answers, " "); got != "before:Submitted cursed:RecordUnusable after:Submitted" {
			t.Errorf("the answers are %s", got)
		}
	}
}
