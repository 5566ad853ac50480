package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/progress"
	"github.com/tidegate/tidegate/internal/core/steps"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
)

// awaited says what a run that goes on by itself is held up by, for each reason of its standing. Holds and bakes only take time.
var awaited = map[string]string{
	"WaitingForOlderVersion": "an older rollout to end",
	"NoWorker":               "a worker for its pool",
	"WaitingForInstallation": "its workload to be installed",
	"WaitingForCapacity":     "its replicas to be ready",
	"WaitingForReadiness":    "its checks to pass",
	"WaitingForVerdict":      "a verdict from its checks",
	"WaitingForTraffic":      "its traffic to move",
	"RouterNotFollowing":     "its traffic to follow the router",
	"MovingHosts":            "its hosts to be moved",
}

// follow notes the moves that are left in a run's plan.
func (p *projector) follow(run core.Run) Outlook {
	switch {
	case run.Standing.Phase == rollout.PhaseBlocked:
		return Outlook{WaitsFor: "a person to unblock it"}
	case run.Stage == model.StageBack:
		return Outlook{}
	case run.FailurePause != nil:
		return Outlook{WaitsFor: "a person to abort it or roll out a fix"}
	case run.Pause != nil:
		return Outlook{WaitsFor: "a person to resume it"}
	case run.Doubted:
		return Outlook{WaitsFor: "its bad requests to fall back, or a person to resume or abort it"}
	case run.Standing.Reason == "Inconclusive":
		return Outlook{WaitsFor: "a verdict from its checks, or a person to abort it"}
	case run.Standing.Reason == "RouterUnhealthy":
		return Outlook{WaitsFor: "its router to be healthy again"}
	case progress.AwaitsCluster(run):
		return Outlook{WaitsFor: "its template to reach every cluster"}
	case run.Stage == model.StageWeights:
		return Outlook{WaitsFor: "a person to promote or resume it"}
	}
	w := walk{projector: p, run: run, clock: clock{at: p.app.Now}}
	if run.Stage == model.StageQueued {
		w.leaveQueue()
	}
	if w.endless == nil {
		w.toEnd()
	}
	var needs []string
	if w.gate != nil {
		needs = append(needs, fmt.Sprintf("to approve wave %d, step %d", w.gate.Wave+1, w.gate.Step+1))
	}
	if w.endless != nil {
		needs, w.at = append(needs, "to lift freeze "+w.endless.Name), time.Time{}
	}
	var awaits []string
	if what := awaited[run.Standing.Reason]; what != "" {
		awaits = append(awaits, what)
	}
	if w.delayedBy != nil {
		awaits = append(awaits, "freeze "+say.List(w.delayedBy)+" to end")
	}
	return Outlook{EndsAt: w.at, WaitsFor: say.If(needs != nil, "a person "+strings.Join(needs, ", and ")), Awaits: strings.Join(awaits, ", and ")}
}

// walk goes through one run's stages, and takes each to pass as soon as it can.
type walk struct {
	*projector
	clock
	run core.Run
	// gate is the first place on the way that needs an approval.
	gate *steps.Position
}

// leaveQueue waits for the older runs that will end by themselves, and replaces those that are in the way.
func (w *walk) leaveQueue() {
	w.under(w.run.Freezes(0))
	if w.endless != nil {
		return
	}
	for _, older := range w.app.Versions {
		if ends := w.Runs[older.Number].EndsAt; older.Immediate && ends.After(w.at) {
			w.at = ends
		}
	}
	for _, older := range w.run.Rivals() {
		if w.run.Replaces(older.Version) {
			w.replace(older, w.at)
		}
	}
}

// courseOf returns the course that a run of the copied record will follow, and where on it the run is or will begin.
func courseOf(run core.Run) (steps.Course, steps.Position) {
	if run.Stage != model.StageQueued {
		return run.Course(), run.Position()
	}
	if !run.NeedsSteps() {
		run.App.Specs[run.Number] = run.WithoutSteps()
	}
	return run.Course(), run.Course().Begin(0)
}

func (w *walk) toEnd() {
	course, at := courseOf(w.run)
	begun := at
	if at.Stage != model.StageEnded && !course.Present(at.Wave) {
		at = course.Begin(at.Wave + 1)
	}
	var locations []string
	var settle time.Duration
	for wave := -1; at.Stage != model.StageEnded; at = course.Next(at) {
		if at.Wave != wave {
			wave, locations, settle = at.Wave, nil, 0
			for site := range w.run.InWave(wave) {
				locations, settle = append(locations, site.Location), max(settle, w.app.SettleTime(site))
			}
			w.freezes = inOrder(w.run.Freezes(wave))
		}
		switch {
		case at.Stage == model.StagePrepare || at.Stage == model.StageShift:
			w.wait(0)
			if w.endless != nil {
				return
			}
			if at.Stage == model.StageShift {
				w.shift(locations, course.Waves[wave].Steps[at.Step], settle)
			}
		case at.Stage == model.StageApprove:
			w.gate = cmp.Or(w.gate, new(at))
			w.wait(0)
		case at == begun:
			w.wait(w.run.Until.Sub(w.at))
		case !at.Approved:
			w.wait(steps.Length(course.Waves, at))
		}
	}
}

func (w *walk) shift(locations []string, step rollout.PlannedStep, settle time.Duration) {
	number := w.run.Number
	switch noted := len(w.moves[number]); {
	case noted == maxForecasts:
		w.moves[number] = append(w.moves[number], move{at: w.at.Add(settle)})
	case noted < maxForecasts:
		w.moves[number] = append(w.moves[number], move{at: w.at.Add(settle), locations: locations, needsApproval: w.gate != nil, apply: func(location string, m *model.Member) {
			if m.Number == number {
				arrive(m, reallyGets(w.app.Sites[location], number, step))
			}
		}})
	}
	w.wait(settle)
}

// Ahead returns the plan of a run that has only just been accepted, less the steps that it will pass over where no other version serves.
func Ahead(record *model.App, v *model.Version) rollout.Plan {
	course, at := courseOf(asItWillBe(record, Surroundings{}).Run(v))
	ahead := rollout.Plan{Locations: record.Specs[v.Number].Plan.Locations}
	for ; at.Stage != model.StageEnded; at = course.Begin(at.Wave + 1) {
		wave := course.Waves[at.Wave]
		wave.Steps = wave.Steps[at.Step:]
		ahead.Waves, ahead.Total = append(ahead.Waves, withHosts(record, v.Number, wave)), ahead.Total+plan.Length(wave)
	}
	return ahead
}

// clock is a time to come, which cannot stop inside a freeze.
type clock struct {
	at time.Time
	// freezes are those still to be passed, in the order in which they begin.
	freezes []rollout.Freeze
	// endless is a freeze with no end that the clock has met, and stopped at.
	endless *rollout.Freeze
	// delayedBy names the freezes that it has waited out.
	delayedBy []string
}

func inOrder(freezes []rollout.Freeze) []rollout.Freeze {
	slices.SortStableFunc(freezes, func(a, b rollout.Freeze) int { return a.From.Compare(b.From) })
	return freezes
}

// under goes on under other freezes, from when none of them is in force.
func (c *clock) under(freezes []rollout.Freeze) {
	c.freezes = inOrder(freezes)
	c.wait(0)
}

// wait lets some time pass, and then any freeze. A hold's time runs on under a freeze.
func (c *clock) wait(d time.Duration) {
	if c.endless != nil {
		return
	}
	for c.at = c.at.Add(max(0, d)); len(c.freezes) > 0 && !c.freezes[0].From.After(c.at); c.freezes = c.freezes[1:] {
		if freeze := &c.freezes[0]; freeze.Until.IsZero() {
			c.endless = freeze
			return
		} else if freeze.Until.After(c.at) {
			c.at, c.delayedBy = freeze.Until, append(c.delayedBy, freeze.Name)
		}
	}
}
