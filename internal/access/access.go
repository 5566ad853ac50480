// Package access decides who a caller is and what they may do. Each Refuse function returns the sentence that refuses
// a caller, or "" if they may go ahead.
package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// roles run from the least to the most powerful. Each may do all that those before it may.
var roles = []rollout.Role{rollout.RoleViewer, rollout.RoleDeployer, rollout.RoleApprover, rollout.RoleAdmin}

// Anyone is the caller of an API that is open, who has no name and may do everything.
func Anyone() rollout.Caller {
	return rollout.Caller{Rights: []rollout.Right{{Role: rollout.RoleAdmin}}}
}

// Holder is the caller who brings a token.
func Holder(token rollout.Token) rollout.Caller {
	return rollout.Caller{Name: token.Name, ExpiresAt: token.ExpiresAt, Rights: []rollout.Right{{Role: token.Role, Apps: token.Apps, Environments: token.Environments}}}
}

// rights are some of one caller's.
type rights []rollout.Right

func (rs rights) atLeast(needed rollout.Role) rights {
	return slices.DeleteFunc(slices.Clone(rs), func(r rollout.Right) bool { return slices.Index(roles, r.Role) < slices.Index(roles, needed) })
}

// over keeps those that let their holder act on an app. For no app, it keeps all that let them act.
func (rs rights) over(app string) rights {
	return slices.DeleteFunc(rs.atLeast(rollout.RoleDeployer), func(r rollout.Right) bool {
		everyApp := len(r.Apps) == 0 && r.Role != rollout.RoleDeployer
		return app != "" && !everyApp && !slices.Contains(r.Apps, app)
	})
}

func (rs rights) highest() (role rollout.Role) {
	for _, r := range rs {
		if slices.Index(roles, r.Role) > slices.Index(roles, role) {
			role = r.Role
		}
	}
	return role
}

// environments returns the only ones that the rights reach, or none if they reach all.
func (rs rights) environments() (names []string) {
	for _, r := range rs {
		if len(r.Environments) == 0 {
			return nil
		}
		names = append(names, r.Environments...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (rs rights) apps() (names []string) {
	for _, r := range rs {
		names = append(names, r.Apps...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// AuthorityOf returns what the scheduler is told of a caller who sends a document about an app, or about none.
// Rights over other apps lend nothing to it. Only a plan can be about an app that no right covers, and then all count.
func AuthorityOf(caller rollout.Caller, app string) model.Authority {
	held := rights(caller.Rights).over(app)
	if len(held) == 0 {
		held = caller.Rights
	}
	return model.Authority{Role: held.highest(), Environments: held.environments(), ApprovesIn: held.atLeast(rollout.RoleApprover).environments()}
}

// refuse words a refusal, and the way to get what is lacking, such as "for that app".
func refuse(caller rollout.Caller, refusal, lacking string) string {
	if caller.Provider == "" {
		return fmt.Sprintf("The token %s %s. Use a token %s.", caller.Name, refusal, lacking)
	}
	return fmt.Sprintf("%s %s. Ask an admin for a sign-in rule %s.", caller.Name, refusal, lacking)
}

// RefuseRole refuses a caller whose every role is below the one needed for what, such as "override a freeze".
func RefuseRole(caller rollout.Caller, needed rollout.Role, what string) string {
	held := rights(caller.Rights)
	if len(held.atLeast(needed)) > 0 {
		return ""
	}
	return refuse(caller, fmt.Sprintf("has the role %s, and may not %s", held.highest(), what), "with the role "+string(needed))
}

// RefuseApp refuses a caller whose rights are over other apps.
func RefuseApp(caller rollout.Caller, app string) string {
	held := rights(caller.Rights)
	if len(held.over(app)) > 0 {
		return ""
	}
	return refuse(caller, fmt.Sprintf("may not act on %.80q, only on %.200s", app, strings.Join(held.apps(), ", ")), "for that app")
}

// RefuseEnvironment refuses a caller whose rights over an app are limited to other environments. The default one is "".
func RefuseEnvironment(caller rollout.Caller, app, environment string) string {
	environment = cmp.Or(environment, rollout.DefaultEnvironment)
	only := AuthorityOf(caller, app).Environments
	if len(only) == 0 || slices.Contains(only, environment) {
		return ""
	}
	return refuse(caller, fmt.Sprintf("may not act in %s, only in %.200s", environment, strings.Join(only, ", ")), "for that environment")
}

// RefuseDocument refuses a document that is only for admins, or is about another caller's app.
// Only the scheduler knows which environments a document reaches, so it keeps a caller to their own.
func RefuseDocument(caller rollout.Caller, d rollout.Document) string {
	switch {
	case d.App() == "":
		return RefuseRole(caller, rollout.RoleAdmin, "send a "+d.Kind())
	case d.Command != nil && d.Command.Policy:
		return RefuseRole(caller, rollout.RoleAdmin, "override a policy")
	case d.Command != nil && d.Command.Action == rollout.ActionOverride:
		return RefuseRole(caller, rollout.RoleAdmin, "override a freeze")
	}
	return RefuseApp(caller, d.App())
}

// NeedsGrant reports whether a caller's role could get a document past the scheduler that a deployer's would not.
// An abort never waits for such a record.
func NeedsGrant(caller rollout.Caller, d rollout.Document) bool {
	openToAll := []rollout.Action{rollout.ActionAbort, rollout.ActionPause, rollout.ActionReplay, rollout.ActionDrop}
	steers := d.Weights != nil || d.Endpoints != nil || d.Command != nil && !slices.Contains(openToAll, d.Command.Action)
	changesRules := d.Policy != nil || d.Environment != nil || d.Delete != nil && d.Delete.Policy+d.Delete.Environment != ""
	return len(rights(caller.Rights).over(d.App()).atLeast(rollout.RoleApprover)) > 0 && (steers || changesRules)
}
