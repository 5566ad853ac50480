package decide_test

import (
	"cmp"
	"context"
	"reflect"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
	"github.com/tidegate/tidegate/scheduler/internal/offers"
)

// copyOf returns an app as it is stored now.
func (s *scene) copyOf(app string) *core.App {
	facts := core.Facts{Locations: s.Store.Locations, Freezes: s.Store.Freezes, Owners: s.Store.Owners, Environments: s.Store.Environments, Homes: model.HomesOf(s.Store.Environments)}
	return &core.App{App: s.Store.App(app), Facts: facts, Now: s.Now()}
}

// offers also demands that each offer, sent alone, gets the answer that it promises.
func (s *scene) offers(c call) {
	asker := model.Asker{Actor: cmp.Or(c.options["as"], "ann"), Authority: model.Authority{Role: rollout.Role(c.options["role"]), Environments: strings.Fields(c.options["only"])}}
	found := offers.For(s.t.Context(), s.copyOf(c.app()), []model.Asker{asker})[0]
	if len(found) == 0 {
		s.say("no offers")
	}
	for _, o := range found {
		s.say("%s %s%s%s%s: %s", o.Command.Action, o.Version, say.If(o.Environment != "", " in "+o.Environment),
			say.If(o.To != nil, " to "+say.List(o.To)), say.If(o.Weights != "", ", weights "+o.Weights), o.Answer)
		if o.Held != "" {
			s.say("  held: %s", o.Held)
		}
		app := s.copyOf(c.app())
		sent := requests.Request{Actor: asker.Actor, Role: asker.Role, Environments: asker.Environments, Document: rollout.Document{Command: &o.Command}}
		if answer := testenv.Must(decide.Decide(app.App, app.Facts, decide.Inputs{Requests: []requests.Request{sent}}, app.Now)).Events[0].Data; answer.Message != o.Answer {
			s.t.Errorf("%q was promised, and the answer is %q", o.Answer, answer.Message)
		}
	}
}

func TestThoseWhoAskTogetherGetWhatEachWouldAlone(t *testing.T) {
	s := newScene(t)
	s.acts("locations eu", "send role=admin|{kind: Environment, name: production, locations: [eu], protected: true}", "rollout v1 as=bea")
	approver := model.Authority{Role: rollout.RoleApprover}
	askers := []model.Asker{
		{Actor: "ann", Authority: approver}, {Actor: "bea", Authority: approver}, {Actor: "cy", Authority: model.Authority{Role: rollout.RoleDeployer}},
		{Actor: "di", Authority: model.Authority{Role: rollout.RoleApprover, Environments: []string{"staging"}}}, {Actor: "ed", Authority: approver},
	}
	var counts []int
	for _, found := range offers.For(t.Context(), s.copyOf("shop"), askers) {
		counts = append(counts, len(found))
	}
	// Only ann and ed may approve, and all but di may abort.
	if want := []int{2, 1, 1, 0, 2}; !reflect.DeepEqual(counts, want) {
		t.Errorf("they have %v offers, want %v", counts, want)
	}
}

func TestAnAbortIsOfferedWhenTimeIsUp(t *testing.T) {
	s := newScene(t)
	s.acts("locations eu", "rollout v1", "rollout v2|strategy: {steps: [{traffic: 10, hold: 1h}]}")
	ended, end := context.WithCancel(t.Context())
	end()
	if found := offers.For(ended, s.copyOf("shop"), make([]model.Asker, 1))[0]; len(found) != 1 || found[0].Command.Action != rollout.ActionAbort {
		t.Errorf("offered %+v", found)
	}
}
