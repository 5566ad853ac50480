// Package forecast says what will happen to an app if every version is ready, passes and is approved without delay.
// The order of steps, which run replaces which, what a freeze covers and how targets become shares are all the
// scheduler's own rules, from internal/core. This package adds only the passing of time.
package forecast

import (
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// Surroundings is what a projection knows beside the app's own record.
type Surroundings struct {
	Now       time.Time
	Locations map[string]rollout.Location
	Freezes   []rollout.Freeze
}

// Projection is what will happen to an app.
type Projection struct {
	Forecasts []rollout.Forecast
	// Cut means that there are more changes to come than Forecasts holds.
	Cut bool
	// Runs has the unfinished rollouts, by number.
	Runs map[int]Outlook
	// WeightsAt is when the weights will be reached, or zero if they are or if it cannot be told.
	WeightsAt time.Time
}

// Outlook is when a rollout will end, if that can be told, and what it needs first. The fields are as in rollout.VersionStatus.
type Outlook struct {
	EndsAt   time.Time
	WaitsFor string
	Awaits   string
}

type projector struct {
	Projection
	app *core.App
	// moves holds each run's changes of target by its number, and those of the weights under 0.
	moves map[int][]move
	// replacedAt says when a newer run will take an unfinished one's traffic back.
	replacedAt map[int]time.Time
}

// Project counts on from where an app's record stands. It changes nothing in it.
func Project(record *model.App, around Surroundings) Projection {
	p := projector{Projection: Projection{Runs: map[int]Outlook{}}, app: asItWillBe(record, around), moves: map[int][]move{}, replacedAt: map[int]time.Time{}}
	if request := record.Weights; request != nil && !request.Reached && !request.Paused {
		p.followWeights()
	}
	for run := range p.app.Runs() {
		if run.Unfinished() {
			p.Runs[run.Number] = p.follow(run)
		}
	}
	// A run that completes replaces the older ones. One that is itself replaced first does not complete.
	for _, v := range slices.Backward(record.Versions) {
		if ends := p.Runs[v.Number].EndsAt; !p.cutShort(v) && !ends.IsZero() {
			for _, older := range p.app.Run(v).Rivals() {
				p.replace(older, ends)
			}
			if p.dropMovesAfter(0, ends) {
				p.WeightsAt = time.Time{}
			}
		}
	}
	moves := append([]move{underWay(record, around.Now)}, p.moves[0]...)
	for _, v := range record.Versions {
		moves = append(moves, p.moves[v.Number]...)
	}
	slices.SortStableFunc(moves, func(a, b move) int { return a.at.Compare(b.at) })
	p.Forecasts, p.Cut = replay(record, moves)
	return p.Projection
}

// asItWillBe returns a copy of a record in which every member that is going forward has served, as it will have by the time that a newer one follows.
func asItWillBe(record *model.App, around Surroundings) *core.App {
	app := &core.App{
		App: &model.App{Header: record.Header, Specs: maps.Clone(record.Specs), Sites: maps.Clone(record.Sites)},
		Now: around.Now, Facts: core.Facts{Locations: around.Locations, Freezes: map[string]rollout.Freeze{}},
	}
	for _, freeze := range around.Freezes {
		app.Facts.Freezes[core.FreezeID(freeze)] = freeze
	}
	for location, site := range record.Sites {
		app.Sites[location] = copyOf(site)
		for _, m := range app.Sites[location].Members {
			m.Served = m.Served || !m.Leaving
		}
	}
	return app
}

// copyOf returns a site whose members' traffic and life can be changed.
func copyOf(site *model.Site) *model.Site {
	copied := *site
	copied.Members = make([]*model.Member, len(site.Members))
	for i, m := range site.Members {
		copied.Members[i] = new(*m)
	}
	return &copied
}

func (p *projector) replace(older core.Run, at time.Time) {
	if earlier, noted := p.replacedAt[older.Number]; !noted || at.Before(earlier) {
		p.replacedAt[older.Number] = at
	}
}

// cutShort ends a run early if it is replaced before its own end, and reports whether it is.
func (p *projector) cutShort(v *model.Version) bool {
	at, replaced := p.replacedAt[v.Number]
	if ends := p.Runs[v.Number].EndsAt; !replaced || !ends.IsZero() && !ends.After(at) {
		return false
	}
	p.dropMovesAfter(v.Number, at)
	p.moves[v.Number] = append(p.moves[v.Number], move{at: at, locations: p.app.Specs[v.Number].Plan.Locations, apply: func(_ string, m *model.Member) {
		if m.Number == v.Number {
			m.TurnBack()
		}
	}})
	p.Runs[v.Number] = Outlook{EndsAt: at}
	return true
}

// dropMovesAfter reports whether there were any.
func (p *projector) dropMovesAfter(number int, at time.Time) bool {
	before := len(p.moves[number])
	p.moves[number] = slices.DeleteFunc(p.moves[number], func(m move) bool { return m.at.After(at) })
	return len(p.moves[number]) < before
}

// underWay is the move that routers are already asked for, apart from the current steps of plans.
func underWay(record *model.App, now time.Time) move {
	next := move{at: now, apply: func(location string, m *model.Member) {
		switch asked, v := record.Sites[location].Member(m.Number), record.Version(m.Number); {
		case !asked.Pending() || v.Standing.Phase == rollout.PhaseBlocked:
		case asked.Killed:
			m.Killed = true
		case m.Leaving || m.Held || m.Completed || m.Wave != v.Wave || asked.Target < asked.Confirmed:
			arrive(m, asked.Target)
		}
	}}
	for _, site := range record.SitesWhere(func(site *model.Site) bool { return site.Has((*model.Member).Pending) }) {
		next.locations = append(next.locations, site.Location)
	}
	return next
}
