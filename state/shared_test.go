package state

import (
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// issuePacked commits a probe job for run 1 that names its one check.
func (r rig) issuePacked(term *Term, app *model.App, attempt int64) model.Ticket {
	ticket := model.Ticket{App: app.Name, Location: "eu-1", Kind: model.KindProbe, Attempt: attempt}
	change := app.Changes(model.AnySite)
	change.Issued = []model.Job{{
		Ticket: ticket, Probe: &model.ProbeOrder{Version: "v1"},
		Packed: &model.Packed{Number: 1, Checks: []model.PackedCheck{{Name: "health"}}, Endpoints: [][]string{{"a:1"}}},
	}}
	testenv.Check(r.t, app.Share(&change))
	testenv.Check(r.t, term.Commit(r.t.Context(), model.Commit{Changes: []model.Change{change}}))
	return ticket
}

func specWithPath(path string) *model.Spec {
	return &model.Spec{Rollout: rollout.Rollout{Checks: []rollout.Check{{Name: "health", HTTP: &rollout.HTTPCheck{Path: path}}}}}
}

func TestAClaimMakesAPackedJobWholeAndItsSharedPartGoesWithItsSpec(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		term, app := r.withShop()
		app.Track()
		claimed := func(ticket model.Ticket) string {
			order := testenv.Must(r.Claim(t.Context(), ticket, model.LaneProbe)).Job.Probe.Checks[0]
			return order.Endpoints[0] + order.Check.HTTP.Path
		}
		stored := func() int64 { return r.redis.HLen(t.Context(), keyShared("shop")).Val() }
		commit := func() {
			testenv.Check(t, term.Commit(t.Context(), model.Commit{Changes: []model.Change{app.Changes(model.AnySite)}}))
		}

		app.Specs[1] = specWithPath("/never")
		stale := r.issuePacked(term, app, 1)
		app.Specs[1] = specWithPath("/${app}/${version}/${region}")
		same(t, "the check", claimed(r.issuePacked(term, app, 2)), "a:1/shop/v1/eu")
		fails(t, errOf(r.Claim(t.Context(), stale, model.LaneProbe)), "digest")
		app.Specs[1] = specWithPath("/${location}")
		same(t, "the check of another run with that number", claimed(r.issuePacked(term, app, 3)), "a:1/eu-1")

		delete(app.Specs, 1)
		commit()
		same(t, "shared parts after the spec has gone", stored(), 0)
		app.Specs[1] = specWithPath("/")
		r.issuePacked(term, app, 4)
		same(t, "shared parts", stored(), 1)
		app.ForgetAll()
		commit()
		same(t, "shared parts after the app has gone", stored(), 0)
	})
}

func TestLargeRecordsAreReadApart(t *testing.T) {
	onBoth(t, func(t *testing.T, r rig) {
		for _, app := range []string{"b", "c"} {
			fill := []any{"HSET", keyApp(app)}
			for i := range 1500 {
				fill = append(fill, i, "{}")
			}
			r.do(fill...)
		}
		r.do("SET", keyApp("d"), "damaged")
		same(t, "batches", testenv.Must(r.Batches(t.Context(), []string{"a", "b", "c", "d"})), [][]string{{"a", "b"}, {"c", "d"}})
	})
}
