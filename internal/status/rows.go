package status

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// Row is an app's Overview, with what it takes to keep it and to search it.
type Row struct {
	rollout.Overview
	// until is when time alone may make it untrue, or zero.
	until time.Time
	// locations are those whose facts it rests on.
	locations []string
	text      string
}

// RowOf returns an app's row, which holds until its record changes or Changes.Outdate says so.
func RowOf(app *model.App, facts Facts) *Row {
	row := &Row{Overview: Overview(app, facts), locations: slices.Collect(maps.Keys(app.Sites))}
	words := slices.Clone(row.locations)
	for _, here := range read(app, facts) {
		for _, r := range here {
			words = slices.AppendSeq(words, r.serving)
			if stale := r.ReadAt.Add(facts.DriftInterval + grace); r.Unknown == "" && (row.until.IsZero() || stale.Before(row.until)) {
				row.until = stale
			}
		}
	}
	if slices.ContainsFunc(row.Ships, func(ship rollout.ShipStatus) bool { return ship.Reason == reasonWaitingForApp }) {
		row.until = facts.Now // It rests on other apps' records too.
	}
	row.text = searchable(row.Overview, words)
	return row
}

// serving yields the backends that have traffic.
func (r reading) serving(yield func(string) bool) {
	for key, share := range r.shares {
		if share > 0 && !yield(key) {
			return
		}
	}
}

// UnreadableRow stands in for an app whose record cannot be read.
func UnreadableRow(app string, err error) *Row {
	overview := rollout.Overview{App: app, Summary: needsPerson("Unreadable", err.Error()), Environments: []rollout.EnvironmentOverview{}}
	return &Row{Overview: overview, text: searchable(overview, nil)}
}

func searchable(app rollout.Overview, words []string) string {
	add := func(s rollout.Summary) {
		words = append(words, s.Version, string(s.Phase), s.Reason)
		if !quiet(s) {
			words = append(words, s.Message)
		}
	}
	add(app.Summary)
	for _, environment := range app.Environments {
		add(environment.Summary)
		words = append(words, environment.Name)
	}
	for _, ship := range app.Ships {
		words = append(words, ship.Version)
	}
	if words = append(words, app.App, string(app.State)); app.State == rollout.AppNeedsPerson {
		words = append(words, "need a person")
	}
	slices.Sort(words)
	return strings.ToLower(strings.Join(slices.Compact(words), " "))
}

// UrgentFirst orders rows. Within a state, a rollout that is held up comes before an app that is only unwatched.
func UrgentFirst(a, b *Row) int {
	if by := cmp.Compare(urgency(a.Summary), urgency(b.Summary)); by != 0 {
		return by
	}
	return cmp.Or(cmp.Compare(min(len(b.Version), 1), min(len(a.Version), 1)), cmp.Compare(a.App, b.App))
}

// Search counts all rows, and returns a page of those that match. Each word is looked for by itself, so "rolled back" finds RolledBack.
func Search(rows []*Row, search string, offset, limit int) rollout.Fleet {
	fleet := rollout.Fleet{Counts: map[rollout.AppState]int{}, Apps: []rollout.Overview{}}
	words := slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(search))))
	for _, row := range rows {
		fleet.Counts[row.State]++
		if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(row.text, word) }) {
			continue
		}
		if fleet.Found++; fleet.Found > offset && len(fleet.Apps) < limit {
			fleet.Apps = append(fleet.Apps, row.Overview)
		}
	}
	return fleet
}

// Changes is how the facts differ between two times, as far as rows rest on them.
type Changes struct {
	now        time.Time
	everywhere bool
	in         map[string]bool
}

// ChangesBetween compares facts. It takes a location's sightings to have changed only with its survey, which is written after them.
func ChangesBetween(was, is Facts) Changes {
	changes := Changes{now: is.Now, in: map[string]bool{}}
	for name := range is.Locations {
		changes.in[name] = !reflect.DeepEqual(was.Surveys[name], is.Surveys[name]) || was.Unhealthy[name] != is.Unhealthy[name] || was.outage(name) != is.outage(name)
	}
	// What is not ruled out here counts for all, so that a new kind of fact is never missed.
	rest := func(f Facts) Facts {
		f.Now, f.Surveys, f.Sightings, f.Unhealthy, f.Workers, f.Others = time.Time{}, nil, nil, nil, nil, nil
		return f
	}
	changes.everywhere = is.Now.Before(was.Now) || !reflect.DeepEqual(rest(was), rest(is)) ||
		!reflect.DeepEqual(Freezes(was.Freezes, was.Now), Freezes(is.Freezes, is.Now))
	return changes
}

// Outdate reports whether a row that held before the changes must be worked out again.
func (c Changes) Outdate(row *Row) bool {
	return c.everywhere || !row.until.IsZero() && !c.now.Before(row.until) ||
		slices.ContainsFunc(row.locations, func(location string) bool { return c.in[location] })
}

// Trim drops from the outline of a record what no row needs, so that those of all apps fit in memory.
func Trim(app *model.App) {
	newest := map[string]*model.Version{}
	for _, v := range app.Versions {
		newest[v.Environment] = v
	}
	needed := map[int]bool{}
	for _, v := range app.Versions {
		if v.Stage != model.StageEnded || v == newest[v.Environment] {
			needed[v.Number] = true
		}
	}
	for _, site := range app.Sites {
		site.Owned = nil
		for _, m := range site.Members {
			needed[m.Number], m.Checks = true, nil
		}
	}
	for number, spec := range app.Specs {
		if !needed[number] {
			app.Specs[number] = &model.Spec{Plan: rollout.Plan{Locations: spec.Plan.Locations}}
		}
	}
}
