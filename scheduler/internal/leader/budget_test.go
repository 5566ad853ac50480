package leader

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
)

type noBacklog struct{}

func (noBacklog) Behind(string) bool { return false }
func (noBacklog) CaughtUp() bool     { return true }

func TestARoundOfResultsGivesWayToATakeBackAndLosesNone(t *testing.T) {
	r := newRig(t)
	r.Backlog, r.Jitter = noBacklog{}, func(time.Duration) time.Duration { return 0 }
	poll := model.Poll{Now: time.Unix(1e9, 0)}
	for i := range 3 * leastInputs {
		app := fmt.Sprint("app", i)
		r.expect(app+":Submitted", firstVersion(app))
		poll.Results = append(poll.Results, model.LostResult(model.Ticket{App: app, Location: "eu", Kind: model.KindRoute, Attempt: 1}))
	}
	for _, c := range []struct {
		came          bool
		decided, used int
	}{{true, leastInputs, 0}, {false, 2 * leastInputs, 3 * leastInputs}} {
		r.TakeBackCame = func() bool { return c.came }
		if r.NeedsResults() != c.came {
			t.Errorf("%+v: only the first round has a use for results", c)
		}
		round, err := r.Decide(poll, nil)
		poll.Results, poll.More = nil, true
		if got := round.Commit; err != nil || len(got.Changes) != c.decided || got.ResultsUsed != c.used || len(round.Used) != c.used {
			t.Fatalf("%+v: the round decided for %d apps, and used %d results (%v)", c, len(got.Changes), got.ResultsUsed, err)
		}
		if round.Committed(); c.came && !round.NextWake().Equal(poll.Now) {
			t.Errorf("the rest wait until %v", round.NextWake())
		}
		if round.Gap != busyGap {
			t.Errorf("%+v: the next results get %v to gather", c, round.Gap)
		}
	}
}

func TestTakeBacksGetRoundsOfTheirOwnButNotTwoInARow(t *testing.T) {
	r := newRig(t)
	r.Backlog, r.Jitter = noBacklog{}, func(time.Duration) time.Duration { return 0 }
	r.TakeBackCame = func() bool { return true }
	r.expect("shop:Submitted", firstVersion("shop"))
	for i, itsTurn := range []bool{true, false, true} {
		if r.Overtaken() != itsTurn {
			t.Errorf("round %d: a take-back that comes during the poll overtakes it: %v", i, !itsTurn)
		}
		id := fmt.Sprint("abort", i)
		r.Requests = []Request{request(id, "{kind: Command, app: cart, action: abort}")}
		needs := r.NeedsResults()
		if round := r.expect(id + ":UnknownApp"); needs == itsTurn || round.collected != needs {
			t.Errorf("round %d: it asked for results: %v, and took them in: %v", i, needs, round.collected)
		}
	}
}
