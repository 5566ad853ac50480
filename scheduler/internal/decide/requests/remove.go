package requests

import (
	"slices"

	"github.com/tidegate/tidegate/internal/core/follow"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
)

// kill takes an app's routes down, in all its locations or in one, and then removes its workloads.
func kill(c command) *answer {
	if len(c.app.SitesWhere(follow.Is)) > 0 {
		return reject("FollowsDeployment", "The Deployment and routes of %s are not Tidegate's to take down. Scale it to 0 or remove it in Git, and run `tidegate release %s`.", c.app.Name, c.app.Args())
	}
	if c.Location == "" {
		mixed := say.MixedHosts(c.app.SortedSites())
		newest, changed := c.app.Kill(model.Standing{Phase: rollout.PhaseKilled, Reason: "Killed", Message: c.doneBy("Killed") + mixed})
		if !changed {
			return unchanged(c.app.LatestRun(""), "%s is on no router.", c.app.Name)
		}
		return accept(newest, "Killed", "Taking %s down everywhere%s.%s", c.app.Name, c.inEnvironment(), mixed)
	}
	site, refusal := siteAtRest(c)
	if site == nil {
		return refusal
	}
	if len(site.Merges) > 0 {
		return reject("GlobalLocation", "%s has the global router of %s. Kill the whole app, or release this location.", c.Location, c.app.Name)
	}
	machine.KillIn(site)
	if v := c.app.Newest(func(v *model.Version) bool { return v.Standing.Phase != rollout.PhaseSuperseded }); v != nil && !slices.Contains(v.KilledIn, c.Location) {
		v.KilledIn = append(v.KilledIn, c.Location)
	}
	return accept(nil, "Killed", "Taking %s down in %s.%s", c.app.Name, c.Location, say.MixedHosts([]*model.Site{site}))
}

// release forgets an app, or its part in one location, and leaves routers and workloads as they are.
// A take-back that can never finish, because its location is gone, is got rid of by releasing that location.
func release(c command) *answer {
	if len(c.app.SitesWhere(follow.Is)) > 0 {
		return releaseFollowed(c)
	}
	mixed := ""
	if c.Location != "" {
		site, refusal := siteAtRest(c)
		if site == nil {
			return refusal
		}
		mixed = say.MixedHosts([]*model.Site{site})
		if others := c.app.SitesWhere(func(other *model.Site) bool { return other != site && len(other.Members) > 0 }); len(others) > 0 {
			delete(c.app.Sites, c.Location)
			return accept(nil, "Released", "Tidegate no longer manages %s in %s, and has left that router as it is.%s", c.app.Name, c.Location, mixed)
		}
	} else if v := unfinished(c.app.App, (*model.Version).Unfinished); v != nil {
		return refuseMidRollout(c, v)
	}
	c.app.Release()
	return accept(nil, "Released", "Tidegate no longer manages %s%s, has deleted its history, and has left its routers as they are.%s", c.app.Name, c.inEnvironment(), mixed)
}

// siteAtRest returns the command's site if no rollout is going forward there, or else the answer to give.
func siteAtRest(c command) (*model.Site, *answer) {
	site := c.app.Sites[c.Location]
	if site == nil {
		return nil, unchanged(nil, "%s is not in %s.", c.app.Name, c.Location)
	}
	for _, m := range site.Members {
		if v := c.app.Version(m.Number); v.Advancing() && m.OnTrial() {
			return nil, refuseMidRollout(c, v)
		}
	}
	return site, nil
}

func refuseMidRollout(c command, v *model.Version) *answer {
	return reject("RolloutUnfinished", "The rollout of %s has not finished. Wait for it, or run `tidegate abort %s` first.", v.Name, c.app.Args())
}
