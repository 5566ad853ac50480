package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// groupsOnALine is how many groups of locations an app's line in a list tells of.
const groupsOnALine = 3

// served shows what serves where, with a blank line after it. A server of the first release does not tell.
func served(app, environment string, serving *rollout.Serving) []term.Line {
	if serving == nil {
		return nil
	}
	var rows [][]term.Line
	for _, g := range serving.Groups {
		where := term.Line{term.Plain.Text(status.Where(g))}
		if g.Traffic != nil {
			rows = append(rows, []term.Line{{term.Bold.Text(status.Shares(*g.Traffic))}, where, {term.Dim.Text("read " + status.Ago(g.ReadAt, serving.At))}})
			continue
		}
		why := status.Why(g.Unknown)
		if g.Last != nil {
			why += fmt.Sprintf("; %s it was %s", status.Ago(g.ReadAt, serving.At), status.Shares(*g.Last))
		}
		rows = append(rows, []term.Line{{term.Yellow.Text("unknown")}, where, {term.Dim.Text(why)}})
	}
	lines := term.Table(rows)
	if len(rows) == 0 {
		lines = []term.Line{{term.Plain.Text(serving.Message)}}
	}
	if serving.Cut {
		lines = append(lines, term.Line{term.Dim.Text("… and more, which `tidegate status " + app + " -o json` shows")})
	}
	if serving.Warning != "" {
		lines = append(lines, term.Line{term.Yellow.Text("warning: "), term.Plain.Text(serving.Warning)})
	}
	return slices.Concat([]term.Line{{term.Bold.Text("Serving " + status.About(app, "", environment))}}, term.Indent(2, lines...), []term.Line{nil})
}

// servedInShort says what serves where in a few words, and names no place if it is the same everywhere.
func servedInShort(serving *rollout.Serving) string {
	switch {
	case serving == nil:
		return "-"
	case len(serving.Groups) == 0:
		return "nothing"
	}
	var parts []string
	for _, g := range serving.Groups[:min(len(serving.Groups), groupsOnALine)] {
		text := "unknown"
		if g.Traffic != nil {
			text = status.Shares(*g.Traffic)
		}
		if len(serving.Groups) > 1 {
			text += " " + status.Where(g)
		}
		parts = append(parts, text)
	}
	if len(serving.Groups) > groupsOnALine {
		parts = append(parts, "…")
	}
	return strings.Join(parts, "; ")
}

// servedSince gives the age of the oldest reading that holds, or else why none does.
func servedSince(serving *rollout.Serving) string {
	if serving == nil || len(serving.Groups) == 0 {
		return ""
	}
	if oldest := status.Oldest(serving); !oldest.IsZero() {
		return status.Ago(oldest, serving.At)
	}
	return status.Why(serving.Groups[0].Unknown)
}

// ages says how old a version's checks and replica counts are, by the oldest of each kind, and why any are unknown.
func ages(v rollout.VersionStatus, now time.Time) []term.Line {
	type fact struct {
		subject string
		rollout.Freshness
	}
	var facts []fact
	for _, l := range v.Locations {
		for _, check := range l.Checks {
			facts = append(facts, fact{"checks", check.Freshness})
		}
		if l.Replicas != nil {
			facts = append(facts, fact{"replicas", l.Replicas.Freshness})
		}
	}
	facts = slices.DeleteFunc(facts, func(f fact) bool { return f.ReadAt.IsZero() })
	var parts []string
	for _, group := range groupBy(facts, func(f fact) string { return f.subject + string(f.Unknown) }) {
		f := slices.MinFunc(group, func(a, b fact) int { return a.ReadAt.Compare(b.ReadAt) })
		switch age := status.Ago(f.ReadAt, now); f.Unknown {
		case "":
			parts = append(parts, fmt.Sprintf("%s measured %s", f.subject, age))
		case rollout.DoubtStopped:
			parts = append(parts, fmt.Sprintf("%s no longer run, last measured %s", f.subject, age))
		default:
			parts = append(parts, fmt.Sprintf("%s unknown, as %s, last measured %s", f.subject, status.Why(f.Unknown), age))
		}
	}
	if len(parts) == 0 {
		return nil
	}
	return []term.Line{{term.Dim.Text(strings.Join(parts, "; "))}}
}

// serverTime is the time that ages are counted from. This machine's clock may differ from the one that dated the readings.
func serverTime(serving *rollout.Serving, here time.Time) time.Time {
	if serving == nil {
		return here
	}
	return serving.At
}
