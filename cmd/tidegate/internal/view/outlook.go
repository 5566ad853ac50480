package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

// ahead says how long it is until something, to the second.
func ahead(then, now time.Time) string {
	if d := then.Sub(now).Round(time.Second); d > 0 {
		return "in " + span(d)
	}
	return "now"
}

// outlook says what a rollout needs, or else when it will end. What waits has a length left, but no time at which it ends.
func outlook(endsAt, now time.Time, needs ...string) []term.Line {
	waitsFor := strings.Join(slices.DeleteFunc(needs, func(need string) bool { return need == "" }), ", and ")
	switch {
	case waitsFor == "" && endsAt.IsZero():
		return nil
	case waitsFor == "" && ahead(endsAt, now) == "now":
		return []term.Line{{term.Plain.Text("No hold is left to wait for: it ends once its routers and checks are done.")}}
	case waitsFor == "":
		return []term.Line{{term.Plain.Textf("Ends %s at the earliest.", ahead(endsAt, now))}}
	case endsAt.IsZero():
		return []term.Line{{term.Yellow.Textf("No end can be told: it needs %s.", waitsFor)}}
	case ahead(endsAt, now) == "now":
		return []term.Line{{term.Yellow.Textf("It needs %s.", waitsFor)}}
	}
	return []term.Line{{term.Yellow.Textf("It needs %s.", waitsFor), term.Plain.Textf(" At least %s to go.", span(endsAt.Sub(now).Round(time.Second)))}}
}

// projection shows the first changes to come. Those of one moment in the same locations share a row.
func projection(forecasts []rollout.Forecast, cut bool, now time.Time) []term.Line {
	var changes [][]rollout.Forecast
	for _, f := range forecasts {
		if n := len(changes) - 1; n >= 0 && changes[n][0].At.Equal(f.At) && slices.Equal(changes[n][0].Locations, f.Locations) &&
			!slices.ContainsFunc(changes[n], func(other rollout.Forecast) bool { return other.Version == f.Version }) {
			changes[n] = append(changes[n], f)
		} else {
			changes = append(changes, []rollout.Forecast{f})
		}
	}
	var rows [][]term.Line
	for _, change := range changes[:min(len(changes), maxRows)] {
		var shares []string
		for _, f := range change {
			shares = append(shares, fmt.Sprintf("%s %s", f.Version, f.Traffic))
		}
		row := []term.Line{
			{term.Dim.Text(ahead(change[0].At, now))},
			{term.Plain.Text(names(change[0].Locations, nameColumns))},
			{term.Plain.Text(strings.Join(shares, ", "))},
		}
		if change[0].NeedsApproval {
			row = append(row, term.Line{term.Yellow.Text("after approval")})
		}
		rows = append(rows, row)
	}
	lines := term.Table(rows)
	if more := len(changes) - len(rows); more > 0 && cut {
		lines = append(lines, term.Line{term.Dim.Textf("… and more; -o json shows the next %d", more)})
	} else if more > 0 {
		lines = append(lines, leftOut(more))
	}
	return section("To come, if nothing is delayed", lines)
}

func section(title string, lines []term.Line) []term.Line {
	if len(lines) == 0 {
		return nil
	}
	return append([]term.Line{nil, {term.Bold.Text(title)}}, term.Indent(2, lines...)...)
}

func weights(w *rollout.WeightsStatus, now time.Time) []term.Line {
	if w == nil {
		return nil
	}
	lines := []term.Line{{term.Plain.Text(w.Message)}}
	if !w.EndsAt.IsZero() {
		lines = append(lines, term.Line{term.Plain.Textf("Reached %s at the earliest.", ahead(w.EndsAt, now))})
	}
	return section("Weights", lines)
}

// routes shows each route's hostnames, and for a public one each version's part of all its traffic.
func routes(all []rollout.RouteStatus) []term.Line {
	var rows [][]term.Line
	for _, route := range all {
		kind, shares := "private", []string(nil)
		if route.Public {
			kind, shares = "public", overall(route.Shares)
		}
		if route.Global != "" {
			kind += ", through " + route.Global
		}
		rows = append(rows, []term.Line{
			{term.Plain.Text(route.Name)}, {term.Plain.Text(kind)},
			{term.Plain.Text(strings.TrimSpace(names(route.Hostnames, nameColumns) + "  " + strings.Join(shares, ", ")))},
		})
	}
	return section("Routes", firstNotes(term.Table(rows)))
}

// overall adds up each version's shares, unless any is unknown.
func overall(all []rollout.RouteShare) (shares []string) {
	if slices.ContainsFunc(all, func(s rollout.RouteShare) bool { return s.Unknown != "" }) {
		return []string{"unknown"}
	}
	for _, group := range groupBy(all, func(s rollout.RouteShare) string { return s.Version }) {
		var sum traffic.Share
		for _, s := range group {
			sum += traffic.FromPercent(s.Traffic)
		}
		shares = append(shares, fmt.Sprintf("%s %s", group[0].Version, sum))
	}
	return shares
}

// Preview shows how a rollout would really go, where a server knows more than its plan says.
func Preview(forecasts []rollout.Forecast, cut bool, endsAt time.Time, waitsFor string, now time.Time) []term.Line {
	return append(projection(forecasts, cut, now), term.Indent(2, outlook(endsAt, now, waitsFor)...)...)
}
