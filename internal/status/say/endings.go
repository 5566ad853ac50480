package say

import (
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/capacity"
	"github.com/tidegate/tidegate/internal/core/routes"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

// An ending is kept, so it tells what happened. What serves now is for the routers to say.

// Completed is the ending of a run that has come to the end of its plan.
func Completed(run core.Run) model.Standing {
	switch {
	case !run.Everywhere().Exist():
		return standing(rollout.PhaseSuperseded, "NoLocationLeft", "It had no location left to go to.")
	case run.Restores != 0:
		return standing(rollout.PhaseCompleted, "RolledOut", "%s was brought back in %s.%s", run.Name, Where(run.Everywhere()), abortedIn(run))
	}
	return standing(rollout.PhaseCompleted, "RolledOut", "%s was rolled out to %s.%s", run.Name, Where(run.Everywhere()), abortedIn(run))
}

func abortedIn(run core.Run) string {
	return If(len(run.RolledBackIn) > 0, " It was aborted in "+List(run.RolledBackIn)+".")
}

// Replaced is the ending of a run that a newer one turns back.
func Replaced(older, by core.Run) model.Standing {
	if by.Name == older.Name {
		return standing(rollout.PhaseSuperseded, "Replaced", "Started over with a changed document.")
	}
	return standing(rollout.PhaseSuperseded, "Replaced", "Replaced by %s before it finished.", by.Name)
}

// NeverReady is the ending of a run whose version was not ready in time.
func NeverReady(run core.Run) model.Standing {
	return standing(rollout.PhaseRolledBack, "NeverReady", "%s was not ready within its deadline of %v: %s", run.Name, run.Deadline(), awaited(run))
}

// Inconclusive is the ending of a run whose stage did not pass in time.
func Inconclusive(run core.Run) model.Standing {
	return standing(rollout.PhaseRolledBack, "Inconclusive", "No verdict within the deadline of %v: %s", run.Deadline(), awaited(run))
}

// TakenBack is a run's Ending once the routers have confirmed it, with what could not be taken back.
func TakenBack(run core.Run) model.Standing {
	ending := *run.Ending
	if stays := run.Everywhere().Where(routes.ServesAlone); stays.Exist() {
		ending.Message += fmt.Sprintf(" %s keeps its traffic in %s, where no other version served before it.", run.Name, Where(stays))
	}
	if stays := run.Everywhere().Where(capacity.KeptUnconfirmed); stays.Exist() {
		ending.Message += fmt.Sprintf(" Its workload goes on running in %s, where the router may have been given it, until another version serves there or the app is killed.", Where(stays))
	}
	ending.Message += If(ending.Phase == rollout.PhaseRolledBack, whatNext(run))
	return ending
}

// RolledBack is the new standing of a run that had completed, once a rollback has left it in some locations. It stays Completed if it serves in others.
func RolledBack(run, rollback core.Run, locations []string) model.Standing {
	message := fmt.Sprintf("Rolled back to %s in %s by %s.", rollback.Name, List(locations), rollback.Actor)
	if stays := run.Everywhere().Where(core.CompletedLast); stays.Exist() {
		return standing(run.Standing.Phase, run.Standing.Reason, "%s It was not rolled back in %s.", message, Where(stays))
	}
	return standing(rollout.PhaseRolledBack, model.ReasonRolledBack, "%s%s", message, whatNext(run))
}

// whatNext is the advice for a run that was rolled back. Only the newest version can be retried.
func whatNext(run core.Run) string {
	return If(run.Restores == 0 && run.App.NewestSubmitted().Name == run.Name, retryAdvice(run.App.Name, run.Version))
}

const retryLead = " Roll out a fix, or run `tidegate retry "

// retryAdvice names the version, since it may be read when a bare retry would start another.
func retryAdvice(app string, v *model.Version) string {
	return retryLead + app + EnvFlag(v.Environment) + " --version " + v.Name + "`."
}

// AdvisedNow returns a run's stored message with the advice to retry as it holds today: none once another run has been submitted.
func AdvisedNow(app *model.App, v *model.Version) string {
	message := v.Standing.Message
	i := strings.LastIndex(message, retryLead)
	if i < 0 || v.Standing.Phase != rollout.PhaseRolledBack || !strings.HasSuffix(message, "`.") {
		return message
	}
	later := app.Newest(func(other *model.Version) bool {
		return other.Number > v.Number && other.Restores == 0 && other.Environment == v.Environment
	})
	return message[:i] + If(later == nil, retryAdvice(app.Name, v))
}

// LeftBehind says where other versions go on serving because a run does not replace them, if anywhere.
func LeftBehind(run core.Run) string {
	if plan.Follows(run.Spec().Rollout.Workload) { // It goes wherever it is needed.
		return ""
	}
	var places []string
	for _, site := range run.App.SortedSites() {
		successor := site.Member(run.Number)
		for _, route := range site.Want.Routes {
			members := routes.On(site, route.Name)
			if len(members) == 0 || members[0].Number >= run.Number || successor != nil && successor.Endpoints(route.Name) != nil {
				continue
			}
			serving := members[0]
			for _, m := range members {
				if m.Completed || m.Restoring && m.Served {
					serving = m
				}
			}
			if serving.Version != run.Name {
				places = append(places, fmt.Sprintf("route %s in %s (%s)", route.Name, site.Location, serving.Version))
			}
		}
	}
	return If(len(places) > 0, fmt.Sprintf(" What %s does not name stays as it is: %s.", run.Name, List(places)))
}
