package leader

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// behindApps is a backlog that has been read to its end.
type behindApps map[string]bool

func (b behindApps) Behind(app string) bool { return b[app] }
func (b behindApps) CaughtUp() bool         { return len(b) == 0 }

func TestOnlyAnAppWithRequestsFromBeforeTheElectionWaits(t *testing.T) {
	r, behind, start := newRig(t), behindApps{"flood": true}, time.Unix(1e9, 0)
	r.Backlog, r.Jitter, r.DriftInterval = behind, func(limit time.Duration) time.Duration { return limit - 1 }, time.Hour
	r.SetProcesses([]rollout.Process{{Pool: "default", Slots: 8}})
	r.expect("flood:Submitted shop:Submitted", firstVersion("flood"), firstVersion("shop"))
	sent := func(want string) model.Ticket {
		t.Helper()
		sends, _ := r.Release(start)
		if len(sends) != 1 || sends[0].Ticket.App != want {
			t.Fatalf("sent %+v, want one job of %s", sends, want)
		}
		return sends[0].Ticket
	}
	ofShop := sent("shop")

	poll := model.Poll{Now: start.Add(catchUpTime), Due: []string{"flood"}, Results: []model.Result{model.LostResult(ofShop)}}
	round, _ := r.Decide(poll, nil)
	if decided := round.budget.decided; !slices.Equal(decided, []decisionKey{{app: "shop"}}) || len(round.Postponed) != 1 || round.Commit.ResultsUsed != 1 {
		t.Errorf("decided for %v, postponed %v, and used %d results", decided, round.Postponed, round.Commit.ResultsUsed)
	}
	round.Committed()
	r.Release(start)
	clear(behind)
	sent("flood")
}

func TestAFloodOfRequestsLeavesRoundsForTakeBacksAndResults(t *testing.T) {
	r, now := newRig(t), time.Unix(1e9, 0)
	r.Backlog, r.Jitter = behindApps{}, func(time.Duration) time.Duration { return 0 }
	r.Clock = func() time.Time { now = now.Add(maxRoundTime); return now } // Each decision fills a round.
	abort, pause := request("abort", "{kind: Command, app: shop, action: abort}"), request("pause", "{kind: Command, app: flood, action: pause}")
	for _, waiting := range [][]Request{{abort, abort, pause}, {abort, pause}, {pause, pause}} {
		collected := 0
		for range 12 {
			r.Requests = waiting
			round, _ := r.Decide(model.Poll{Now: now}, nil)
			if waiting[0].TakesBack() && len(round.Taken) == 0 {
				t.Error("a round passed over the abort")
			}
			if round.Committed(); round.collected {
				collected++
			}
		}
		if collected < 3 {
			t.Errorf("with %s first, %d of 12 rounds took in results", waiting[0].ID, collected)
		}
	}
}

func TestWhatMustBeTriedAloneGetsItsRoundDuringAFlood(t *testing.T) {
	for _, action := range []string{"pause", "abort"} {
		r, poll := newRig(t), model.Poll{Now: time.Unix(1e9, 0), Due: []string{"cart", "shop"}}
		r.Backlog, r.Jitter = behindApps{}, func(time.Duration) time.Duration { return 0 }
		failed, _ := r.Decide(poll, nil)
		failed.Failed(errors.New("Redis went away"))

		var woken []string
		answered := 0
		for range 12 {
			r.Requests = []Request{request(action, "{kind: Command, app: flood, action: "+action+"}")}
			round, _ := r.Decide(poll, nil)
			for _, key := range round.budget.decided[len(round.Taken):] {
				woken = append(woken, key.app)
			}
			answered += len(round.Taken)
			round.Committed()
		}
		if !slices.Contains(woken, "cart") || !slices.Contains(woken, "shop") || answered < 10 {
			t.Errorf("in 12 rounds with a request to %s, %d were answered, and the timers of %v ran", action, answered, woken)
		}
	}
}
