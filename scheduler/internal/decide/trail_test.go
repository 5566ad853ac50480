package decide_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// acts runs commands as a scenario has them, each with its document after a "|".
func (s *scene) acts(commands ...string) {
	for _, each := range commands {
		command, body, _ := strings.Cut(each, "|")
		s.do(strings.Fields(command), strings.ReplaceAll(body, "|", "\n")+"\n")
	}
}

func pastOf(app *model.App, number int) rollout.VersionStatus {
	return status.Narrowed(app, status.Facts{}, "", &number).Versions[0]
}

func (s *scene) hasShares(number int, want string) {
	s.t.Helper()
	var shares []string
	for _, share := range pastOf(s.Store.App("shop"), number).Shares {
		shares = append(shares, fmt.Sprint(float64(share.Traffic)))
	}
	if got := strings.Join(shares, " "); got != want {
		s.t.Errorf("run %d has had %q, want %q", number, got, want)
	}
}

func TestATrailHasEachShareThatTheRouterGave(t *testing.T) {
	s := newScene(t)
	s.acts("locations eu", "rollout v1", "clients eu stale",
		`rollout v2|routes: [{endpoints: ["v2.eu:80"], url: "http://shop.test", versionHeader: X-Version}]|strategy: {steps: [{traffic: 10}]}`, "run 1m")
	s.hasShares(2, "0 10") // Its proof cannot pass, so it has reached no step.
	s.acts("weights v1:7 v2:3", "run 1m", "abort", "router eu down", "rollout v3|strategy: {steps: [{traffic: 25, hold: 1m}]}", "run 5s")
	s.hasShares(3, "0") // It was asked for, and not given.
	s.acts("router eu up", "run 10m", "rollback", "run 1m")
	s.hasShares(1, "0 100 90 70 100 75 0")
	s.hasShares(2, "0 10 30 0")
	s.hasShares(3, "0 25 100 0")
	s.hasShares(4, "0 100")
}

func TestAFailedVersionKeepsItsRatesAndFindingsAfterItsFix(t *testing.T) {
	s := newScene(t)
	const checked = "|checks: [{name: health, tcp: {}}, {name: errors, compare: {router: {}}}]|strategy: {steps: [{traffic: 20, hold: 1h}], waves: [[eu, us]], keep: 0s}"
	s.acts("locations eu us", "rollout v1", "load 100 v1:2 v2:2", "rollout v2"+checked, "run 3m", "load 100 v1:2 v2:30", "run 2m", "rollout v3"+checked, "run 10s")
	app := s.Store.App("shop")
	v := pastOf(app, 2)
	if app.Sites["eu"].Member(2) != nil || v.Phase != rollout.PhaseRolledBack {
		t.Fatalf("v2 has not left: %s", v.Message)
	}
	failed := v.Locations[slices.IndexFunc(v.Locations, func(l rollout.VersionLocation) bool { return l.Name == v.Failure.Location })].Checks
	if len(failed) != 2 || failed[0].Name != "errors" || failed[0].Verdict != rollout.VerdictFail || failed[0].Summary == "" || failed[1].Verdict != rollout.VerdictPass {
		t.Errorf("its checks are %+v", failed)
	}
	windows := v.Rates[0].Windows
	near := func(got *rollout.Percent, want float64) bool { return math.Abs(float64(*got)-want) < 0.5 }
	if middle := windows[len(windows)/2]; len(windows) < 10 || !near(middle.New, 2) || !near(middle.Old, 2) || !near(middle.Allowed, 3.1) {
		t.Errorf("of %d windows, the middle one has %v against %v, and allows %v", len(windows), *middle.New, *middle.Old, *middle.Allowed)
	}
	if last := windows[len(windows)-1]; *last.New <= *last.Allowed {
		t.Errorf("the last window has %v, and allows %v", *last.New, *last.Allowed)
	}
}

func TestTrailsStaySmallAndGoWithTheirRuns(t *testing.T) {
	s := newScene(t)
	s.acts("locations a b c", "rollout v1", "load 20 v1:1 v2:1",
		"rollout v2|"+checksOf(7, "compare: {router: {}}, interval: 1m")+"|strategy: {steps: [{traffic: 1, hold: 9h}], waves: [[a, b, c]]}", "run 3m", "abort", "run 1m")
	app := s.Store.App("shop")
	if trail := app.Trails[2]; len(trail.Rates) != model.MaxRates || len(trail.Findings) != model.MaxFindings || !pastOf(app, 2).ChecksCut {
		t.Errorf("it has %d rates and %d findings", len(trail.Rates), len(trail.Findings))
	}
	s.acts("repeat 22 rollout w$ in=a|strategy: {steps: [{traffic: 100}], bake: 0s, keep: 0s}")
	if app = s.Store.App("shop"); app.Specs[2] != nil || len(app.Trails) != len(app.Specs) {
		t.Errorf("%d runs have %d trails", len(app.Specs), len(app.Trails))
	}
}

func TestATrailThatAnOldLeaderHasMissedIsNotShown(t *testing.T) {
	s := newScene(t)
	s.acts("locations eu", "rollout v1")
	app := s.Store.App("shop")
	app.Versions[0].Trailed = false // It drops the fields that it does not know.
	if shares := pastOf(app, 1).Shares; shares != nil {
		t.Errorf("v1 is said to have had %v", shares)
	}
}
