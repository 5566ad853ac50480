package evidence

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/coretest"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

func TestWhenTheJobAfterAReportIsIssued(t *testing.T) {
	const dueIn = 900 * time.Millisecond
	adopting := func(stage model.Stage) func(core.Run, *model.Site) {
		return func(run core.Run, site *model.Site) {
			run.Immediate, run.Stage, run.Until, site.Members = true, stage, time.Time{}, site.Members[1:]
		}
	}
	for name, c := range map[string]struct {
		change func(core.Run, *model.Site)
		streak int
		// want is 0 for at once.
		want time.Duration
	}{
		"in a hold":             {func(core.Run, *model.Site) {}, 0, 0},
		"after a failure":       {func(core.Run, *model.Site) {}, 1, dueIn},
		"as the hold ends":      {func(run core.Run, _ *model.Site) { run.Until = run.App.Now.Add(dueIn / 2) }, 0, dueIn},
		"in a shift":            {func(run core.Run, _ *model.Site) { run.Stage, run.Until = model.StageShift, time.Time{} }, 0, dueIn},
		"being adopted":         {adopting(model.StageShift), 0, adoptingInterval},
		"failing while adopted": {adopting(model.StagePrepare), 1, dueIn},
	} {
		run, site := coretest.Canary(0)
		m, now := site.Members[1], run.App.Now
		c.change(run, site)
		Track(run, site, m)
		TakeReport(run, site, m, model.CheckReport{Name: reachable.Name, Evidence: model.Evidence{Verdict: rollout.VerdictPass, Streak: c.streak}, DueIn: dueIn}, now)
		switch job, due := NextJob(run, site, m); {
		case c.want == 0 && (job == nil || job.Probe.Checks[0].DueIn != dueIn):
			t.Errorf("%s: the job is %+v, want one that waits for %v", name, job, dueIn)
		case c.want > 0 && (job != nil || due.Sub(now) != c.want):
			t.Errorf("%s: the job is %+v, and the next is due in %v, want none for %v", name, job, due.Sub(now), c.want)
		}
	}
}
