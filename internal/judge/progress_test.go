package judge

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

func TestASlightlyLateMeasurementKeepsThePaceAndOnlyNewsHasNoSlack(t *testing.T) {
	const ms = time.Millisecond
	pass := model.Evidence{Verdict: rollout.VerdictPass}
	check := rollout.Check{TCP: &rollout.TCPCheck{}, Interval: new(rollout.Duration(time.Second))}
	p := NewProgress(model.ProbeOrder{Checks: []model.CheckOrder{{Check: check, Evidence: pass}}})
	for _, c := range []struct {
		found             model.Evidence
		began, due, slack time.Duration
	}{
		{pass, 30 * ms, 1000 * ms, 960 * ms},
		{pass, 1100 * ms, 2000 * ms, 890 * ms},
		{pass, 2600 * ms, 3600 * ms, 990 * ms}, // To catch up would put two failures close together.
		{model.Evidence{Verdict: rollout.VerdictPass, Streak: 1}, 3600 * ms, 4600 * ms, 0},
	} {
		ended := c.began + 10*ms
		p.Record(0, c.found, c.began, ended)
		if due, slack := p.Checks[0].DueIn, p.Slack(ended); due != c.due || slack != c.slack {
			t.Errorf("after one at %v the next is due at %v with %v of slack, want %v with %v", c.began, due, slack, c.due, c.slack)
		}
	}
}
