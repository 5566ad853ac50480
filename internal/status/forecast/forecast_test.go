package forecast

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

// scene is an app whose v1 has completed, and whose v2 holds at 10% in its first wave for four more minutes.
type scene struct {
	t      testing.TB
	app    *model.App
	around Surroundings
	v2     *model.Version
}

const twoSteps = `"steps":[{"traffic":10,"hold":"10m"},{"traffic":100}],"bake":"5m"`

// maxLocations is the most that a rollout may have.
const maxLocations = 1000

func newScene(t testing.TB, strategy string, locations ...string) *scene {
	s := &scene{t: t, app: model.NewApp("shop"), around: Surroundings{Now: noon, Locations: map[string]rollout.Location{}}}
	for _, name := range locations {
		s.app.Sites[name], s.around.Locations[name] = &model.Site{Location: name}, rollout.Location{Name: name, Region: name[:2]}
	}
	s.add(twoSteps, locations).Stage = model.StageEnded
	for _, site := range s.app.Sites {
		s.give(site.Location, 1, 100).Completed = true
	}
	s.v2 = s.add(strategy, locations)
	s.v2.Stage, s.v2.Until = model.StageHold, minute(4)
	s.give(locations[0], 2, 10)
	return s
}

func schedule(t testing.TB, strategy string, locations ...string) (rollout.Rollout, rollout.Plan) {
	r := rollout.Rollout{App: "shop", Version: "v2", Locations: locations}
	if err := json.Unmarshal([]byte("{"+strategy+"}"), &r.Strategy); err != nil {
		t.Fatal(err)
	}
	planned, err := plan.Schedule(r)
	if err != nil {
		t.Fatal(err)
	}
	return r, planned
}

func (s *scene) add(strategy string, locations []string) *model.Version {
	v := &model.Version{Number: len(s.app.Versions) + 1, Stage: model.StageQueued}
	v.Name = fmt.Sprint("v", v.Number)
	r, planned := schedule(s.t, strategy, locations...)
	s.app.Versions, s.app.Specs[v.Number] = append(s.app.Versions, v), &model.Spec{Rollout: r, Plan: planned}
	for i, wave := range planned.Waves {
		for _, name := range wave.Locations {
			m := &model.Member{Number: v.Number, Version: v.Name, Wave: i, Routes: []model.MemberRoute{{Name: "shop", Endpoints: []string{"a:1"}}}}
			s.app.Sites[name].Members = append(s.app.Sites[name].Members, m)
		}
	}
	return v
}

func (s *scene) give(location string, number int, percent rollout.Percent) *model.Member {
	m := s.app.Sites[location].Member(number)
	m.Routed, m.Served, m.SettledAt = true, percent > 0, minute(-1)
	m.Target, m.Confirmed = traffic.FromPercent(percent), traffic.FromPercent(percent)
	return m
}

// hold has weights take both versions from 90 and 10 to 20 and 80 everywhere, the last step having been a minute ago.
func (s *scene) hold(increment traffic.Share) {
	s.v2.Stage = model.StageWeights
	s.app.Weights = &model.Weights{Goals: map[int]traffic.Share{1: 2000, 2: 8000}, Increment: increment, Interval: 3 * time.Minute}
	for name, site := range s.app.Sites {
		s.give(name, 1, 90).Held, s.give(name, 2, 10).Held, site.WeightsStepped = true, true, true
	}
}

func (s *scene) turnBack() {
	m := s.app.Sites["eu-1"].Member(2)
	s.v2.Stage, m.Leaving, m.Target, m.SettledAt = model.StageBack, true, 0, time.Time{}
}

// told writes a projection in minutes from now. A question mark stands for an approval.
func told(p Projection) string {
	var parts []string
	for _, f := range p.Forecasts {
		text := fmt.Sprintf("%v %s %s=%v", f.At.Sub(noon).Minutes(), strings.Join(f.Locations, "+"), f.Version, float64(f.Traffic))
		if f.NeedsApproval {
			text += "?"
		}
		if f.Version != "v1" {
			parts = append(parts, text)
		}
	}
	for number := range 4 {
		if run := p.Runs[number]; !run.EndsAt.IsZero() {
			parts = append(parts, fmt.Sprintf("#%d ends %v", number, run.EndsAt.Sub(noon).Minutes()))
		}
		if waits := p.Runs[number].WaitsFor; waits != "" {
			parts = append(parts, waits)
		}
		if awaits := p.Runs[number].Awaits; awaits != "" {
			parts = append(parts, "awaits "+awaits)
		}
	}
	if !p.WeightsAt.IsZero() {
		parts = append(parts, fmt.Sprintf("reached %v", p.WeightsAt.Sub(noon).Minutes()))
	}
	return strings.Join(parts, "; ")
}

func TestProjection(t *testing.T) {
	const onTime = "4 eu-1 v2=100; 9 us-1 v2=10; 19 us-1 v2=100; #2 ends 24"
	both := []string{"eu-1", "us-1"}
	freeze := func(freezes ...rollout.Freeze) func(*scene) { return func(s *scene) { s.around.Freezes = freezes } }
	gate := func(s *scene) {
		for _, wave := range s.app.Specs[2].Plan.Waves {
			wave.Steps[0].Approval = true
		}
	}
	for name, c := range map[string]struct {
		change func(*scene)
		want   string
	}{
		"in a hold": {func(*scene) {}, onTime},
		"late for a verdict": {func(s *scene) { s.v2.Until = minute(-30) },
			"0 eu-1 v2=100; 5 us-1 v2=10; 15 us-1 v2=100; #2 ends 20"},
		"baking": {func(s *scene) { s.v2.Stage, s.v2.Step = model.StageBake, 1; s.give("eu-1", 2, 100) },
			"4 us-1 v2=10; 14 us-1 v2=100; #2 ends 19"},
		"a router settles": {func(s *scene) {
			s.around.Locations["us-1"] = rollout.Location{Router: rollout.Router{Settle: new(rollout.Duration(time.Minute))}}
		}, "4 eu-1 v2=100; 10 us-1 v2=10; 21 us-1 v2=100; #2 ends 26"},
		"a new location has no steps": {func(s *scene) { s.app.Sites["us-1"].Members = s.app.Sites["us-1"].Members[1:] },
			"4 eu-1 v2=100; 9 us-1 v2=100; #2 ends 14"},
		"a gate to come": {gate, "4 eu-1 v2=100?; 9 us-1 v2=10?; 19 us-1 v2=100?; #2 ends 24; a person to approve wave 1, step 1"},
		"a gate that was opened": {func(s *scene) { gate(s); s.v2.Approved = true },
			"4 eu-1 v2=100; 9 us-1 v2=10; 19 us-1 v2=100?; #2 ends 24; a person to approve wave 2, step 1"},
		"paused":  {func(s *scene) { s.v2.Pause = &model.Standing{} }, "a person to resume it"},
		"blocked": {func(s *scene) { s.v2.Standing.Phase = rollout.PhaseBlocked }, "a person to unblock it"},

		"paused for want of a verdict": {func(s *scene) { s.v2.Standing.Reason = "Inconclusive" }, "a verdict from its checks, or a person to abort it"},
		"paused by a router's watch":   {func(s *scene) { s.v2.Standing.Reason = "RouterUnhealthy" }, "its router to be healthy again"},
		"short of replicas":            {func(s *scene) { s.v2.Standing.Reason = "WaitingForCapacity" }, onTime + "; awaits its replicas to be ready"},

		"a freeze inside a hold": {freeze(rollout.Freeze{From: minute(10), Until: minute(15)}), onTime},
		"another app's freeze":   {freeze(rollout.Freeze{Apps: []string{"search"}}), onTime},
		"freezes that overlap": {freeze(rollout.Freeze{Name: "night", From: minute(50), Until: minute(60)}, rollout.Freeze{Name: "sale", Until: minute(55), Regions: []string{"us"}}),
			"4 eu-1 v2=100; 60 us-1 v2=10; 70 us-1 v2=100; #2 ends 75; awaits freeze sale, night to end"},
		"a freeze with no end": {freeze(rollout.Freeze{Name: "incident", Regions: []string{"us"}}), "4 eu-1 v2=100; a person to lift freeze incident"},
		"an override": {func(s *scene) {
			s.around.Freezes = []rollout.Freeze{{Name: "incident", From: noon}}
			s.v2.Overridden = []string{core.FreezeID(s.around.Freezes[0])}
		}, onTime},

		"rolling back": {(*scene).turnBack, "0 eu-1 v2=0"},
		"killed": {func(s *scene) {
			s.turnBack()
			for _, m := range s.app.Sites["eu-1"].Members {
				m.Killed, m.Leaving, m.Target, m.SettledAt = true, true, 0, time.Time{}
			}
		}, "0 eu-1 v2=0"},
		"replaced": {func(s *scene) { s.add(twoSteps, both[:1]) }, "0 eu-1 v2=0; 0 eu-1 v3=10; 10 eu-1 v3=100; #2 ends 0; #3 ends 15"},
		"a cascade, whose winner retires the other": {func(s *scene) { s.add(twoSteps+`,"overlap":"cascade"`, both[:1]) },
			"0 eu-1 v3=10; 4 eu-1 v2=90; 9 us-1 v2=10; 10 eu-1 v3=100; 10 eu-1 v2=0; 15 us-1 v2=0; #2 ends 15; #3 ends 15"},

		"weights": {func(s *scene) { s.hold(3000) },
			"2 eu-1+us-1 v2=40; 5 eu-1+us-1 v2=70; 8 eu-1+us-1 v2=80; a person to promote or resume it; reached 8"},
		"weights, frozen in one region": {func(s *scene) { s.hold(5000); freeze(rollout.Freeze{Name: "us", Regions: []string{"us"}})(s) },
			"2 eu-1 v2=60; 5 eu-1 v2=80; a person to promote or resume it"},
		"weights for a failed version": {func(s *scene) { s.hold(3000); s.v2.FailurePause = &model.Standing{} }, "a person to abort it or roll out a fix"},
	} {
		s := newScene(t, twoSteps, both...)
		c.change(s)
		before, _ := json.Marshal(s.app)
		if got := told(Project(s.app, s.around)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
		if after, err := json.Marshal(s.app); err != nil || string(after) != string(before) {
			t.Errorf("%s: the record was changed", name)
		}
	}
}

func TestPreviewGivesAFirstVersionAllTrafficAtOnce(t *testing.T) {
	r, planned := schedule(t, twoSteps, "eu-1", "us-1")
	for want, adopted := range map[string][]string{
		"0 eu-1 v2=10; 10 eu-1 v2=100; 15 us-1 v2=10; 25 us-1 v2=100; #0 ends 30": nil,
		"0 eu-1+us-1 v2=100; #0 ends 0":                                           r.Locations,
	} {
		if got := told(Preview(Leg{Spec: model.Spec{Rollout: r, Plan: planned}, Adopted: adopted}, Surroundings{Now: noon})); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// largest returns scenes at the limits of a document.
func largest(t testing.TB) map[string]*scene {
	const ramp = `"ramp":{"increment":0.5,"interval":"1m"}`
	var locations []string
	for i := range maxLocations {
		locations = append(locations, fmt.Sprint("eu-", i))
	}
	weights := newScene(t, ramp, locations...)
	weights.hold(1)
	return map[string]*scene{
		"4 waves":    newScene(t, ramp, locations...),
		"1000 waves": newScene(t, ramp+`,"waves":[["`+strings.Join(locations, `"],["`)+`"]]`, locations...),
		"weights":    weights,
	}
}

func TestALongProjectionIsCutButHasItsEnd(t *testing.T) {
	ends := map[string]time.Time{"4 waves": minute(4 + 799), "1000 waves": minute(4 + 199_999), "weights": minute(2 + 3*6999)}
	for name, s := range largest(t) {
		p, mentions := Project(s.app, s.around), 0
		for _, f := range p.Forecasts {
			mentions += len(f.Locations)
		}
		if !p.Cut || len(p.Forecasts) > maxForecasts+2 || mentions < maxForecasts || mentions > maxMentions+2*maxLocations {
			t.Errorf("%s: cut is %v, with %d forecasts that name %d locations", name, p.Cut, len(p.Forecasts), mentions)
		}
		if want := ends[name]; !p.Runs[2].EndsAt.Equal(want) && !p.WeightsAt.Equal(want) {
			t.Errorf("%s: ends at %v or %v, want %v", name, p.Runs[2].EndsAt, p.WeightsAt, want)
		}
	}
}

func BenchmarkProject(b *testing.B) {
	for name, s := range largest(b) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Project(s.app, s.around)
			}
		})
	}
}
