package dispatch_test

import (
	"fmt"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
)

// spread adds a job of one app in each of some locations.
func (r *rig) spread(app string, locations int, lane model.Lane) (tickets []model.Ticket) {
	for i := range locations {
		r.attempts++
		ticket := model.Ticket{App: app, Location: fmt.Sprintf("at-%04d", i), Kind: model.KindRoute, Attempt: r.attempts}
		r.Add(model.Job{Ticket: ticket, Lane: lane})
		tickets = append(tickets, ticket)
	}
	return tickets
}

func TestAnAppWithAThousandJobsLeavesHalfOfEachLaneToOthers(t *testing.T) {
	for _, lane := range model.Lanes {
		r, half := newRig(t, 8, true), lane.Slots(8)/2
		big := r.spread("big", 1000, lane)
		r.releases(0, big[:half])
		small := r.spread("small", 2, lane)
		r.releases(0, small)
		for _, ticket := range small {
			r.Finish(model.Result{Ticket: ticket})
		}
		r.Withdraw(big[half])
		for i, ticket := range big[half+1:] {
			if i >= half {
				i++
			}
			r.Finish(model.Result{Ticket: big[i]})
			r.releases(0, []model.Ticket{ticket})
		}
	}
}

func TestASmallAppsTicketIsPublishedAheadOfALargeApps(t *testing.T) {
	r := newRig(t, 64, true)
	r.spread("big", 400, model.LaneRollback)
	small := r.add(1, rollback, "zurich")
	if sends, _ := r.Release(r.now); len(sends) != 401 || sends[0].Ticket != small[0] {
		t.Errorf("the first of %d tickets is %v", len(sends), sends[0].Ticket)
	}
}

func TestBusyAppsComeToEqualSharesAndLeaveRoom(t *testing.T) {
	r := newRig(t, 64, true)
	var inFlight []model.Ticket
	release := func() {
		sends, _ := r.Release(r.now)
		for _, send := range sends {
			inFlight = append(inFlight, send.Ticket)
		}
	}
	for _, app := range []string{"a", "b", "c"} {
		r.spread(app, 1000, model.LaneStep)
		release()
	}
	for range 300 {
		r.Finish(model.Result{Ticket: inFlight[0]})
		inFlight = inFlight[1:]
		release()
	}
	held := map[string]int{}
	for _, ticket := range inFlight {
		held[ticket.App]++
	}
	if held["a"] != 16 || held["b"] != 16 || held["c"] != 16 {
		t.Errorf("of 64 slots the apps have %v, want 16 each", held)
	}
}

func TestADeferredJobFollowsItsLocationToAnotherPool(t *testing.T) {
	r := newRig(t, 2, true)
	jobs := r.spread("shop", 2, model.LaneStep)
	r.releases(0, jobs[:1])
	r.capacity.Pool = "edge"
	if sends, _ := r.Release(r.now); len(sends) != 1 || sends[0].Ticket != jobs[1] || sends[0].Queue.Pool != "edge" {
		t.Errorf("sent %v", sends)
	}
}
