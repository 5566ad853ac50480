package workers

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/internal/router/incluster"
	"github.com/tidegate/tidegate/internal/router/kinds"
	"github.com/tidegate/tidegate/rollout"
)

// drift only looks, and records what it saw. Repairs are route jobs, with their readiness checks, locks and retries.
func (w *worker) drift(ctx context.Context, a model.Assignment) ([]model.Drift, error) {
	order := a.Job.Drift
	wants, err := w.wantsToCheck(ctx, a.Location.Name, order)
	if err != nil {
		return nil, err
	}
	w.noteConcerns(a.Location, wants...)
	still := slices.DeleteFunc(slices.Clone(wants), func(want model.Want) bool {
		_, moving := slices.BinarySearch(order.Moving, want.App)
		return moving
	})
	drifts, sightings, err := w.clients.Routers(a.Location).Glance(ctx, a.Location, still)
	// The check of all apps, which follows one of some, tells status.
	if len(order.Only) == 0 {
		if silence := w.pingCluster(ctx, a.Location); silence != nil {
			sightings, err = nil, cmp.Or(err, silence) // What the informers have is then of unknown age.
		}
		w.recordSurvey(ctx, a, sightings, err)
	}
	return append(drifts, w.editedDeployments(ctx, a.Location, wants)...), err
}

func (w *worker) wantsToCheck(ctx context.Context, location string, order model.DriftOrder) ([]model.Want, error) {
	if len(order.Only) > 0 {
		return w.Store.WantsOf(ctx, location, order.Only)
	}
	return w.Store.Wants(ctx, location)
}

func (w *worker) recordSurvey(ctx context.Context, a model.Assignment, sightings []model.Sighting, fault error) {
	// Dated by the claim, which came before the wants were read: a change made during the check then has the later read-back.
	survey := model.Survey{At: a.ClaimedAt}
	if fault != nil {
		survey.Fault = model.AsFault(fault)
	}
	if err := w.Store.RecordSurvey(ctx, a.Job.Ticket, survey, sightings); err != nil {
		w.Log.Warn().Err(err).Str("location", a.Location.Name).Msg("cannot record what the router has; status will call it unknown")
	}
}

// pingCluster tells a cluster in which nothing changes from one that has fallen silent, which informers cannot.
func (w *worker) pingCluster(ctx context.Context, at rollout.Location) error {
	if !kinds.Of(at).InCluster {
		return nil
	}
	cluster, err := w.clients.Clusters.Open(at)
	if err != nil {
		return err
	}
	return cluster.Ping(ctx)
}

// noteConcerns has an edit of the objects that some wants name bring a check of their app alone.
func (w *worker) noteConcerns(at rollout.Location, wants ...model.Want) {
	if !kinds.Of(at).InCluster {
		return
	}
	cluster, err := w.clients.Clusters.Open(at)
	if err != nil {
		return // The job fails likewise, and tells of it.
	}
	for _, want := range wants {
		for _, route := range want.Routes {
			cluster.Concern(want.App, route.Namespace, route.Name, route.StableService)
			for _, backend := range route.Backends {
				cluster.Concern(want.App, route.Namespace, incluster.ServiceOf(backend).Name)
			}
		}
	}
}

func (w *worker) edited(location string) {
	if err := w.Broker.Edited(location); err != nil {
		w.Log.Debug().Err(err).Str("location", location).Msg("edit not reported; the next drift check will find it")
	}
}

// catchUp has the pool's clusters checked now. The worker before this one may have been the only one to watch them, and a check starts the watches.
func (w *worker) catchUp(ctx context.Context) {
	locations, err := w.Store.BareLocations(ctx)
	if err != nil {
		w.Log.Debug().Err(err).Msg("cannot list the clusters; their next drift checks will find any edit")
	}
	for _, at := range locations {
		if at.Kubernetes != nil && plan.Pool(at.Location) == w.Process.Pool {
			w.edited(at.Name)
		}
	}
}
