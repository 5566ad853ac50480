package status

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

func listed(app rollout.AppStatus) (versions []string) {
	for _, v := range app.Versions {
		versions = append(versions, fmt.Sprintf("%s #%d %s", About("", v.Version, v.Environment), v.Number, v.Phase))
	}
	return versions
}

// divided is an app whose v1 ran in a and b before they became staging and production.
func divided() (*model.App, Facts) {
	app, facts := model.NewApp("shop"), attended()
	facts.Environments = map[string]rollout.Environment{
		"staging": {Locations: []string{"a"}}, "production": {Locations: []string{"b"}, After: "staging"},
	}
	both := []string{"a", "b"}
	app.Versions = []*model.Version{{Number: 1, Name: "v1", Stage: model.StageEnded, Standing: model.Standing{Phase: rollout.PhaseCompleted}, SubmittedAt: before(90)}}
	app.Specs[1] = &model.Spec{Plan: rollout.Plan{Locations: both, Waves: []rollout.Wave{{Locations: both}}}}
	app.History = []rollout.HistoryEntry{{Request: "rollout", Number: 1}, {Request: "pause", Environment: "staging"}}
	for _, location := range both {
		place(app, location, state("shop", 1, shares{"v1": traffic.All}))
	}
	app.Regroup(model.HomesOf(facts.Environments))
	return app, facts
}

func TestAStatusCoversEachLineAndWhatWaitsOutsideIt(t *testing.T) {
	app, facts := divided()
	way := []model.Leg{{Environment: "production"}}
	app.Ships = []*model.Ship{
		{Number: 1, Version: "v0", Legs: way, SubmittedAt: before(99), FinishedAt: before(95), Standing: model.Standing{Phase: rollout.PhaseRolledBack}},
		{Number: 2, Version: "v2", Legs: way, SubmittedAt: before(9), FinishedAt: before(5), Standing: model.Standing{Phase: rollout.PhaseSuperseded}},
		{Number: 3, Version: "v3", Legs: way, SubmittedAt: before(5), Standing: model.Standing{Phase: rollout.PhasePaused}},
	}
	whole := App(app, facts)
	if e := whole.Environments; len(e) != 2 || e[0].Serving.Message != "v1 serves 100% in a." || e[1].Name != "production" || whole.Serving.Message != "v1 serves 100% in a, b." {
		t.Errorf("got %+v", whole)
	}
	production, _ := In(whole, "production")
	for want, got := range map[string]rollout.AppStatus{
		"[v3 in production #0 Paused v2 in production #0 Superseded v1 in production #1 Completed v0 in production #0 RolledBack]": production,
		"[v3 in production #0 Paused v1 in staging #1 Completed v1 in production #1 Completed]":                                    Brief(app, facts),
		"[v2 in production #0 Superseded]": Narrowed(app, facts, "v2", nil),
		"[]":                               Narrowed(app, facts, "", new(0)),
	} {
		if fmt.Sprint(listed(got)) != want {
			t.Errorf("got %v, want %s", listed(got), want)
		}
	}
	if _, there := In(whole, ""); there || len(production.Versions[2].Locations) != 1 {
		t.Errorf("v1 is still in the default environment, or in all its locations: %+v", production.Versions[2])
	}
	if staging, production := HistoryIn(app, "staging"), HistoryIn(app, "production"); len(staging) != 2 || len(production) != 1 {
		t.Errorf("got %v and %v", staging, production)
	}
}

func TestADeadJobIsNotAwaitedByAnotherEnvironmentsWeights(t *testing.T) {
	app, _ := divided()
	app.Lines["production"] = model.Line{Weights: &model.Weights{}}
	for location, want := range map[string]bool{"a": false, "b": true} {
		app.Sites[location].Work = &model.Work{DeadID: "dead"}
		if got := holdsUp(JobState(app, rollout.DeadJob{ID: "dead", Location: location})); got != want {
			t.Errorf("in %s: got %v", location, got)
		}
	}
}

func TestEventsTellOfEachEnvironmentUntilItIsReleased(t *testing.T) {
	told := Told{}
	tell := func(kind rollout.EventType, data rollout.EventData) {
		data.App = "shop"
		told.Take(rollout.Event{Type: kind, Time: before(120), Data: data})
	}
	tell(rollout.EventRequestAccepted, rollout.EventData{Version: "v1", Ship: 1, Environment: "staging", Reason: "Submitted", Phase: rollout.PhaseProgressing})
	tell(rollout.EventRolloutCompleted, rollout.EventData{Version: "v1", Ship: 1, Number: 1, Environment: "staging", Phase: rollout.PhaseCompleted})
	tell(rollout.EventShipWaiting, rollout.EventData{Version: "v1", Ship: 1, Environment: "production", Phase: rollout.PhasePaused})
	tell(rollout.EventDriftRepaired, rollout.EventData{Version: "v1", Ship: 1, Number: 1, Environment: "staging", Phase: rollout.PhaseCompleted})
	tell(rollout.EventRequestRejected, rollout.EventData{Version: "v2", Ship: 2})
	app := told.Apps("", now)[0]
	if want := []string{"v1 in production #0 Paused", "v1 in staging #1 Completed"}; !slices.Equal(listed(app), want) || len(app.Ships) != 1 || len(app.Environments) != 2 {
		t.Errorf("got %v of %+v", listed(app), app)
	}
	if want := "this is only what the event stream last told of shop, 2m ago; routers may have changed since"; app.Warnings[0] != want {
		t.Errorf("got %q", app.Warnings)
	}
	tell(rollout.EventRequestAccepted, rollout.EventData{Reason: "Released", Environment: "staging"})
	if got := listed(told.Apps("", now)[0]); len(got) != 1 {
		t.Errorf("after a release: %v", got)
	}
}
