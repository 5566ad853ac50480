package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

// Apps is Client's, as far as the events that are kept tell.
func (q *Queue) Apps(ctx context.Context, listing Listing) ([]rollout.AppStatus, error) {
	apps, err := q.told(ctx, "", "", listing.Environment)
	apps = slices.DeleteFunc(apps, func(app rollout.AppStatus) bool { return app.App <= listing.After })
	return apps[:min(len(apps), cmp.Or(listing.Limit, len(apps)))], err
}

// App is Client's, as far as the events that are kept tell.
func (q *Queue) App(ctx context.Context, app, version, environment string) (rollout.AppStatus, error) {
	apps, err := q.told(ctx, app, version, environment)
	if err == nil && len(apps) == 1 && (version == "" || len(apps[0].Versions) > 0) {
		return apps[0], nil
	}
	if version != "" {
		app += " " + version
	}
	if environment != "" {
		app += " in " + environment
	}
	return rollout.AppStatus{}, cmp.Or(err, fmt.Errorf("no event that NATS keeps tells of %s; check the name, or ask the API with --server", app))
}

func (q *Queue) told(ctx context.Context, app, version, environment string) ([]rollout.AppStatus, error) {
	told := status.Told{}
	for event, err := range q.nats.Events(ctx, queue.Filter{App: app}) {
		if err != nil {
			return nil, err
		}
		told.Take(event)
	}
	apps := []rollout.AppStatus{}
	for _, whole := range told.Apps(version, time.Now().UTC()) {
		if part, there := status.Asked(whole, environment); there {
			apps = append(apps, part)
		}
	}
	return apps, nil
}
