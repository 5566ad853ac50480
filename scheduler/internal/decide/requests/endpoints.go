package requests

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/hosts"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

// changeEndpoints adds and removes hosts of a live version, and leaves its run as it is.
func changeEndpoints(r *machine.Record, request Request) (verdict *answer) {
	asked := request.Document.Endpoints
	site := r.Sites[asked.Location]
	if site == nil {
		return reject("UnknownLocation", "%s is not in %s. `tidegate status %[1]s` lists its locations.", r.Name, asked.Location)
	}
	home := r.Facts.Homes[site.Location]
	if refusal := request.refuseOutside(home); refusal != nil {
		return refusal.in(site.Environment)
	}
	r.In(site.Environment, func(m *machine.Machine) { verdict = changeHosts(m, site, request) })
	return verdict.in(site.Environment)
}

func changeHosts(m *machine.Machine, site *model.Site, request Request) *answer {
	asked := *request.Document.Endpoints
	member := hosts.Live(site, asked.Version)
	if refusal := refuseMember(m.App, site, member, asked); refusal != nil {
		return refusal
	}
	asked, refusal := whatIsLeft(m.App, site, asked)
	v, unknown := m.Version(member.Number), ""
	// That is no error, since a request may be repeated. But it may be a typing mistake, and the real host about to be switched off.
	if absent := slices.DeleteFunc(slices.Clone(request.Document.Endpoints.Remove), func(address string) bool { return slices.Contains(asked.Remove, address) }); len(absent) > 0 {
		unknown = fmt.Sprintf(" Warning: there is no host %s to remove. Those of %s are %s.", say.List(absent), member.Version, cmp.Or(say.ListUpTo(member.Hosts(), 8), "none"))
	}
	if refusal == nil && len(asked.Add)+len(asked.Remove) == 0 {
		return unchanged(v, "the hosts of %s in %s are as you ask.%s", asked.Version, site.Location, unknown)
	}
	if refusal = cmp.Or(refusal, refuseAdding(m.App, site, member, asked), refuseUnapproved(m.App, site, request, asked)); refusal != nil {
		return refusal
	}
	if route := hosts.WouldEmpty(site, member, asked.Remove, asked.Route); route != "" && !joins(site, member, asked, route) {
		return reject("LastHost", "That would remove a version's last host on route %s in %s. Add another in the same request, or first move the version's traffic elsewhere.", route, site.Location)
	}
	message := sayChange(site, member, asked)
	m.ChangeHosts(site, member, asked.Add, model.HostRequest{ID: request.ID, Actor: request.Actor, Replaces: asked.Remove, Route: asked.Route})
	return accept(v, "Submitted", "%s%s", message, unknown)
}

func refuseMember(app *core.App, site *model.Site, member *model.Member, asked rollout.Endpoints) *answer {
	switch {
	case kinds.Of(app.Location(site)).InCluster:
		return reject("InCluster", "The router of %s is in a cluster, where a version's Service decides which pods serve. Scale or change its Deployment instead.", site.Location)
	case member == nil:
		var live []string
		for _, other := range site.Members {
			if other == hosts.Live(site, other.Version) {
				live = append(live, other.Version)
			}
		}
		return reject("UnknownVersion", "%s is not live in %s. Name a version that is rolling out, serving or kept there%s.", asked.Version, site.Location, say.If(len(live) > 0, ": "+say.List(live)))
	case !member.InPlace && site.Has(func(twin *model.Member) bool {
		return twin.Version == member.Version && !member.Completed && twin.Completed && !slices.Equal(twin.Hosts(), member.Hosts())
	}):
		return reject("RolloutUnfinished", "%s was sent again with other hosts, and that has not finished. Wait for it, or run `tidegate abort %s` first.", asked.Version, app.Args())
	case asked.Route == "":
	case member.Endpoints(asked.Route) == nil:
		return reject("UnknownRoute", "%s has no route %s in %s. `tidegate status %s` lists its routes.", asked.Version, asked.Route, site.Location, app.Name)
	case len(member.Routes) > 1 && plan.InPlace(app.Specs[member.Number].Rollout.Workload):
		return reject("ReleaseInPlace", "%s is released in place, so each of its hosts is on all its routes. Name no route, and give the address on the first.", asked.Version)
	}
	return nil
}

// whatIsLeft drops from a request what is so already, and keeps what is only on its way. In a pool, a host is removed from whichever version has it by now.
func whatIsLeft(app *core.App, site *model.Site, asked rollout.Endpoints) (left rollout.Endpoints, refusal *answer) {
	left = asked
	left.Add, left.Remove = nil, nil
	for i, address := range slices.Concat(asked.Add, asked.Remove) {
		holder, moving, adding := hosts.Holder(site, asked.Version, address, asked.Route), hosts.Moving(site, address, asked.Route), i < len(asked.Add)
		switch {
		case holder != nil && holder.Version != asked.Version && (adding || hosts.PoolOf(site) == nil):
			return left, reject("HostInUse", "%s is a host of %s in %s, not of %s. To move it, first remove it from %[2]s.", address, holder.Version, site.Location, asked.Version)
		case holder != nil && plan.InPlace(app.Specs[holder.Number].Rollout.Workload) && hosts.Index(holder.Hosts(), address) < 0 && (moving == nil || hosts.Index(moving.Routes[0].Endpoints, address) < 0):
			return left, reject("ReleaseInPlace", "%s is released in place, so a host moves with all its routes. Give its address on route %s, in place of %s.", holder.Version, holder.Routes[0].Name, address)
		case adding && moving != nil && moving.Removed && moving.Stage == model.HostDeploying:
			return left, reject("HostInUse", "%s is still being deployed on %s. Add the host once that has ended, to the version that it then runs.", moving.Version, address)
		case adding && (holder == nil || moving != nil && moving.Request != nil):
			left.Add = append(left.Add, address)
		case !adding && (holder != nil || moving != nil):
			left.Remove = append(left.Remove, address)
		}
	}
	return left, nil
}

func refuseAdding(app *core.App, site *model.Site, member *model.Member, asked rollout.Endpoints) *answer {
	if len(asked.Add) == 0 {
		return nil
	}
	document := app.Specs[member.Number].Rollout
	switch {
	case member.Leaving:
		return reject("VersionLeaving", "%s is being taken back in %s, and gets no new host. Add it to the version that it is to serve.", member.Version, site.Location)
	case member.InPlace && member.Target == 0:
		return reject("NotYetDeployed", "%s is to have no host in %s yet. Add one that runs the version before it, and it is released with the others.", member.Version, site.Location)
	}
	added := make([][]string, len(member.Routes))
	for _, address := range asked.Add {
		routes, others := hosts.RoutesFor(site, member, address, asked.Route)
		if len(others) > 0 && plan.InPlace(document.Workload) {
			return reject("UnknownPort", "The other hosts do not show where %s would serve route %s. Give it the port that they have on the first route.", address, others[0])
		}
		for _, route := range routes {
			i := slices.IndexFunc(member.Routes, func(r model.MemberRoute) bool { return r.Name == route.Name })
			added[i] = append(added[i], route.Endpoints...)
		}
	}
	has := len(member.Endpoints(cmp.Or(asked.Route, member.Routes[0].Name)))
	if hosts.PoolOf(site) != nil {
		has = len(hosts.All(site))
	}
	has += site.Hosts.Count(func(h *model.Host) bool { return h.Joining })
	if problems := validate.Hosts(document, added, has, app.Location(site), app.Fleet()); len(problems) > 0 {
		return rejectInvalid([]rollout.Problem{{Field: "add", Message: problems[0].Message}})
	}
	return nil
}

// refuseUnapproved keeps for approvers what gives code traffic out of turn in a protected environment: a new host, or fewer beside a version on trial.
func refuseUnapproved(app *core.App, site *model.Site, request Request, asked rollout.Endpoints) *answer {
	home, pool := app.Facts.Homes[site.Location], hosts.PoolOf(site)
	switch {
	case !app.Facts.Environments[home].Protected:
	case len(asked.Add) > 0:
		return request.refuseUnlessApprover("Adding a host", home, "", "")
	case pool != nil && pool.Lead != nil && pool.Lead.OnTrial() && len(common(asked.Remove, pool.Base.Hosts())) > 0:
		return request.refuseUnlessApprover("Raising the share of "+pool.Lead.Version+" by removing a host", home, pool.Lead.Version, app.RunOf(pool.Lead).Actor)
	}
	return nil
}

// joins reports whether a request adds a host to a route.
func joins(site *model.Site, member *model.Member, asked rollout.Endpoints, route string) bool {
	return slices.ContainsFunc(asked.Add, func(address string) bool {
		_, others := hosts.RoutesFor(site, member, address, asked.Route)
		return !slices.Contains(others, route)
	})
}

func sayChange(site *model.Site, member *model.Member, asked rollout.Endpoints) string {
	if len(asked.Add) == 0 {
		return fmt.Sprintf("Draining and removing %s in %s.", say.List(asked.Remove), site.Location)
	}
	_, others := hosts.RoutesFor(site, member, asked.Add[0], asked.Route)
	return fmt.Sprintf("Adding %s to %s in %s, once checked.", say.List(asked.Add), member.Version, site.Location) +
		say.If(len(asked.Remove) > 0, " Then draining and removing "+say.List(asked.Remove)+".") +
		say.If(len(others) > 0 && asked.Route == "", " That leaves out route "+say.List(others)+", which has other hosts: to add one there, name the route.")
}
