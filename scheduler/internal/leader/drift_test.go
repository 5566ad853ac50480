package leader

import (
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

func TestANewLeaderChecksClustersAtOnce(t *testing.T) {
	l := New(Config{DriftInterval: time.Hour, Jitter: func(most time.Duration) time.Duration { return most }}, model.Snapshot{
		Locations: map[string]rollout.Location{"cluster": {Kubernetes: &rollout.Kubernetes{}}, "proxy": {}},
		Owners:    map[model.RouteKey]string{{Location: "cluster"}: "shop", {Location: "proxy"}: "shop"},
	})
	r := &Round{Leader: l, now: time.Now()}
	if jobs := r.dueDriftChecks(); len(jobs) != 1 || jobs[0].Ticket.Location != "cluster" {
		t.Errorf("got %+v", jobs)
	}
}

func TestAnEditedAppIsCheckedAloneAndAtOnceThoughItsLargeLocationMustWait(t *testing.T) {
	owners := map[model.RouteKey]string{}
	for i := range 1000 {
		owners[model.RouteKey{Location: "cluster", Route: strconv.Itoa(i)}] = strconv.Itoa(i)
	}
	l := New(Config{DriftInterval: time.Hour, Jitter: func(most time.Duration) time.Duration { return most }}, model.Snapshot{
		Locations: map[string]rollout.Location{"cluster": {Kubernetes: &rollout.Kubernetes{}}}, Owners: owners,
	})
	l.Dispatcher.Add(model.Job{Ticket: model.Ticket{App: "cart", Location: "cluster", Kind: model.KindRoute}})
	began := time.Now()
	for _, step := range []struct {
		after  time.Duration
		edited []string
		want   []model.DriftOrder
	}{
		{0, nil, []model.DriftOrder{{Moving: []string{"cart"}}}},
		{time.Millisecond, []string{"shop", ""}, []model.DriftOrder{{Only: []string{"shop"}}}},
		{2 * time.Millisecond, []string{"shop", "cart"}, []model.DriftOrder{{Only: []string{"cart"}, Moving: []string{"cart"}}}},
		{editGap, nil, nil},
		{editGap + time.Millisecond, nil, []model.DriftOrder{{Only: []string{"shop"}}}},
		{time.Second, nil, nil},
		{1000 * gapPerRoute, nil, []model.DriftOrder{{Moving: []string{"cart"}}}},
	} {
		for _, app := range step.edited {
			l.Edited("cluster", app)
		}
		r := &Round{Leader: l, now: began.Add(step.after)}
		var got []model.DriftOrder
		for _, job := range r.dueDriftChecks() {
			got = append(got, job.Drift)
			r.driftResult(model.Result{Ticket: job.Ticket})
		}
		if !reflect.DeepEqual(got, step.want) {
			t.Errorf("after %v: got %+v, want %+v", step.after, got, step.want)
		}
	}
}
