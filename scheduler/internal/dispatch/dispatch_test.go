package dispatch_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/scheduler/internal/dispatch"
)

// rig is a dispatcher whose locations all have one capacity.
type rig struct {
	*dispatch.Dispatcher
	t        *testing.T
	capacity dispatch.Capacity
	now      time.Time
	attempts int64
}

func newRig(t *testing.T, slots int, shared bool) *rig {
	r := &rig{t: t, capacity: dispatch.Capacity{Pool: "default", Slots: slots, Shared: shared}, now: time.Unix(1e9, 0)}
	r.Dispatcher = dispatch.New(func(string) dispatch.Capacity { return r.capacity })
	return r
}

var (
	step     = model.Job{Lane: model.LaneStep}
	retry    = model.Job{Lane: model.LaneStep, Limited: true}
	rollback = model.Job{Lane: model.LaneRollback, Limited: true}
	probe    = model.Job{Lane: model.LaneProbe}
)

// add adds jobs in one location, each of an app of its own.
func (r *rig) add(count int, job model.Job, location string) (tickets []model.Ticket) {
	for range count {
		r.attempts++
		job.Ticket = model.Ticket{App: fmt.Sprint("app-", r.attempts), Location: location, Kind: model.KindRoute, Attempt: r.attempts}
		r.Add(job)
		tickets = append(tickets, job.Ticket)
	}
	return tickets
}

func (r *rig) expect(sends []dispatch.Send, want []model.Ticket) {
	r.t.Helper()
	var got []model.Ticket
	for _, send := range sends {
		got = append(got, send.Ticket)
	}
	slices.SortFunc(got, func(a, b model.Ticket) int { return int(a.Attempt - b.Attempt) })
	if !slices.Equal(got, want) {
		r.t.Fatalf("sent %d tickets, want %d:\n got %v\nwant %v", len(got), len(want), got, want)
	}
}

// releases lets time pass, expects exactly some tickets, and reports whether others wait for a token.
func (r *rig) releases(after time.Duration, want ...[]model.Ticket) bool {
	r.t.Helper()
	r.now = r.now.Add(after)
	sends, throttled := r.Release(r.now)
	r.expect(sends, slices.Concat(want...))
	return throttled
}

func TestOneLocationLeavesHalfOfASharedPoolToOthers(t *testing.T) {
	r := newRig(t, 8, true)
	eu, us := r.add(10, step, "eu"), r.add(2, step, "us")
	if r.releases(0, eu[:4], us) {
		t.Error("jobs that wait for room were taken to wait for a token")
	}
	r.releases(time.Hour)
	r.Finish(model.Result{Ticket: eu[0]})
	r.Finish(model.Result{Ticket: eu[0]}) // A repeat frees nothing more.
	r.releases(0, eu[4:5])
	r.capacity.Slots = 12
	r.releases(0, eu[5:7])
}

func TestOnlyLocationOfAPoolTakesAllSlotsAndQueuesAhead(t *testing.T) {
	r := newRig(t, 8, false)
	r.releases(0, r.add(40, step, "eu")[:32])
}

func TestFailingLocationGetsFewSlotsUntilItRecovers(t *testing.T) {
	r := newRig(t, 8, true)
	eu := r.add(12, step, "eu")
	r.releases(0, eu[:4])
	for _, ticket := range eu[:4] {
		r.Finish(model.Result{Ticket: ticket, Fault: &model.Fault{Class: model.Retry}})
	}
	r.releases(0, eu[4:5])
	r.Finish(model.Result{Ticket: eu[4]})
	r.releases(0, eu[5:9])
}

func TestWithdrawnJobIsNotSentAndFreesOnlyASlotThatItHad(t *testing.T) {
	r := newRig(t, 1, true)
	eu := r.add(4, step, "eu")
	r.releases(0, eu[:1])
	r.Withdraw(eu[1])
	r.releases(0)
	r.Withdraw(eu[0])
	r.releases(0, eu[2:3])
}

func TestRetriesBurstTo100AndThenGoAt10ASecond(t *testing.T) {
	r := newRig(t, 1000, false)
	eu := r.add(230, retry, "eu")
	if !r.releases(0, eu[:100]) {
		t.Error("the retries that are left were not said to wait for a token")
	}
	// Each location has its own bucket, and first attempts need none.
	r.releases(0, r.add(100, retry, "us"), r.add(3, step, "eu"))
	r.releases(dispatch.TokenInterval, eu[100:101])
	r.releases(time.Second, eu[101:111])
	r.releases(time.Hour, eu[111:211])
	if r.releases(time.Hour, eu[211:]) {
		t.Error("nothing is left, yet it is said to be throttled")
	}
}

func TestRetryThatWaitsForRoomSpendsNoToken(t *testing.T) {
	r := newRig(t, 2, true)
	eu := r.add(101, retry, "eu")
	r.releases(0, eu[:1])
	for range 200 {
		r.releases(0)
	}
	r.capacity.Slots = 1000
	r.releases(0, eu[1:100])
}

func TestRollbacksAndProbesPassTheCapAndTheBucket(t *testing.T) {
	r := newRig(t, 200, true)
	r.releases(0, r.add(150, retry, "eu")[:100])
	rollbacks := r.add(300, rollback, "eu")
	sends, _ := r.Release(r.now)
	r.expect(sends, rollbacks)
	if want := (model.Queue{Pool: "default", Lane: model.LaneRollback}); sends[0].Queue != want {
		t.Errorf("a rollback went to %v", sends[0].Queue)
	}
	r.releases(0, r.add(300, probe, "eu"))

	// They held no slot, so their end frees none.
	r.Finish(model.Result{Ticket: rollbacks[0]})
	r.releases(time.Second)
}

func TestJobsWaitForTheirPoolsFirstWorker(t *testing.T) {
	r := newRig(t, 0, true)
	steps, rollbacks := r.add(1, step, "eu"), r.add(1, rollback, "eu")
	r.releases(0)
	r.expect(r.Lost(r.now.Add(time.Hour), nil, nil), nil)
	if apps := r.Apps("default"); !slices.Contains(apps, steps[0].App) || len(r.Apps("other")) > 0 {
		t.Errorf("the apps that wait for the pool are %v, and for another %v", apps, r.Apps("other"))
	}
	r.capacity.Slots = 1
	r.releases(time.Hour, steps, rollbacks)
}

func TestLostTicketsAreSentAgain(t *testing.T) {
	r := newRig(t, 8, false)
	eu := r.add(3, step, "eu")
	r.releases(0, eu)
	r.Finish(model.Result{Ticket: eu[2]})
	claimed, queued := map[model.Ticket]bool{eu[0]: true}, map[model.Queue]int{{Pool: "default", Lane: model.LaneStep}: 1}
	for _, look := range []struct {
		name    string
		after   time.Duration
		backlog map[model.Queue]int
		silent  bool
		want    []model.Ticket
	}{
		{"still on its way", 999 * time.Millisecond, nil, false, nil},
		{"neither claimed nor queued", time.Millisecond, nil, true, eu[1:2]},
		{"just sent again", 0, nil, false, nil},
		{"perhaps still in a busy queue", model.JobTTL - time.Second, queued, true, nil},
		{"older than any queue keeps it", time.Second, queued, true, eu[1:2]},
	} {
		t.Log(look.name)
		if r.now = r.now.Add(look.after); r.AnyOverdue(r.now) != look.silent {
			t.Errorf("Silent is not %v", look.silent)
		}
		r.expect(r.Lost(r.now, claimed, look.backlog), look.want)
	}
}
