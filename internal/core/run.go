package core

import (
	"time"

	"github.com/tidegate/tidegate/internal/core/steps"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

// Run is one of an app's runs.
type Run struct {
	*model.Version
	App *App
}

// Spec returns the run's document and plan.
func (r Run) Spec() *model.Spec { return r.App.Specs[r.Number] }

// Packs reports whether the run's jobs in a site leave its checks and workload to be read from where they are stored once.
func (r Run) Packs(site *model.Site) bool {
	return len(r.Spec().Plan.Locations) >= model.PackFrom && !r.App.Facts.Outdated[plan.Pool(r.App.Location(site))]
}

// PlannedStep returns the step that the run stands at.
func (r Run) PlannedStep() rollout.PlannedStep { return r.Spec().Plan.Waves[r.Wave].Steps[r.Step] }

// Position returns where the run stands.
func (r Run) Position() steps.Position {
	return steps.Position{Stage: r.Stage, Wave: r.Wave, Step: r.Step, Approved: r.Approved}
}

// Course returns the run's plan as it will be followed.
func (r Run) Course() steps.Course {
	return steps.Course{
		Waves:   r.Spec().Plan.Waves,
		Present: func(wave int) bool { return r.InWave(wave).Exist() },
		// Steps mean nothing in new locations, unless a global router brings traffic there step by step.
		Gradual: func(wave int) bool { return r.InWave(wave).Any(HasRival) || len(r.App.Globals()) > 0 },
	}
}

// NeedsSteps reports whether any of the run's locations has another version to compare it with.
func (r Run) NeedsSteps() bool { return r.Everywhere().Any(HasRival) }

// WithoutSteps returns its spec with one wave, which takes all the traffic at once.
func (r Run) WithoutSteps() *model.Spec {
	return &model.Spec{Rollout: r.Spec().Rollout, Plan: steps.AllAtOnce(r.Spec().Plan.Locations)}
}

// HoldLength is how long the present hold or bake lasts in all.
func (r Run) HoldLength() time.Duration { return steps.Length(r.Spec().Plan.Waves, r.Position()) }

// AwaitsVerdict reports whether the time of a hold or bake is up, so that it waits for evidence newer than Until.
func (r Run) AwaitsVerdict() bool {
	return (r.Stage == model.StageHold || r.Stage == model.StageBake) && !r.Until.After(r.App.Now)
}

// TimeLeft is how much longer the present step may be held up. It is not positive once the deadline has passed.
func (r Run) TimeLeft() time.Duration { return r.Deadline() - r.Waited.Read(r.App.Facts.Uptime) }

// Deadline is how long one step may be held up.
func (r Run) Deadline() time.Duration { return time.Duration(*r.Spec().Rollout.Strategy.Deadline) }

// Overdue reports whether the present step has been held up for too long.
func (r Run) Overdue() bool { return r.TimeLeft() <= 0 }

// TakesBack reports whether the run is unfinished, and taking traffic back: an abort in all locations or in some, or a rollback.
func (r Run) TakesBack() bool {
	return r.Stage == model.StageBack || r.Restores != 0 && r.Advancing() || r.Leaving().Exist()
}

// Everywhere returns all its members. While the run goes on, that leaves out the locations where it was aborted.
func (r Run) Everywhere() Members { return r.members(r.Spec().Plan.Waves, takesPart) }

// InWave returns its members in one wave.
func (r Run) InWave(wave int) Members {
	return r.members(r.Spec().Plan.Waves[wave:wave+1], takesPart)
}

// CurrentWave returns its members in the wave that it stands at.
func (r Run) CurrentWave() Members { return r.InWave(r.Wave) }

// Reached returns the members that may have traffic. Weights can give some to waves that the plan has not begun.
func (r Run) Reached() Members {
	waves := r.Spec().Plan.Waves
	if r.Stage != model.StageWeights && r.Advancing() {
		waves = waves[:r.Wave+1]
	}
	return r.members(waves, takesPart)
}

// Leaving returns the members whose traffic is being taken back, by an abort of the whole run or in some locations.
func (r Run) Leaving() Members {
	switch {
	case r.Stage == model.StageBack:
		return r.Everywhere()
	case r.Advancing() && len(r.RolledBackIn) > 0:
		return r.members(r.Spec().Plan.Waves, func(_ *model.Version, m *model.Member) bool { return m.State() == model.StateLeaving })
	}
	return func(func(*model.Site, *model.Member) bool) {}
}

// Awaited returns the members that the run is waiting on: those that are leaving, or else all that it has reached.
func (r Run) Awaited() Members {
	if r.Leaving().Exist() {
		return r.Leaving()
	}
	return r.Reached()
}

func takesPart(v *model.Version, m *model.Member) bool { return !m.Leaving || !v.Advancing() }

func (r Run) members(waves []rollout.Wave, counts func(*model.Version, *model.Member) bool) Members {
	return func(yield func(*model.Site, *model.Member) bool) {
		for _, wave := range waves {
			for _, location := range wave.Locations {
				site := r.App.Sites[location]
				if site == nil {
					continue
				}
				if m := site.Member(r.Number); m != nil && counts(r.Version, m) && !yield(site, m) {
					return
				}
			}
		}
	}
}
