package view

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
)

// App shows each environment in turn, and then the Ships on their way.
func App(app rollout.AppStatus, now time.Time) (lines []term.Line) {
	if len(app.Environments) == 0 {
		lines = inEnvironment(app, "", now)
	}
	for i, environment := range app.Environments {
		if i > 0 {
			lines = append(lines, nil)
		}
		here, _ := status.In(app, environment.Name)
		lines = append(lines, inEnvironment(here, named(environment.Name), now)...)
	}
	if len(app.Environments) > 0 && len(app.Versions) == 0 && len(app.Serving.Groups) == 0 {
		lines = append(lines, nil, term.Line{term.Plain.Text(app.Serving.Message)})
	}
	lines = append(lines, ships(app.Ships)...)
	if len(app.Warnings) > 0 {
		lines = append(lines, nil)
	}
	var warnings []term.Line
	for _, warning := range app.Warnings {
		warnings = append(warnings, term.Line{term.Yellow.Text("warning: "), term.Plain.Text(warning)})
	}
	return append(lines, firstNotes(warnings)...)
}

// inEnvironment shows what serves where, and then every version. Older ones that have ended and neither serve nor run take one line each.
func inEnvironment(app rollout.AppStatus, environment string, now time.Time) []term.Line {
	lines, now := served(app.App, environment, app.Serving), serverTime(app.Serving, now)
	lines = append(lines, deployments(app.Deployments)...)
	var past [][]term.Line
	for i, v := range app.Versions {
		if i > 0 && v.Phase.Final() && !serves(v) && !runs(v) {
			past = append(past, []term.Line{{term.Plain.Text(v.Version)}, {phaseName(v.Phase)}, {term.Dim.Text(origin(v, now))}})
			continue
		}
		if i > 0 {
			lines = append(lines, nil)
		}
		lines = append(lines, heading(app.App, v))
		lines = append(lines, term.Indent(2, term.Line{term.Dim.Text(origin(v, now))})...)
		for _, link := range links(v.Links) {
			lines = append(lines, term.Line{link})
		}
		lines = append(lines, details(v, now)...)
		lines = append(lines, term.Indent(2, outlook(v.EndsAt, now, v.Awaits, v.WaitsFor)...)...)
	}
	if len(app.Versions)+len(app.Deployments) == 0 {
		lines = append(lines, term.Line{term.Bold.Text(status.About(app.App, "", environment)), term.Plain.Text(" has no versions.")})
	}
	return slices.Concat(lines, section("Earlier versions", term.Table(past)),
		weights(app.Weights, now), routes(app.Routes), projection(app.Projection, app.ProjectionCut, now))
}

// Version shows what serves where, and then one rollout: its phase, its traffic in each location, and what is wrong.
func Version(app string, v rollout.VersionStatus, serving *rollout.Serving) []term.Line {
	return slices.Concat(served(app, v.Environment, serving), []term.Line{heading(app, v)}, details(v, serverTime(serving, time.Now())))
}

// Outcome is Version without the table of locations.
func Outcome(app string, v rollout.VersionStatus) []term.Line {
	return slices.Concat([]term.Line{heading(app, v), {term.Plain.Text(v.Message)}}, failedOutput(v), notes(v))
}

func heading(app string, v rollout.VersionStatus) term.Line {
	line := term.Line{term.Bold.Text(status.About(app, v.Version, v.Environment)), term.Plain.Text("  "), phaseName(v.Phase)}
	if at := position(v); at != "" {
		line = append(line, term.Plain.Text("  "+at))
	}
	return line
}

func details(v rollout.VersionStatus, now time.Time) []term.Line {
	var lines []term.Line
	if v.Message != "" {
		lines = append(lines, term.Line{term.Plain.Text(v.Message)})
	}
	lines = append(lines, locationTable(v)...)
	lines = append(lines, hostLines(v)...)
	lines = append(lines, summaries(v)...)
	lines = append(lines, ages(v, now)...)
	lines = append(lines, notes(v)...)
	return term.Indent(2, lines...)
}

func origin(v rollout.VersionStatus, now time.Time) string {
	text := "submitted " + status.Ago(v.SubmittedAt, now)
	if v.Ship > 0 {
		text = fmt.Sprintf("ship %d, %s", v.Ship, text)
	}
	if v.Number > 0 {
		text = fmt.Sprintf("run %d, %s", v.Number, text)
	}
	if v.Actor != "" {
		text += " by " + v.Actor
	}
	if !v.FinishedAt.IsZero() {
		text += ", ended " + status.Ago(v.FinishedAt, now)
	}
	return text
}

func serves(v rollout.VersionStatus) bool {
	return slices.ContainsFunc(v.Locations, func(l rollout.VersionLocation) bool { return l.Traffic > 0 })
}

func runs(v rollout.VersionStatus) bool {
	return slices.ContainsFunc(v.Locations, func(l rollout.VersionLocation) bool { return l.Replicas != nil || len(l.Hosts) > 0 })
}

// Apps shows what serves each app, and its newest rollout, on a line.
func Apps(apps []rollout.AppStatus) []term.Line {
	if len(apps) == 0 {
		return []term.Line{{term.Plain.Text("No apps yet. Submit a Rollout with: tidegate apply -f FILE")}}
	}
	if slices.ContainsFunc(apps, func(app rollout.AppStatus) bool { return len(app.Environments) > 0 }) {
		return whatRunsWhere(apps)
	}
	rows := [][]term.Line{term.Header("APP", "SERVING", "READ", "NEWEST", "PHASE", "")}
	for _, app := range apps {
		row := []term.Line{{term.Bold.Text(app.App)}, {term.Plain.Text(servedInShort(app.Serving))}, {term.Dim.Text(servedSince(app.Serving))}}
		if len(app.Versions) > 0 {
			v := app.Versions[0]
			row = append(row, term.Line{term.Plain.Text(v.Version)}, term.Line{phaseName(v.Phase)}, term.Line{term.Plain.Text(position(v))})
		}
		rows = append(rows, row)
	}
	return term.Table(rows)
}

// Answer shows the verdict on a request. subject says what was sent, such as "Rollout shop v2".
// A message that would only repeat the answer's problems is left out: the caller lists those.
func Answer(subject string, answer rollout.Answer) term.Line {
	style := term.Green
	if answer.Verdict != rollout.RequestAccepted {
		style = term.Red
	}
	message := answer.Message
	if len(answer.Problems) > 0 {
		message = ""
	}
	if answer.Repeat {
		message = fmt.Sprintf("Nothing changed: the id %s was answered before. %s", answer.RequestID, message)
	}
	if message != "" {
		subject += ": "
	}
	return term.Line{style.Text(string(answer.Verdict)), term.Plain.Text("  " + subject), term.Plain.Text(message)}
}
