package view

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// Jobs lists dead jobs, one on a line.
func Jobs(jobs []rollout.DeadJob, now time.Time) []term.Line {
	if len(jobs) == 0 {
		return []term.Line{{term.Plain.Text("No dead jobs.")}}
	}
	rows := [][]term.Line{term.Header("ID", "VERSION", "ATTEMPTS", "DIED", "STATE", "ERROR")}
	for _, job := range jobs {
		rows = append(rows, []term.Line{
			{term.Bold.Text(job.ID)},
			{term.Plain.Text(status.About(cmp.Or(job.Version, "-"), "", job.Environment))},
			{term.Plain.Text(strconv.Itoa(job.Attempts))},
			{term.Plain.Text(status.Ago(job.DiedAt, now))},
			{term.Plain.Text(cmp.Or(string(job.State), "-"))},
			{term.Plain.Text(job.Reason + ": " + job.Error)},
		})
	}
	return term.Table(rows)
}

// Job shows a dead job with each of the attempts that are kept.
func Job(job rollout.DeadJob, now time.Time) []term.Line {
	rows := [][]term.Line{term.Header("ATTEMPT", "TIME", "WORKER", "ERROR")}
	for i, attempt := range job.History {
		rows = append(rows, []term.Line{
			{term.Plain.Text(strconv.Itoa(job.Attempts - len(job.History) + i + 1))},
			{moment(attempt.At)},
			{term.Plain.Text(cmp.Or(attempt.Worker, "-"))},
			{term.Plain.Text(attempt.Reason + ": " + attempt.Error)},
		})
	}
	lines := []term.Line{
		{term.Bold.Text(job.ID), term.Red.Text("  " + job.Reason)},
		{term.Plain.Textf("  %s in %s, died %s after %s",
			strings.TrimSpace(job.App+" "+job.Version), job.Location, status.Ago(job.DiedAt, now), count(job.Attempts, "attempt"))},
	}
	lines = append(lines, term.Indent(2, term.Table(rows)...)...)
	return append(lines, nil, term.Line{term.Plain.Text("Mend the cause, then run: tidegate jobs replay " + job.ID)})
}
