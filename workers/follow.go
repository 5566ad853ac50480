package workers

import (
	"context"
	"slices"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/workers/internal/follow"
)

// follow passes an order for a team's Deployment on once. It stops when the claim is lost, since the next order may undo this one.
func (w *worker) follow(ctx context.Context, a model.Assignment) (*model.FollowReport, error) {
	app, at, order := a.Job.Ticket.App, a.Location, *a.Job.Follow
	if err := allow.CheckNamespace(at, app, order.Namespace); err != nil {
		return nil, model.Faultf(model.Stop, model.ReasonClusterRefused, "%v", err)
	}
	if !kinds.Of(at).InCluster {
		return nil, model.Faultf(model.Stop, model.ReasonCannotFollow, "location %s no longer has a router in a cluster: give it one again", at.Name)
	}
	cluster, err := w.clients.Clusters.Open(at)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*kube.Timeout)
	defer cancel()
	if slices.ContainsFunc(order.Canaries, func(c model.Canary) bool { return c.Urgent }) {
		ctx = kube.Hurry(ctx)
	}
	site := follow.Site{Cluster: cluster, App: app, Follower: "app " + app + " in location " + at.Name, Router: kinds.Of(at), Urgent: a.Job.Lane == model.LaneRollback}
	site.Port = func(ctx context.Context, route model.Route) (int, error) {
		return w.clients.Routers(at).StablePort(ctx, at, route)
	}
	// What it put right before an error is still news: the next look would find nothing wrong.
	report, err := site.CarryOut(ctx, order)
	return &report, err
}

// editedDeployments is the part of a drift check that is about followed Deployments.
func (w *worker) editedDeployments(ctx context.Context, at rollout.Location, wants []model.Want) []model.Drift {
	if !slices.ContainsFunc(wants, func(want model.Want) bool { return want.Follow != nil }) {
		return nil
	}
	cluster, err := w.clients.Clusters.Open(at)
	if err != nil {
		return nil // The routers' survey fails likewise, and tells of it.
	}
	return follow.Edited(ctx, cluster, wants)
}
