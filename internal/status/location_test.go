package status

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

func TestARoutersHealthIsUnknownOnceNothingRefreshesIt(t *testing.T) {
	for _, c := range []struct {
		name              string
		surveyed, watched int
		routed, leader    bool
		want              string
	}{
		{"fresh", 30, 200, true, true, "RouterHealthy True Echoed; RouterReachable False RouterUnreachable; "},
		{"no routes", 30, 200, false, true, "RouterHealthy True Echoed; "},
		{"overdue", 40, 220, true, true, "RouterHealthy Unknown Stale; RouterReachable Unknown Stale; "},
		{"no leader", 1, 1, true, false, "RouterHealthy Unknown NoLeader; RouterReachable Unknown NoLeader; "},
	} {
		facts := attended()
		facts.Leader, facts.Surveys["a"] = c.leader, model.Survey{At: before(c.surveyed), Fault: &model.Fault{Reason: model.ReasonRouterUnreachable}}
		stored := rollout.LocationStatus{
			Location:   rollout.Location{Name: "a", Watch: &rollout.Watch{}},
			Conditions: []rollout.Condition{{Type: "RouterHealthy", Status: "True", Reason: "Echoed", ReadAt: before(c.watched)}},
		}
		var got strings.Builder
		for _, condition := range Location(stored, c.routed, facts).Conditions {
			fmt.Fprintf(&got, "%s %s %s; ", condition.Type, condition.Status, condition.Reason)
		}
		if got.String() != c.want {
			t.Errorf("%s: got %q, want %q", c.name, &got, c.want)
		}
	}
}

func TestADeadJobIsBrokenOnlyWhileSomethingWaitsForIt(t *testing.T) {
	const id = "shop.a.1"
	for _, c := range []struct {
		name       string
		workID     string
		unfinished bool
		drift      string
		want       rollout.FindingStatus
	}{
		{"it blocks a rollout", id, true, "", rollout.FindingBroken},
		{"it is a repair", id, false, "v1 has 0%", rollout.FindingBroken},
		{"a later rollout has another job", "", true, "", rollout.FindingWarning},
		{"it only clears up", id, false, "", rollout.FindingWarning},
	} {
		app, site := twoVersions()
		site.Work, site.Drift = &model.Work{DeadID: c.workID}, model.Flag{On: c.drift != ""}
		for i, m := range site.Members {
			if m.SettledAt = now; !c.unfinished {
				app.Versions[i].Stage = model.StageEnded
			}
		}
		in := Installation{DeadJobs: []rollout.DeadJob{{State: JobState(app, rollout.DeadJob{ID: id, App: "shop", Location: "a"})}}}
		if got := in.jobs(); got.Status != c.want {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}
