package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// maxAlike is how many locations with one verdict from one check get a row each.
	maxAlike     = 3
	maxSummaries = 12
)

// measured gives the share that proof by traffic found in some locations, as a range if they differ, or "".
func measured(locations []rollout.VersionLocation) string {
	var shares []rollout.Percent
	for _, l := range locations {
		if l.Measured != nil {
			shares = append(shares, *l.Measured)
		}
	}
	if len(shares) == 0 {
		return ""
	}
	least, most := slices.Min(shares), slices.Max(shares)
	if least == most {
		return least.String()
	}
	return fmt.Sprintf("%.3g-%.3g%%", float64(least), float64(most))
}

func checkName(check rollout.CheckStatus) string {
	if check.Advisory {
		return check.Name + " (advisory)"
	}
	return check.Name
}

// finding is one check's status in one location.
type finding struct {
	rollout.CheckStatus
	location string
}

func findings(v rollout.VersionStatus, wanted func(rollout.CheckStatus) bool) (all []finding) {
	for _, l := range v.Locations {
		for _, check := range l.Checks {
			if wanted(check) {
				all = append(all, finding{check, l.Name})
			}
		}
	}
	return all
}

func badRate(t rollout.Tally) float64 { return float64(t.Bad) / float64(max(t.Requests, 1)) }

// excess is how far the new version's bad rate lies above the old one's.
func (f finding) excess() float64 {
	if f.Comparison == nil {
		return 0
	}
	return badRate(f.Comparison.New) - badRate(f.Comparison.Old)
}

// summaries lists the numbers behind verdicts, the worst verdicts first. Among many locations the one
// that compares worst speaks for the rest: a sum would be wrong where they share a metric source.
func summaries(v rollout.VersionStatus) []term.Line {
	all := findings(v, func(c rollout.CheckStatus) bool {
		return c.Verdict != rollout.VerdictUnknown && (c.Summary != "" || c.Advisory)
	})
	if len(all) == 0 {
		return nil
	}
	slices.SortStableFunc(all, func(a, b finding) int {
		return cmp.Compare(slices.Index(worstFirst, a.Verdict), slices.Index(worstFirst, b.Verdict))
	})
	rows := [][]term.Line{term.Header("CHECK", "LOCATION", "VERDICT", "")}
	row := func(f finding, where string) {
		rows = append(rows, []term.Line{
			{term.Plain.Text(checkName(f.CheckStatus))}, {term.Plain.Text(where)},
			{verdictOf(f.Verdict, f.Unknown == rollout.DoubtStopped)}, {term.Plain.Text(f.Summary)},
		})
	}
	for _, pool := range v.Pools {
		rows = append(rows, []term.Line{{term.Plain.Text(pool.Check)}, {term.Plain.Textf("%d together", pool.Locations)}, nil, {term.Plain.Text(pool.Summary)}})
	}
	for _, group := range groupBy(all, func(f finding) [2]string { return [2]string{f.Name, string(f.Verdict)} }) {
		if len(group) <= maxAlike {
			for _, f := range group {
				row(f, f.location)
			}
			continue
		}
		worst := slices.MaxFunc(group, func(a, b finding) int { return cmp.Compare(a.excess(), b.excess()) })
		row(worst, fmt.Sprintf("%s +%d more", worst.location, len(group)-1))
	}
	if left := len(rows) - 1 - maxSummaries; left > 1 {
		return append(term.Table(rows[:1+maxSummaries]), leftOut(left))
	}
	return term.Table(rows)
}

// failure sets the two sides of a failed version's comparison one above the other.
func failure(f *rollout.Failure) []term.Line {
	if f == nil || f.Comparison == nil {
		return nil
	}
	where, counts := f.Location, *f.Comparison
	if f.Pool != nil {
		where, counts = fmt.Sprintf("%d locations", f.Pool.Locations), f.Pool.Comparison
	}
	if f.ComparedBy != "" && f.ComparedBy != f.Check {
		where += ", by check " + f.ComparedBy
	}
	rows := [][]term.Line{{{term.Dim.Text("In " + where)}, {term.Dim.Text("REQUESTS")}, {term.Dim.Text("     BAD")}, nil}}
	for _, side := range []rollout.Tally{counts.New, counts.Old} {
		if side.Version != "" {
			rows = append(rows, []term.Line{
				{term.Bold.Text(side.Version)}, {term.Plain.Textf("%8d", side.Requests)},
				{term.Plain.Textf("%8d", side.Bad)}, {term.Plain.Textf("%6.2f%%", 100*badRate(side))},
			})
		}
	}
	return term.Table(rows)
}

// newAdvice returns a line for each advisory check that has begun to fail, since that changes nothing else in a status.
func newAdvice(elapsed time.Duration, app string, was, is rollout.VersionStatus) (lines []term.Line) {
	failing := func(c rollout.CheckStatus) bool {
		return c.Advisory && cmp.Or(c.Last, c.Verdict) == rollout.VerdictFail
	}
	before := findings(was, failing)
	for _, group := range groupBy(findings(is, failing), func(f finding) string { return f.Name }) {
		if first := group[0]; !slices.ContainsFunc(before, func(f finding) bool { return f.Name == first.Name }) {
			lines = append(lines, term.Line{
				term.Dim.Textf("%5s  ", clockTime(elapsed)), term.Bold.Textf("%s %s  ", app, is.Version),
				term.Yellow.Textf("check %s failed in %s: %s", checkName(first.CheckStatus), first.location, strings.Join(first.Errors, "; ")),
			})
		}
	}
	return lines
}
