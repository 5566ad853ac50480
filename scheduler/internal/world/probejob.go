package world

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/judge"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// Measurement is one look at one check.
type Measurement struct {
	App, Version, Location, Check string
	Good                          bool
}

// probeJob measures an order's checks as they come due, until its window closes or it has news.
type probeJob struct {
	*attempt
	order    *model.ProbeOrder
	began    time.Time
	progress *judge.Progress
}

func newProbeJob(a *attempt) *probeJob {
	order := a.Job.Probe.After(a.Now().Sub(a.ticket.IssuedAt()))
	return &probeJob{attempt: a, order: &order, began: a.Now(), progress: judge.NewProgress(order)}
}

func (j *probeJob) elapsed() time.Duration { return j.Now().Sub(j.began) }

func (j *probeJob) wait() {
	next := j.order.Window + 1
	for _, c := range j.progress.Checks {
		next = min(next, c.DueIn)
	}
	if next > j.order.Window {
		j.conclude()
		return
	}
	j.later(max(0, next-j.elapsed())+j.Network.Latency(), StepMeasure, j.measureDue)
}

func (j *probeJob) measureDue() {
	if !j.claimed(j.ticket) {
		j.conclude()
		return
	}
	report := false
	for i, c := range j.progress.Checks {
		if c.DueIn > min(j.elapsed(), j.order.Window) {
			continue
		}
		evidence := j.look(c)
		report = j.progress.Record(i, evidence, j.elapsed(), j.elapsed()) || report
		j.OnMeasure(Measurement{
			App: j.ticket.App, Version: j.order.Version, Location: j.ticket.Location, Check: c.Check.Name,
			Good: evidence.Verdict == rollout.VerdictPass,
		})
	}
	if report {
		j.conclude()
		return
	}
	j.wait()
}

func (j *probeJob) conclude() {
	result := model.Result{Checks: j.progress.Reports(j.elapsed()), ChecksAt: j.Now(), WayBack: map[string]model.Headcount{}}
	for _, route := range j.order.WayBack {
		if count, known := j.headcount(route.Endpoints, route.Questions).WayBack(); known {
			result.WayBack[route.Route] = count
		}
	}
	for _, route := range j.order.Identify {
		result.Impostor = cmp.Or(result.Impostor, j.headcount(route.Endpoints, route.Questions).Impostor)
	}
	j.finish(result)
}

// look returns a check's evidence after one more measurement.
func (j *probeJob) look(c model.CheckOrder) model.Evidence {
	switch {
	case c.Evidence.Verdict == rollout.VerdictFail:
		return c.Evidence
	case c.Proof != nil:
		return j.prove(c)
	case c.Compare != nil:
		return j.compare(c)
	}
	m := j.measure(c)
	after := judge.Rules{Failures: *c.Check.Failures, Starting: j.order.Starting, Tolerance: j.order.Tolerance}.Next(c.Evidence, m)
	if after.Verdict != rollout.VerdictPass {
		// Scenarios are about decisions, so they show one plain error, without the judge's counts and excuses.
		errs := slices.DeleteFunc(m.Findings, func(f judge.Finding) bool { return f.Outcome == judge.Good })
		if !j.worker.Blind {
			errs = errs[min(j.order.Tolerance.Of(len(c.Endpoints)), len(errs)-1):] // Name the first that is not tolerated.
		}
		after.Errors, after.Groups = []string{errs[0].Text}, nil
	}
	return after
}

func (j *probeJob) measure(c model.CheckOrder) judge.Measurement {
	m := judge.Measurement{At: j.Now(), Routes: make([][]int, len(c.Routes))}
	for i, endpoint := range c.Endpoints {
		m.Findings = append(m.Findings, j.find(endpoint, c.Check))
		for r, endpoints := range c.Routes {
			// Routes may share an endpoint, which must count once in each.
			if slices.Contains(endpoints, endpoint) && slices.Index(c.Endpoints, endpoint) == i {
				m.Routes[r] = append(m.Routes[r], i)
			}
		}
	}
	for _, witness := range j.order.Witnesses {
		m.Controls = append(m.Controls, j.find(witness, c.Check).Contact)
	}
	return m
}

func (j *probeJob) find(endpoint string, check rollout.Check) judge.Finding {
	answered := judge.Contact{Reach: judge.Answered}
	switch health := j.Health(endpoint); {
	case j.worker.Blind:
		return judge.Finding{Outcome: judge.Unmeasurable, Text: unresolved(endpoint)}
	case health == Down:
		return judge.Finding{Outcome: judge.Silent, Text: refused(endpoint)}
	case health == Failing && check.TCP == nil:
		return judge.Finding{Outcome: judge.Bad, Text: endpoint + " answered 500", Contact: answered}
	case health == Unmeasurable && check.TCP == nil:
		return judge.Finding{Outcome: judge.Unmeasurable, Text: endpoint + " cannot be measured", Contact: answered}
	}
	return judge.Finding{Contact: answered}
}
