package requests

import (
	"slices"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

// oversized says why a Rollout is too large to take into a line, if it is.
func oversized(line *core.App, document rollout.Rollout) []rollout.Problem {
	others := 0
	for _, size := range liveSizes(line) {
		others += size
	}
	problems := validate.SizeOf(document, line.Facts.Locations, len(line.Facts.Outdated) > 0).Problems(others)
	if problems != nil && isStored(line, document) {
		return nil
	}
	return problems
}

// isStored reports whether a line has a Rollout already. No limit refuses such a one, since sending it again may be the way back to it.
func isStored(line *core.App, document rollout.Rollout) bool {
	return line.AnyRun(func(run core.Run) bool {
		return run.Name == document.Version && model.SameJSON(run.Spec().Rollout, document)
	})
}

// liveSizes has the size of each run that is still in some location.
func liveSizes(line *core.App) (sizes []int) {
	for run := range line.Runs() {
		document := run.Spec().Rollout
		if document.Placement, document.Locations = nil, run.Everywhere().Locations(); len(document.Locations) > 0 {
			sizes = append(sizes, validate.SizeOf(document, line.Facts.Locations, false).Beside())
		}
	}
	return sizes
}

// refuseSpread refuses Rollouts that would make an app too large over all its environments, or returns nil.
// An app that is too large already, as after its locations were regrouped, may go on at the size that it has.
func refuseSpread(r *machine.Record, entries ...entry) *answer {
	if len(entries) == 1 && !slices.ContainsFunc(r.Environments(), func(other string) bool { return other != entries[0].environment }) {
		return nil
	}
	largest, before := map[string]int{}, 0
	for _, environment := range r.Environments() {
		largest[environment] = slices.Max(append(liveSizes(r.View(environment)), 0))
		before += largest[environment]
	}
	after := before
	for _, e := range entries {
		if !isStored(r.View(e.environment), stored(e.document)) {
			after += validate.SizeOf(e.document, r.Facts.Locations, false).Beside() - largest[e.environment]
		}
	}
	// Versions differ a little in size by their names alone.
	if validate.Spread(before) != nil && after <= before+before/8 {
		return nil
	}
	if problems := validate.Spread(after); problems != nil {
		return rejectDocument("TooLarge", problems...)
	}
	return nil
}
