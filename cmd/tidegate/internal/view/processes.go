package view

import (
	"slices"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// Processes lists the live schedulers and workers, and says if either kind is lacking.
// The findings say why no scheduler leads.
func Processes(processes []rollout.Process, findings []rollout.Finding, now time.Time) []term.Line {
	rows := [][]term.Line{term.Header("ID", "ROLE", "POOL", "SLOTS", "HOST", "PID", "STARTED")}
	for _, p := range processes {
		role, pool, slots := term.Plain.Text(p.Role), "-", "-"
		if p.Leader {
			role = term.Green.Text(p.Role + " (leader)")
		}
		if p.Slots > 0 {
			pool, slots = p.Pool, strconv.Itoa(p.Slots)
		}
		rows = append(rows, []term.Line{
			{term.Bold.Text(p.ID)}, {role}, {term.Plain.Text(pool)}, {term.Plain.Text(slots)},
			{term.Plain.Text(p.Host)}, {term.Plain.Text(strconv.Itoa(p.PID))}, {term.Plain.Text(status.Ago(p.StartedAt, now))},
		})
	}
	lines := term.Table(rows)
	warn := func(text string) {
		lines = append(lines, term.Line{term.Yellow.Text("warning: "), term.Plain.Text(text)})
	}
	if !slices.ContainsFunc(processes, func(p rollout.Process) bool { return p.Leader }) {
		advice := "`tidegate doctor` says why."
		for _, f := range findings {
			if f.Status == rollout.FindingBroken && (f.Check == "redis" || f.Check == "leader" || f.Check == "restore") {
				advice = f.Message + " " + f.Fix
			}
		}
		warn("no scheduler leads. " + advice)
	}
	if !slices.ContainsFunc(processes, func(p rollout.Process) bool { return p.Slots > 0 }) {
		warn("there is no worker, so jobs wait. Start one with: tidegate serve --role worker")
	}
	return lines
}
