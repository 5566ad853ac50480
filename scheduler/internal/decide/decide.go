// Package decide is the loop that brings an app's record up to date. It does no I/O and reads no clock.
//
// Requests (package requests) and results change runs (package machine), and a run only ever sets its members'
// targets. Steering (internal/core/routes) turns a site's targets into the routes to ask of its router, and
// jobs run until the router confirms them. Every part works from the record as it is, so deciding again
// with no input is always safe. No part notes what it changed or asks for a timer: both are found at the end.
package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/routes"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
)

// Inputs is what has happened since the last decision.
type Inputs struct {
	Requests []requests.Request
	Results  []model.Result
	Drifts   []Drift
}

// Drift is a difference that a drift check found in a location.
type Drift struct {
	Location string
	// After is when the check was issued.
	After time.Time
	model.Drift
}

// These bound the changes that are made without news from outside. One run may pass all the steps of a wave,
// at three changes each, and each of the others may be replaced and end.
const maxSteps, maxStepsPerRun = 2000, 10

// Decide brings the record up to date, in place, and returns what changed and what is owed.
// After an error the record is half changed, and must be thrown away.
func Decide(record *model.App, facts core.Facts, inputs Inputs, now time.Time) (model.Change, error) {
	record.Track()
	r := &machine.Record{App: &core.App{App: record, Facts: facts, Now: now}}
	sites := &scope{record: r.App, steeredFor: map[*model.Site]model.Fingerprint{}, globalsDue: map[string]bool{}}
	if record.Regroup(facts.Homes) {
		sites.addAll()
	}
	// Requests go first, so that an abort is never beaten by the step that it was meant to stop.
	for _, next := range inputs.Requests {
		if err := answer(r, sites, next); err != nil {
			return model.Change{}, err
		}
	}
	if err := eachLine(r, func(m *machine.Machine) error { return takeResults(m, sites, inputs) }); err != nil {
		return model.Change{}, err
	}
	if err := settle(r, sites); err != nil {
		return model.Change{}, err
	}
	var issued []model.Job
	wake := alarm{now: now}
	environments := r.Environments()
	for _, environment := range environments {
		r.In(environment, func(m *machine.Machine) { issued = append(issued, finish(m, len(environments), &wake, r.Events)...) })
	}
	for _, job := range issued {
		sites.add(r.Sites[job.Ticket.Location])
	}
	if sites.all || slices.ContainsFunc(inputs.Results, func(result model.Result) bool { return len(result.Routes) > 0 }) {
		r.NoteShares()
	}
	r.ForgetOldTrails()
	r.ForgetOldShips()
	wake.setForShips(r.App)
	change := record.Changes(sites.has)
	change.Issued, change.Events, change.WakeAt = issued, r.Events, wake.at
	change.Withdrawn = withoutReported(change.Withdrawn, inputs.Results)
	err := record.Share(&change)
	return change, err
}

// eachLine changes the app in each of its environments, up to the first error.
func eachLine(r *machine.Record, change func(*machine.Machine) error) (err error) {
	for _, environment := range r.Environments() {
		if err == nil {
			r.In(environment, func(m *machine.Machine) { err = change(m) })
		}
	}
	return err
}

// answer carries a request out. Its answer comes before the events that it causes, yet gives the phase after them.
func answer(r *machine.Record, sites *scope, next requests.Request) error {
	first := len(r.Events)
	sites.addAll()
	event := requests.CarryOut(r, next)
	if !event.Data.Repeat {
		if err := settle(r, sites); err != nil {
			return err
		}
	}
	requests.Conclude(r, &event.Data)
	r.Events = slices.Insert(r.Events, first, event)
	return nil
}

// takeResults takes in those of the inputs that are about a line's sites.
func takeResults(m *machine.Machine, sites *scope, inputs Inputs) error {
	for _, result := range inputs.Results {
		site := m.Sites[result.Ticket.Location]
		if site == nil {
			continue
		}
		sites.add(site)
		affected := []*model.Site{site}
		// A failed check may abort its run everywhere.
		affectAll := func() {
			sites.addAll()
			affected = m.SortedSites()
		}
		if slices.ContainsFunc(result.Checks, func(check model.CheckReport) bool { return check.Evidence.Verdict == rollout.VerdictFail }) {
			affectAll()
		}
		m.TakeResult(site, result.AsOf(m.Now), affectAll)
		// What a router has confirmed counts, whatever the next result brings.
		if err := sites.steer(m.App, slices.DeleteFunc(affected, func(site *model.Site) bool { return !sites.due(site) })); err != nil {
			return err
		}
	}
	for _, drift := range inputs.Drifts {
		if site := m.Sites[drift.Location]; site != nil {
			sites.add(site)
			routes.TakeDrift(site, drift.Drift, drift.After, m.Now)
		}
	}
	return nil
}

// settle moves everything as far as it can go without news from outside: the runs of each line, and the Ships above them.
func settle(r *machine.Record, sites *scope) error {
	limit := maxSteps + maxStepsPerRun*(len(r.Ships)+len(r.Sites))
	for range limit {
		if err := eachLine(r, func(m *machine.Machine) error { return settleLine(m, sites) }); err != nil {
			return err
		}
		r.AnnounceDropped()
		// The end of a run may let a line move into its environments.
		if r.Regroup(r.Facts.Homes) {
			sites.addAll()
		}
		if !requests.FollowGit(r, sites.addAll) && !requests.HandOn(r, sites.addAll) {
			requests.NoteDeployments(r, sites.add)
			return nil
		}
	}
	return fmt.Errorf("its Ships did not come to rest in %d steps", limit)
}

func settleLine(m *machine.Machine, sites *scope) error {
	for _, site := range m.Sites {
		// Time alone can end the keeping of old versions, and can make a take-back that lacks capacity stuck.
		if machine.EndKeeps(site, m.Now) || site.Short.On && site.TakingBack() {
			sites.addDue(site)
		}
	}
	limit := maxSteps + maxStepsPerRun*(len(m.Versions)+len(m.Sites))
	for range limit {
		if err := sites.steerAll(m.App); err != nil {
			return err
		}
		if !m.Step(sites.addAll) {
			m.Announce()
			return nil
		}
	}
	return fmt.Errorf("its runs did not come to rest in %d steps", limit)
}

// finish returns the jobs of one of some lines, which is at rest, and sets its timers. It gives the line's events what the routers have reported by now.
func finish(m *machine.Machine, lines int, wake *alarm, events []rollout.Event) []model.Job {
	issued := issueJobs(m.App, wake)
	m.ForgetOldRuns(lines)
	if at, killed := forgetAt(m.App); killed && !at.After(m.Now) {
		m.Release()
	}
	wake.setForLine(m.App)
	var serving *rollout.Serving
	for i, event := range events {
		// An answer is stored and repeated, and would grow stale.
		if event.Data.Environment != m.Environment || event.Type == rollout.EventRequestAccepted || event.Type == rollout.EventRequestRejected {
			continue
		}
		if serving == nil {
			serving = status.Summary(m.App.App, m.Now, m.Staffed)
		}
		events[i].Data.Serving = serving
	}
	return issued
}

// withoutReported leaves out the attempts that have left the record because they ended. There is nothing of them to withdraw.
func withoutReported(tickets []model.Ticket, results []model.Result) []model.Ticket {
	reported := make(map[model.Ticket]bool, len(results))
	for _, result := range results {
		reported[result.Ticket] = true
	}
	return slices.DeleteFunc(tickets, func(ticket model.Ticket) bool { return reported[ticket] })
}
