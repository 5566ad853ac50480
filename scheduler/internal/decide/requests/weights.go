package requests

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

func setWeights(m *machine.Machine, request Request) *answer {
	document := request.Document.Weights
	if sites := m.SitesWhere(hosts.Unfinished); len(sites) > 0 {
		return reject("ReleaseInPlace", "In %s the traffic follows the hosts of a release in place, so weights cannot steer it. Use `tidegate goto`, `pause` or `abort`.", listSites(sites))
	}
	var live []*model.Version
	for run := range m.Runs() {
		if run.Stage == model.StageQueued || run.TakesBack() || run.Immediate && run.Advancing() {
			return reject("RolloutUnfinished", "Weights must wait until %s has finished this: %s", run.Name, run.Standing.Message)
		}
		if run.Everywhere().Any(weights.Live) {
			live = append(live, run.Version)
		}
	}
	goals, problems := goalsOf(document, live)
	if len(problems) > 0 {
		return rejectDocument("UnknownVersion", problems...)
	}
	asked := &model.Weights{RequestID: request.ID, Actor: request.Actor, Goals: goals}
	if document.Increment > 0 && document.Interval > 0 {
		asked.Increment, asked.Interval = traffic.FromPercent(document.Increment), time.Duration(document.Interval)
	}
	header := model.Header{Versions: m.Versions, Weights: asked}
	for _, site := range m.SortedSites() {
		if tooManyVersions(m.App, site, 0, func(member *model.Member) bool {
			return header.Goal(site, member) > 0 || asked.Increment > 0 && site.Want.Share(member.Routes[0].Name, member.Version) > 0
		}) {
			return reject("TooManyVersions", "The router of %s serves at most %d versions at once, counting those that increments have yet to drain. Give traffic to fewer.",
				site.Location, kinds.Of(m.Location(site)).Versions)
		}
	}
	m.SetWeights(asked)
	partial := m.SitesWhere(func(site *model.Site) bool { return len(site.Members) > 0 && lacksAGoal(m.App, site) })
	return accept(nil, "Submitted", "Moving %s to %s.%s", m.Name, say.Goals(m.App),
		say.If(len(partial) > 0, " Not all of them are live in "+listSites(partial)+", where those that are share the traffic."))
}

// goalsOf gives each named version's share to its newest live run.
func goalsOf(document *rollout.Weights, live []*model.Version) (map[int]traffic.Share, []rollout.Problem) {
	newest := map[string]int{}
	for i, v := range live {
		if !v.Withdrawn() {
			newest[v.Name] = i
		}
	}
	var problems []rollout.Problem
	parts := make([]float64, len(live))
	for _, name := range slices.Sorted(maps.Keys(document.Weights)) {
		if i, found := newest[name]; found {
			parts[i] = document.Weights[name]
		} else if document.Weights[name] > 0 {
			problems = append(problems, rollout.Problem{Field: problem.Key("weights", name), Message: fmt.Sprintf(
				"%s is not live: use a version that is rolling out, serving or kept (%s), or roll it out first", name, say.List(slices.Sorted(maps.Keys(newest))))})
		}
	}
	goals := map[int]traffic.Share{}
	for i, share := range traffic.Normalize(parts) {
		goals[live[i].Number] = share
	}
	return goals, problem.Bound(problems)
}

// tooManyVersions reports whether a site's router cannot serve the versions of some members at once, and some more.
func tooManyVersions(app *core.App, site *model.Site, more int, counts func(*model.Member) bool) bool {
	versions := map[string]bool{}
	for _, m := range site.Members {
		if counts(m) {
			versions[m.Version] = true
		}
	}
	limit := kinds.Of(app.Location(site)).Versions
	return limit > 0 && len(versions)+more > limit
}

// lacksAGoal reports whether some version that the weights give traffic is not live in a site.
func lacksAGoal(app *core.App, site *model.Site) bool {
	for number, goal := range app.Weights.Goals {
		name := app.Version(number).Name
		if goal > 0 && !site.Has(func(m *model.Member) bool { return m.Held && m.Version == name && app.Goal(site, m) > 0 }) {
			return true
		}
	}
	return false
}

func pauseWeights(c command, v *model.Version) *answer {
	if c.app.Weights == nil {
		return unchanged(v, "no traffic is moving.")
	}
	if c.app.Weights.Paused {
		return unchanged(v, "the move to %s is already paused.", say.Goals(c.app.App))
	}
	c.app.Weights.Paused = true
	return accept(v, "Paused", "Paused the move to %s.", say.Goals(c.app.App))
}

func resumeWeights(c command, v *model.Version) *answer {
	if c.app.Weights != nil && c.app.Weights.Paused {
		c.app.Weights.Paused = false
		return accept(v, "Resumed", "Resumed the move to %s.%s", say.Goals(c.app.App), say.WeightsStillHeld(c.app.App))
	}
	// Dropping the weights moves traffic at once.
	if freeze := weights.Freeze(c.app.App); freeze != nil {
		return reject("Frozen", "The weights stay while freeze %s lasts. Resume after it, or send the weights again and run `tidegate override %s --reason TEXT` first.", freeze.Name, c.app.Args())
	}
	c.app.ResumePlans()
	return accept(v, "Resumed", "The weights are dropped, and the versions of %s follow their plans again.", c.app.Name)
}

func listSites(sites []*model.Site) string {
	names := make([]string, len(sites))
	for i, site := range sites {
		names[i] = site.Location
	}
	return say.List(names)
}
