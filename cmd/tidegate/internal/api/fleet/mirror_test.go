package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
)

// apps is so many that audits cannot stand in for stamps.
const apps = 50 * audited

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// record is an app with one version, in one of two locations.
func record(i int, phase rollout.Phase) model.Change {
	app, location := model.NewApp(fmt.Sprint("app", i)), []string{"a", "b"}[i%2]
	app.Versions = []*model.Version{{Number: 1, Name: "v1", Stage: model.StageEnded, Standing: model.Standing{Phase: phase}}}
	app.Specs[1] = &model.Spec{Plan: rollout.Plan{Locations: []string{location}, Waves: []rollout.Wave{{Locations: []string{location}}}}}
	app.Sites[location] = &model.Site{
		Location: location, Want: model.Want{Routes: []model.Route{{Name: app.Name}}},
		Reported: []model.RouteState{{Name: app.Name, At: start, Shares: map[string]traffic.Share{"v1": traffic.All}}},
	}
	return model.Change{App: app, Header: true, Specs: []int{1}, Sites: []string{location}}
}

func TestAMirrorStaysTrueAndWorksOutOnlyWhatChanged(t *testing.T) {
	ctx, server := t.Context(), testenv.Redis(t)
	store, raw := testenv.Must(state.Open(state.Config{URL: server.URL})), redis.NewClient(&redis.Options{Addr: server.Address})
	defer store.Close()
	defer raw.Close()
	// Each commit has a leader of its own, so elections are covered too.
	commit := func(changes ...model.Change) {
		testenv.Check(t, raw.Del(ctx, "tidegate:{0}:live:lease").Err())
		testenv.Check(t, testenv.Must(store.Campaign(ctx, "me")).Commit(ctx, model.Commit{Changes: changes}))
	}
	// byFirstRelease damages a record as a leader that writes no stamps.
	byFirstRelease := func(app string) {
		testenv.Check(t, raw.HSet(ctx, "tidegate:{0}:app:"+app, "header", "{").Err())
		testenv.Check(t, raw.HIncrBy(ctx, "tidegate:{0}:meta", "revision", 1).Err())
	}
	facts := status.Facts{Queue: true, Leader: true, Workers: map[string]int{"default": 1, "far": 1}, DriftInterval: 30 * time.Second}
	facts.Now, facts.Locations = start, map[string]rollout.Location{"a": {Name: "a"}, "b": {Name: "b", Pool: "far"}}
	var (
		mirror Mirror
		last   map[*status.Row]bool
	)
	type counts = map[rollout.AppState]int
	check := func(after string, changed int, want counts) {
		t.Helper()
		rows := testenv.Must(mirror.Rows(ctx, store, func(context.Context) (status.Facts, error) { return facts, nil }))
		made, now := 0, map[*status.Row]bool{}
		for _, row := range rows {
			if now[row] = true; !last[row] {
				made++
			}
		}
		if got := status.Search(rows, "", 0, 0).Counts; !maps.Equal(got, want) || made > changed+audited {
			t.Errorf("after %s: %d rows were made, and there are %v; want %d and %v", after, made, got, changed, want)
		}
		last = now
	}
	const steady, person, back, unknown = rollout.AppSteady, rollout.AppNeedsPerson, rollout.AppTakenBack, rollout.AppUnknown

	var all []model.Change
	for i := range apps {
		all = append(all, record(i, rollout.PhaseCompleted))
	}
	commit(all...)
	check("the start", apps, counts{steady: apps})
	facts.Now = start.Add(time.Second)
	check("a second", 0, counts{steady: apps})
	commit(record(0, rollout.PhaseKilled), model.Change{App: model.NewApp("app2"), Deleted: true})
	check("a kill and a deletion", 1, counts{steady: apps - 2, back: 1})
	commit(all[0], all[2])
	facts.Workers = map[string]int{"default": 1}
	check("the loss of a pool", apps/2+2, counts{steady: apps / 2, person: apps / 2})
	facts.Workers, facts.Unhealthy = map[string]int{"default": 1, "far": 1}, map[string]string{"a": "503"}
	check("a router's failure", apps, counts{steady: apps / 2, person: apps / 2})
	facts.Unhealthy, facts.Surveys = nil, map[string]model.Survey{"b": {At: facts.Now, Fault: &model.Fault{}}}
	check("a failed drift check", apps, counts{steady: apps / 2, unknown: apps / 2})
	facts.Now = start.Add(time.Minute)
	check("a minute with no reading", apps/2, counts{unknown: apps})
	byFirstRelease("app1")
	check("a write with no stamp", apps, counts{unknown: apps - 1, person: 1})
	byFirstRelease("app3")
	commit()
	check("such a write, and an election", apps, counts{unknown: apps - 2, person: 2})
	facts.Leader = false
	check("the loss of the leader", apps, counts{person: apps})

	away := errors.New("away")
	if rows, err := mirror.Rows(ctx, store, func(context.Context) (status.Facts, error) { return facts, away }); !errors.Is(err, away) {
		t.Errorf("a pass that failed gave %d rows and the error %v", len(rows), err)
	}
}
