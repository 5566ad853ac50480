package requests

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

const reasonForbidden = "Forbidden"

// refuseOutside refuses a sender who is limited to other environments, or returns nil.
func (r Request) refuseOutside(environments ...string) *answer {
	for _, environment := range environments {
		if len(r.Environments) > 0 && !slices.Contains(r.Environments, cmp.Or(environment, rollout.DefaultEnvironment)) {
			who, remedy := "The token "+r.Actor, "Use a token"
			if r.signedIn() {
				who, remedy = r.Actor, "Ask an admin for a sign-in rule"
			}
			return reject(reasonForbidden, "%s may act only in %s, not in %s. %s for that environment%s.",
				who, strings.Join(r.Environments, ", "), say.Environment(environment), remedy, say.If(r.Document.Ship != nil, ", or stop the Ship earlier with --to"))
		}
	}
	return nil
}

// signedIn is for wording alone. A provider's callers have a colon in their names, and no token has.
func (r Request) signedIn() bool { return strings.Contains(r.Actor, ":") }

func (r Request) forbid(what, role string) *answer {
	if r.signedIn() {
		return reject(reasonForbidden, "%s needs the role %s, used through the API.", what, role)
	}
	return reject(reasonForbidden, "%s needs a token with the role %s, used through the API.", what, role)
}

func (r Request) approves(environment string) bool {
	return r.Role == rollout.RoleAdmin || r.Role == rollout.RoleApprover && (len(r.ApprovesIn) == 0 || slices.Contains(r.ApprovesIn, environment))
}

// refuseUnlessApprover is for what gives traffic out of turn in a protected environment, to a version that has a sender.
func (r Request) refuseUnlessApprover(what, environment, version, sender string) *answer {
	switch {
	case !r.approves(environment):
		return r.forbid(what+" in "+environment+", which is protected,", "approver or admin")
	case sender == r.Actor:
		return reject(reasonForbidden, "%s is protected, and %s sent %s. Have another approver do this.", environment, sender, version)
	}
	return nil
}

// refuseSender refuses a Command or Weights for a line that its sender may not give there, or returns nil.
func refuseSender(r *machine.Record, request Request, environment string) *answer {
	environments := reach(r, request, environment)
	if refusal := request.refuseOutside(environments...); refusal != nil {
		return refusal
	}
	environments = slices.DeleteFunc(slices.Clone(environments), func(name string) bool { return !r.Facts.Environments[name].Protected })
	if len(environments) == 0 {
		return nil
	}
	// The sender must be an approver in all of them, so one in which they are not speaks for the rest.
	i := max(0, slices.IndexFunc(environments, func(name string) bool { return !request.approves(name) }))
	line, protected := r.View(environment), environments[i]
	if c := request.Document.Command; c != nil && c.Action == rollout.ActionOverride && request.Role != rollout.RoleAdmin {
		return request.forbid("Overriding a freeze in "+protected+", which is protected,", "admin")
	}
	what, favours := outOfTurn(line, request)
	if what == "" {
		return nil
	}
	if own := line.Newest(func(v *model.Version) bool {
		return v.Advancing() && v.Restores == 0 && v.Actor == request.Actor && favours(v)
	}); own != nil {
		return request.refuseUnlessApprover(what, protected, own.Name, own.Actor)
	}
	return request.refuseUnlessApprover(what, protected, "", "")
}

// outOfTurn names what a request does that a protected environment keeps for approvers, or gives "". The test is for the runs that it would give traffic.
func outOfTurn(line *core.App, request Request) (what string, favours func(*model.Version) bool) {
	none := func(*model.Version) bool { return false }
	if asked := request.Document.Weights; asked != nil {
		return "Setting weights", func(v *model.Version) bool { return asked.Weights[v.Name] > 0 }
	}
	c := command{&machine.Machine{App: line}, request, request.Document.Command}
	v := unfinished(line, c.means)
	meant := func(other *model.Version) bool { return other == v }
	switch c.Action {
	case rollout.ActionApprove:
		return "Approving", func(v *model.Version) bool { return v.Stage == model.StageApprove && c.means(v) }
	case rollout.ActionPromote:
		return "Promoting", meant
	case rollout.ActionGoto:
		if v != nil {
			step, _ := plan.StepIndex(line.Specs[v.Number].Plan.Waves[v.Wave].Steps, c.Step)
			return say.If(step > v.Step, "Going to a later step"), meant
		}
	case rollout.ActionResume:
		held := len(weights.HeldSites(line)) > 0 && (v == nil || v.Stage == model.StageWeights)
		return say.If(held, "Resuming or dropping weights"), none
	case rollout.ActionKill, rollout.ActionRelease:
		return "Taking an app down or releasing it", none
	case rollout.ActionRollback:
		return say.If(skipsAVersion(c), "Rolling back past the version that completed before"), none
	}
	return "", none
}

// skipsAVersion reports whether a rollback names another version than the one that it would go back to by itself.
func skipsAVersion(c command) bool {
	left, sites := toLeave(c)
	if c.Version == "" || left == nil || left.Name == c.Version {
		return false
	}
	return slices.ContainsFunc(sites, func(site *model.Site) bool {
		named := earlierIn(c.app.App, left, site, c.Version)
		return named != nil && named != earlierIn(c.app.App, left, site, "")
	})
}
