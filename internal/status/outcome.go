package status

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
)

// atRest says how a line was left. "Completed" and "Rolled back" stand alone only where they are the whole truth.
func atRest(line *model.App, here rollout.AppStatus) rollout.Summary {
	// One that gave way to another says nothing of its own.
	ended := only(here.Versions, func(v rollout.VersionStatus) bool { return v.Phase.Final() && v.Phase != rollout.PhaseSuperseded })
	summary := rollout.Summary{State: rollout.AppEmpty, Reason: "NoVersions"}
	if i := slices.IndexFunc(ended, func(v rollout.VersionStatus) bool { return v.Number != 0 }); i >= 0 {
		summary = outcome(line, ended[i], here.Versions)
	}
	switch {
	case summary.State == rollout.AppTakenBack:
	case len(ended) > 0 && ended[0].Number == 0: // A Ship that stopped outside has changed nothing here.
		return rollout.Summary{State: summary.State, Version: ended[0].Version, Reason: "ShipStopped", Message: ended[0].Message}
	case quiet(summary) && here.Serving.Warning != "":
		return rollout.Summary{State: summary.State, Reason: "LocationsDiffer", Message: here.Serving.Warning}
	}
	return summary
}

// quiet reports whether all that there is to say is that a version has completed.
func quiet(s rollout.Summary) bool { return s.Phase == rollout.PhaseCompleted }

// outcome says what has become of the newest run that has ended.
func outcome(line *model.App, v rollout.VersionStatus, all []rollout.VersionStatus) rollout.Summary {
	takenBack := func(version, reason, message string) rollout.Summary {
		return rollout.Summary{State: rollout.AppTakenBack, Version: version, Reason: reason, Message: message}
	}
	run := cmp.Or(line.Version(v.Number), &model.Version{})
	switch {
	case v.Phase != rollout.PhaseKilled && len(run.KilledIn) > 0:
		return takenBack("", "PartlyKilled", "It was killed in "+say.List(run.KilledIn)+".")
	case v.RollbackOf != "" && v.Reason == "Aborted":
		return abortedRollback(line, run)
	case v.Phase == rollout.PhaseRolledBack && len(servedIn(v)) > 0:
		return takenBack(v.Version, "StillServing", v.Message)
	case v.Phase != rollout.PhaseCompleted:
		return summaryOf(v, rollout.AppTakenBack)
	case run.Restores != 0:
		undone := only(all, func(other rollout.VersionStatus) bool {
			return other.Version == v.RollbackOf && other.Number < v.Number
		})
		if stays := servedIn(undone...); len(stays) > 0 {
			return takenBack(v.RollbackOf, "PartlyRolledBack", fmt.Sprintf("%s still serves in %s. %s", v.RollbackOf, say.List(stays), storedMessage(line, run)))
		}
		return takenBack(v.RollbackOf, "RolledBack", storedMessage(line, run))
	case len(run.RolledBackIn) > 0:
		return takenBack(v.Version, "PartlyRolledBack", "It was rolled back in "+say.List(run.RolledBackIn)+".")
	}
	return summaryOf(v, rollout.AppSteady)
}

// servedIn lists the locations in which some runs had traffic when last read.
func servedIn(runs ...rollout.VersionStatus) (locations []string) {
	for _, v := range runs {
		for _, l := range v.Locations {
			if l.Traffic > 0 {
				locations = append(locations, l.Name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(locations)))
}

// heldByHand is for weights that keep traffic from the version which completed last. They stay until a person ends them.
func heldByHand(line *model.App, here rollout.AppStatus) (_ rollout.Summary, held bool) {
	for _, site := range line.Sites {
		last := site.LastCompleted()
		held = held || last != nil && site.Has(func(m *model.Member) bool { return m.Held && m.Target > 0 && m.Version != last.Version })
	}
	return needsPerson("HeldByWeights", "Weights were set by hand: "+here.Serving.Message), held
}

// abortedRollback is about the version that stays, which is in the state that it was in before.
func abortedRollback(line *model.App, run *model.Version) rollout.Summary {
	stays, state := line.Version(run.Restores), rollout.AppSteady
	if stays.Restores != 0 || len(stays.RolledBackIn) > 0 {
		state = rollout.AppTakenBack
	}
	message := fmt.Sprintf("The rollback to %s was aborted, so %s stays in %s.", run.Name, stays.Name, say.List(line.Specs[run.Number].Plan.Locations))
	return rollout.Summary{State: state, Version: stays.Name, Reason: "RollbackAborted", Message: message}
}
