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
		round, err := r.Decide(poll, nil)
		if got := round.Commit; err != nil || len(got.Changes) != c.decided || got.ResultsUsed != c.used {
			t.Fatalf("%+v: the round decided for %d apps, and used %d results (%v)", c, len(got.Changes), got.ResultsUsed, err)
		}
		if round.Committed(); c.came && !round.NextWake().Equal(poll.Now) {
			t.Errorf("the rest wait until %v", round.NextWake())
		}
	}
}
