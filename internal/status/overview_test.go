package status

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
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

// serve gives b a member that has completed.
func serve(app *model.App, number int, version string) *model.Member {
	m := &model.Member{Number: number, Version: version, Routes: []model.MemberRoute{{Name: "shop", Endpoints: []string{"10.0.0.1:80"}}}}
	m.Routed, m.Served, m.Completed = true, true, true
	app.Sites["b"].Members = append(app.Sites["b"].Members, m)
	return m
}

func TestAShipThatStopsOutsideAnEnvironmentRollsNothingBackThere(t *testing.T) {
	app, facts := divided()
	app.Ships = []*model.Ship{{Number: 1, Version: "v2", Legs: []model.Leg{{Environment: "production"}}, SubmittedAt: before(9), Standing: model.Standing{Phase: rollout.PhaseRolledBack}}}
	if got := Overview(app, facts).Environments[1]; got.State != rollout.AppSteady || got.Reason != "ShipStopped" {
		t.Errorf("production is %+v", got.Summary)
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
		{"Steady TakenBack PartlyKilled", func(v *model.Version, _ *model.App, _ *Facts) { v.KilledIn = []string{"c"} }},
		{"Steady NeedsPerson NotServing", func(_ *model.Version, app *model.App, _ *Facts) {
			serve(app, 1, "v1")
			app.Sites["b"].Reported[0].Shares = shares{"v1": 0}
		}},
		{"Steady TakenBack Killed", func(v *model.Version, app *model.App, _ *Facts) {
			serve(app, 1, "v1").Killed = true
			v.Standing, app.Sites["b"].Reported[0].Shares = model.Standing{Phase: rollout.PhaseKilled, Reason: "Killed"}, shares{}
		}},
		{"Steady TakenBack StillServing", func(v *model.Version, app *model.App, _ *Facts) {
			serve(app, 1, "v1")
			v.Standing.Phase = rollout.PhaseRolledBack
		}},
		{"Steady TakenBack PartlyRolledBack", func(v *model.Version, app *model.App, _ *Facts) {
			serve(app, 1, "v1")
			back := *v
			back.Number, back.Name, back.Restores = 2, "v0", 1
			app.Versions, app.Specs[2] = append(app.Versions, &back), app.Specs[1]
		}},
		{"Steady NeedsPerson HeldByWeights", func(_ *model.Version, app *model.App, _ *Facts) {
			old := serve(app, 0, "v0")
			old.Held, old.Target = true, 9000
			serve(app, 1, "v1")
		}},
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

func TestWhatMovesOrIsInTroubleIsShownHoweverManyGroupsAreLarger(t *testing.T) {
	app, facts := model.NewApp("shop"), attended()
	for i := range 20 {
		place(app, fmt.Sprint("calm-", i), state("shop", 1, shares{fmt.Sprint("v", i/2): traffic.All}))
		place(app, fmt.Sprint("stale-", i), state("shop", 99, shares{fmt.Sprint("v", i/2): traffic.All}))
	}
	place(app, "z-canary", state("shop", 1, shares{"new": traffic.All})).Members = []*model.Member{{Version: "new", Traffic: model.Traffic{Routed: true}}}
	place(app, "z-sick", state("shop", 1, shares{"old": traffic.All}))
	shown := func(groups []rollout.ServingGroup) (first []string) {
		for _, g := range groups {
			first = append(first, g.Locations[0])
		}
		return first
	}
	for _, groups := range [][]rollout.ServingGroup{Overview(app, facts).Environments[0].Groups, Serving(app, facts).Groups} {
		if got := shown(groups); len(got) != maxGroups || !slices.Contains(got, "z-canary") || !slices.Contains(got, "stale-0") {
			t.Errorf("the groups shown begin with %q", got)
		}
	}

	maps.DeleteFunc(app.Sites, func(name string, _ *model.Site) bool { return strings.HasPrefix(name, "stale") })
	facts.Unhealthy = map[string]string{"z-sick": "503"}
	if here := Overview(app, facts).Environments[0]; !slices.Equal(shown(here.Groups), []string{"z-canary", "z-sick"}) || !here.Cut {
		t.Errorf("the groups shown begin with %q, and cut is %v", shown(here.Groups), here.Cut)
	}
}

func TestAShipNeedsAPersonIfWhatItWaitsForWillNotCome(t *testing.T) {
	shipOf := func(name string, phase rollout.Phase, reason, environment string, needs ...rollout.Need) *model.App {
		app := model.NewApp(name)
		app.Ships = []*model.Ship{{Number: 1, Version: "v2", Needs: needs, Legs: []model.Leg{{Environment: environment}}, Standing: model.Standing{Phase: phase, Reason: reason}}}
		return app
	}
	waitingFor := func(name, other string) *model.App {
		return shipOf(name, rollout.PhasePending, "WaitingForApp", "production", rollout.Need{App: other, Version: "v2"})
	}
	for _, c := range []struct {
		want string
		db   *model.App
	}{
		{"NeedsPerson db v2 is not on its way to production.", nil},
		{"NeedsPerson db v2 is not on its way to production.", shipOf("db", rollout.PhasePending, "WaitingForOlderVersion", "staging")},
		{"NeedsPerson db v2 needs a person in production.", shipOf("db", rollout.PhasePaused, "AwaitingApproval", "production")},
		{"NeedsPerson auth v2 is not on its way to production.", waitingFor("db", "auth")},
		{"Moving", shipOf("db", rollout.PhasePending, "WaitingForOlderVersion", "production")},
	} {
		facts := attended()
		facts.Others = map[string]*model.App{"db": c.db}
		found := Overview(waitingFor("shop", "db"), facts)
		if got := strings.TrimSpace(fmt.Sprint(found.State, " ", found.Message)); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestATrimmedRecordGivesTheSameOverview(t *testing.T) {
	app, facts := divided()
	for i, phase := range []rollout.Phase{rollout.PhaseCompleted, rollout.PhaseRolledBack} {
		app.Versions = append(app.Versions, &model.Version{Number: i + 2, Name: fmt.Sprint("v", i+2), Environment: "staging", Stage: model.StageEnded, Standing: model.Standing{Phase: phase}})
		app.Specs[i+2] = &model.Spec{Plan: rollout.Plan{Locations: []string{"a"}, Waves: []rollout.Wave{{Locations: []string{"a"}}}}}
	}
	want := Overview(app, facts)
	Trim(app)
	if got := Overview(app, facts); !reflect.DeepEqual(got, want) || app.Specs[2].Plan.Waves != nil {
		t.Errorf("got %+v, want %+v; an old plan has the waves %v", got, want, app.Specs[2].Plan.Waves)
	}
}
