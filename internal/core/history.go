package core

import (
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

const (
	keptRuns  = 20
	keptNames = 200
	// keptWeight is about how many bytes the specs of an app's finished runs may take, since all are read with its record.
	keptWeight = 4 << 20
	// leastRuns are kept whatever their size.
	leastRuns = 3
)

// EverCompleted reports whether the run completed, even if it was rolled back since.
func (r Run) EverCompleted() bool {
	return r.Standing.Phase == rollout.PhaseCompleted || r.Standing.Reason == model.ReasonRolledBack
}

// CompletedIn reports whether the run completed in a location, and has not been rolled back there.
func (r Run) CompletedIn(location string) bool {
	if !r.EverCompleted() || !slices.Contains(r.Spec().Plan.Locations, location) {
		return false
	}
	if r.Standing.Reason != model.ReasonRolledBack || len(r.RolledBackIn) > 0 {
		return !slices.Contains(r.RolledBackIn, location)
	}
	// The first release did not note where it rolled back. If its rollbacks are still known, they say.
	known := false
	for other := range r.App.Runs() {
		if left := r.App.Version(other.Restores); other.Number >= r.Number && left != nil && left.Name == r.Name {
			known = true
			if slices.Contains(other.Spec().Plan.Locations, location) {
				return false
			}
		}
	}
	return known
}

// ForgetOldRuns bounds one of a record's lines. A run that is still on a router, or is a location's way back, is never forgotten.
func (a *App) ForgetOldRuns(lines int) {
	finished, weight, excess := 0, 0, 0
	for _, v := range slices.Backward(a.Versions) {
		if v.Unfinished() {
			continue
		}
		if finished, weight = finished+1, weight+a.Specs[v.Number].Weight(); finished > keptRuns || finished > leastRuns && weight > keptWeight/lines {
			excess++
		}
	}
	if excess <= 0 {
		return
	}
	needed := a.waysBack()
	a.Versions = slices.DeleteFunc(a.Versions, func(v *model.Version) bool {
		if v.Unfinished() {
			return false
		}
		excess--
		if excess < 0 || a.Run(v).Everywhere().Exist() || needed[v.Number] {
			return false
		}
		a.Forgotten = model.AppendBounded(a.Forgotten, keptNames, v.Name)
		delete(a.Specs, v.Number)
		return true
	})
}

// waysBack returns the numbers of the runs that a rollback in some location would go back to.
func (a *App) waysBack() map[int]bool {
	needed, found := map[int]bool{}, map[string]bool{}
	for _, v := range slices.Backward(a.Versions) {
		if !a.Run(v).EverCompleted() {
			continue
		}
		for _, location := range a.Specs[v.Number].Plan.Locations {
			site := a.Sites[location]
			if site == nil || found[location] || slices.Contains(v.RolledBackIn, location) {
				continue
			}
			if serving := site.LastCompleted(); serving != nil && serving.Version != v.Name {
				needed[v.Number], found[location] = true, true
			}
		}
	}
	return needed
}
