package machine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/evidence"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// NoteShares adds to each run's trail the share that routers now give it, if that is news.
func (r *Record) NoteShares() {
	given := status.Given(r.App.App)
	for _, v := range r.Versions {
		trail := r.TrailOf(v)
		share, present := given[v.Number]
		switch marks := trail.Marks; {
		case v.Within != nil:
			// Its parts have gone separate ways, and one line would be true of none of them.
			if marks != nil {
				trail.Marks = nil
				r.SetTrail(v, trail)
			}
		case marks == nil && present, marks != nil && marks[len(marks)-1].Share != share:
			r.SetTrail(v, trail.WithMark(model.Mark{At: r.Now.UnixMilli(), Share: share}))
		}
	}
}

// ForgetOldTrails drops those of runs that are gone.
func (r *Record) ForgetOldTrails() {
	maps.DeleteFunc(r.Trails, func(number int, _ *model.Trail) bool { return r.Specs[number] == nil })
}

// noteRates adds to a run's trail what a comparison has counted since its report before. Earlier waves are
// left out: the version is alone there, and would be set against the old one's requests in other locations.
func (m *Machine) noteRates(run core.Run, member *model.Member, before model.CheckState, after *model.CheckState) {
	was, is, part := before.Evidence.Comparison, after.Evidence.Comparison, member.Part(after.Name)
	if was == nil || is == nil || member.Wave != run.Wave && !member.Held || part != nil && !part.Counted {
		return
	}
	more := model.Window{From: before.MeasuredAfter.UnixMilli(), Until: m.Now.UnixMilli()}
	if was.NewSide.Read { // A first reading has requests of no known time.
		more.New, more.NewBad = grown(was.New, is.New)
	}
	more.Old, more.OldBad = grown(was.Old, is.Old)
	trail := m.record.TrailOf(run.Version)
	i := slices.IndexFunc(trail.Rates, func(rates model.Rates) bool { return rates.Check == after.Name })
	if more.New+more.Old == 0 || i < 0 && len(trail.Rates) == model.MaxRates {
		return
	}
	if trail.Rates = slices.Clone(trail.Rates); i < 0 {
		i, trail.Rates = len(trail.Rates), append(trail.Rates, model.Rates{Check: after.Name})
	}
	rates := trail.Rates[i].With(more)
	rates.Old = cmp.Or(is.Against, rates.Old)
	if latency := is.Latency; latency != nil && latency.Limit > 0 {
		rates.To, rates.Limit = latency.To, latency.Limit
	}
	trail.Rates[i] = rates
	m.record.SetTrail(run.Version, trail)
}

func grown(was, is rollout.Tally) (requests, bad int64) {
	if was.Version != is.Version || is.Requests <= was.Requests {
		return 0, 0
	}
	return is.Requests - was.Requests, max(0, is.Bad-was.Bad)
}

// keepFindings saves the worst that a run's checks have found, since its members go when it leaves the routers.
func (m *Machine) keepFindings(run core.Run) {
	type found struct {
		site   *model.Site
		member *model.Member
		state  *model.CheckState
	}
	var byRank [4][]found
	total := 0
	for site, member := range run.Everywhere() {
		for _, state := range member.Checks {
			if state.MeasuredAfter.IsZero() {
				continue
			}
			total++
			if alike := &byRank[rank(state)]; len(*alike) < model.MaxFindings {
				*alike = append(*alike, found{site, member, state})
			}
		}
	}
	if total == 0 {
		return
	}
	trail := m.record.TrailOf(run.Version)
	trail.Findings, trail.Cut = nil, total > model.MaxFindings
	for _, f := range slices.Concat(byRank[:]...)[:min(total, model.MaxFindings)] {
		check := status.Stopped(f.state, evidence.Shown(run, f.site, f.member, f.state))
		trail.Findings = append(trail.Findings, model.Finding{Location: f.site.Location, Check: check})
	}
	m.record.SetTrail(run.Version, trail)
}

// rank puts first the findings that explain an ending.
func rank(state *model.CheckState) int {
	switch failed := state.Evidence.Verdict == rollout.VerdictFail; {
	case failed && !state.Advisory:
		return 0
	case failed || state.Evidence.Streak > 0:
		return 1
	case !state.Passing():
		return 2
	}
	return 3
}
