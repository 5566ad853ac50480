package judge

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// MinInterval keeps an interval of 0s from flooding the version.
	MinInterval = 50 * time.Millisecond
	// maxSlip is the most by which a measurement may follow the one before sooner than its interval.
	maxSlip = 100 * time.Millisecond
	// never is the interval of a check that has its final verdict.
	never = plan.MaxDuration
)

// Progress says when each check of a probe job is due, and when the job should report.
// All its times count from the start of the job.
type Progress struct {
	// Checks have their defaults, and their Evidence and DueIn are kept up to date.
	Checks   []model.CheckOrder
	measured []bool
	// news means that a verdict has changed, or a measurement was bad.
	news bool
}

// NewProgress returns that of a job which has measured nothing.
func NewProgress(order model.ProbeOrder) *Progress {
	p := &Progress{Checks: slices.Clone(order.Checks), measured: make([]bool, len(order.Checks))}
	for i, c := range p.Checks {
		p.Checks[i].Check = plan.CheckWithDefaults(c.Check)
	}
	return p
}

// Record keeps a check's evidence after a measurement, and says whether to report now. It changes no other check.
//
// A fail is reported at once. Other news waits for the first measurement of each check that was
// due from the start, so that a quick check cannot cut a slow one off again and again.
func (p *Progress) Record(check int, evidence model.Evidence, began, ended time.Duration) (report bool) {
	c := &p.Checks[check]
	changed := evidence.Verdict != c.Evidence.Verdict
	p.news = p.news || changed || evidence.Streak > c.Evidence.Streak
	c.Evidence, p.measured[check] = evidence, true
	// A start that was a little late does not put off all that follow.
	wait := interval(*c)
	if began-c.DueIn <= min(wait/10, maxSlip) {
		began = c.DueIn
	}
	c.DueIn = max(began+wait, ended)
	overdue := slices.ContainsFunc(p.Checks, func(other model.CheckOrder) bool { return other.DueIn <= 0 })
	return changed && evidence.Verdict == rollout.VerdictFail || p.news && !overdue
}

// interval is the time until a check is measured again. The scheduler can still order one with a final verdict sooner.
func interval(order model.CheckOrder) time.Duration {
	verdict := order.Evidence.Verdict
	if verdict == rollout.VerdictFail || verdict == rollout.VerdictPass && (order.Proof != nil || plan.RunsOnce(order.Check)) {
		return never
	}
	wait := max(time.Duration(*order.Check.Interval), MinInterval)
	if order.Proof != nil {
		return ProofInterval(order.Evidence, wait)
	}
	return wait
}

// Slack is how long the report can wait: not at all with news, and otherwise until a check is due.
func (p *Progress) Slack(now time.Duration) time.Duration {
	if p.news {
		return 0
	}
	due := never
	for _, c := range p.Checks {
		due = min(due, c.DueIn)
	}
	return max(0, due-now)
}

// Reports returns one for each check that was measured.
func (p *Progress) Reports(now time.Duration) []model.CheckReport {
	var reports []model.CheckReport
	for i, c := range p.Checks {
		if p.measured[i] {
			reports = append(reports, model.CheckReport{Name: c.Check.Name, Evidence: c.Evidence, DueIn: max(0, c.DueIn-now)})
		}
	}
	return reports
}
