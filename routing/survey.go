package routing

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/incluster"
	"github.com/tidegate/tidegate/internal/router/remote"
	"github.com/tidegate/tidegate/rollout"
)

// comparisonsAtOnce matters where a comparison waits for DNS, or for a router that has no listing.
const comparisonsAtOnce = 8

// Survey lists the router once and writes nothing. It returns the wants that Apply would change or
// that the router is ahead of, and for each want, in order, its routes as the router has them.
// When only some routes or instances cannot be read, it returns what it found together with the error.
func (r *Routers) Survey(ctx context.Context, location rollout.Location, wants []model.Want) ([]model.Drift, []model.Sighting, error) {
	return r.survey(ctx, location, wants, func(driver router.Driver) (router.Comparer, error) { return driver.Survey(ctx) })
}

// Glance is Survey, except that a router in a cluster is read from its informers, which may be a moment behind.
func (r *Routers) Glance(ctx context.Context, location rollout.Location, wants []model.Want) ([]model.Drift, []model.Sighting, error) {
	return r.survey(ctx, location, wants, func(driver router.Driver) (router.Comparer, error) {
		if watching, is := driver.(incluster.Glancer); is {
			return watching.Glance(ctx)
		}
		return driver.Survey(ctx)
	})
}

func (r *Routers) survey(ctx context.Context, location rollout.Location, wants []model.Want, begin func(router.Driver) (router.Comparer, error)) ([]model.Drift, []model.Sighting, error) {
	driver, err := r.open(location)
	if err != nil || len(wants) == 0 {
		return nil, nil, err
	}
	compare, err := begin(driver)
	if err != nil {
		return nil, nil, err
	}
	drifts, sightings := make([]model.Drift, len(wants)), make([]model.Sighting, len(wants))
	err = remote.Each(len(wants), comparisonsAtOnce, func(i int) (err error) {
		drifts[i], sightings[i], err = compareRoutes(ctx, compare, wants[i])
		return err
	})
	return slices.DeleteFunc(drifts, func(d model.Drift) bool { return d.Detail == "" }), sightings, err
}

// Drifted returns only the drift that Survey finds.
func (r *Routers) Drifted(ctx context.Context, location rollout.Location, wants []model.Want) ([]model.Drift, error) {
	drifts, _, err := r.Survey(ctx, location, wants)
	return drifts, err
}

// compareRoutes gives the first drift. If there is one it drops any error, which the repair will meet and report.
func compareRoutes(ctx context.Context, compare router.Comparer, want model.Want) (model.Drift, model.Sighting, error) {
	drift, sighting := model.Drift{App: want.App, Generation: want.Generation}, model.Sighting{App: want.App}
	var failure error
	for _, route := range want.Routes {
		found, err := compare(ctx, want, route)
		drift.Detail, failure = cmp.Or(drift.Detail, model.Clip(found.Drift)), cmp.Or(failure, err)
		if found.State != nil {
			found.State.Name = route.Name
			sighting.Routes = append(sighting.Routes, *found.State)
		}
	}
	if drift.Detail != "" {
		failure = nil
	}
	return drift, sighting, failure
}
