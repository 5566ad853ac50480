package status

import (
	"fmt"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

func TestABlockedAppNamesItsUnhealthyRouter(t *testing.T) {
	app, facts := divided()
	v := app.Line("production").Versions[0]
	v.Stage, v.Standing = model.StageHold, model.Standing{Phase: rollout.PhaseBlocked, Reason: "RouterError", Message: "A job is dead."}
	facts.Unhealthy = map[string]string{"b": "503"}
	if got, want := Overview(app, facts).Message, "A job is dead. The router in b is unhealthy: 503."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnOverviewSaysWhatWillNotMoveByItself(t *testing.T) {
	stands := func(phase rollout.Phase, reason string) func(*model.Version, *model.App, *Facts) {
		return func(v *model.Version, _ *model.App, _ *Facts) {
			if v.Standing = (model.Standing{Phase: phase, Reason: reason}); !phase.Final() {
				v.Stage = model.StageHold
			}
		}
	}
	frozen := func(freeze rollout.Freeze) func(*model.Version, *model.App, *Facts) {
		return func(v *model.Version, app *model.App, f *Facts) {
			stands(rollout.PhasePaused, "Frozen")(v, app, f)
			f.Freezes = []rollout.Freeze{freeze}
		}
	}
	for _, c := range []struct {
		want   string
		change func(inProduction *model.Version, app *model.App, f *Facts)
	}{
		{"Steady Steady RolledOut", func(*model.Version, *model.App, *Facts) {}},
		{"Steady TakenBack Killed", stands(rollout.PhaseKilled, "Killed")},
		{"Steady TakenBack Aborted", stands(rollout.PhaseRolledBack, "Aborted")},
		{"Steady TakenBack RolledBack", func(v *model.Version, _ *model.App, _ *Facts) { v.Restores = 2 }},
		{"Steady TakenBack PartlyRolledBack", func(v *model.Version, _ *model.App, _ *Facts) { v.RolledBackIn = []string{"b"} }},
		{"Steady Moving Holding", stands(rollout.PhaseProgressing, "Holding")},
		{"Steady NeedsPerson RouterNotFollowing", stands(rollout.PhaseProgressing, "RouterNotFollowing")},
		{"Steady Moving Frozen", frozen(rollout.Freeze{Until: before(-60)})},
		{"Steady NeedsPerson Frozen", frozen(rollout.Freeze{})},
		{"Steady NeedsPerson NoWorker", func(_ *model.Version, _ *model.App, f *Facts) { f.Workers["far"] = 0 }},
		{"NeedsPerson NeedsPerson NoLeader", func(v *model.Version, app *model.App, f *Facts) {
			stands(rollout.PhaseProgressing, "Holding")(v, app, f)
			f.Leader = false
		}},
		{"Steady NeedsPerson RouterUnhealthy", func(_ *model.Version, _ *model.App, f *Facts) { f.Unhealthy = map[string]string{"b": "503"} }},
		{"Steady NeedsPerson WeightsHeld", func(_ *model.Version, app *model.App, _ *Facts) {
			app.Lines["production"] = model.Line{Weights: &model.Weights{Paused: true}}
		}},
		{"Steady NeedsPerson JobDead", func(_ *model.Version, app *model.App, _ *Facts) {
			b := app.Sites["b"]
			b.Work, b.Dead, b.Drift = &model.Work{DeadID: "dead"}, []rollout.DeadJob{{ID: "dead", Location: "b"}}, model.Flag{On: true}
		}},
		{"Steady Steady RolledOut", func(_ *model.Version, app *model.App, _ *Facts) {
			app.Sites["b"].Dead = []rollout.DeadJob{{ID: "obsolete", Location: "b"}}
		}},
		{"Steady Unknown Unknown", func(_ *model.Version, app *model.App, _ *Facts) { app.Sites["b"].Reported[0].At = before(99) }},
	} {
		app, facts := divided()
		for _, v := range app.Versions {
			v.Standing.Reason = "RolledOut"
		}
		c.change(app.Line("production").Versions[0], app, &facts)
		found := Overview(app, facts)
		if got := fmt.Sprint(found.Environments[0].State, " ", found.State, " ", found.Reason); got != c.want {
			t.Errorf("staging, the app and its reason are %q, want %q", got, c.want)
		}
	}
}
