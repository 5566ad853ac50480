package weighted

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/internal/router/incluster"
)

// maxConflicts is how often one attempt reads and writes again. Each change of status is a conflict too.
const maxConflicts = 5

type driver struct {
	cluster *kube.Cluster
	settle  time.Duration
	kindOf  func(model.Route) Kind
}

// New returns a driver for a cluster's routes. Settle is the location's.
func New(cluster *kube.Cluster, settle time.Duration, kindOf func(model.Route) Kind) router.Driver {
	return &driver{cluster, settle, kindOf}
}

// Close has nothing to do: the connections are the cluster's.
func (d *driver) Close() {}

func (d *driver) routes(route model.Route) kube.Objects[Object] {
	return objectsOf(d.kindOf(route).Type, true).In(d.cluster, route.Namespace)
}

func (d *driver) Apply(ctx context.Context, want model.Want, route model.Route) (model.RouteState, error) {
	for _, backend := range route.Backends {
		if backend.Active() {
			if _, err := model.ServiceAt(backend.Endpoints[0]); err != nil {
				return model.RouteState{}, err
			}
		}
	}
	stored, unequipped, err := d.write(ctx, want, route)
	if isDown(route, err) {
		return router.Report(route, ""), nil
	}
	if err != nil {
		return model.RouteState{}, err
	}
	report := func(found reading, warnings ...string) model.RouteState {
		state := stateOf(found, route)
		state.Addresses, state.Warnings = endpoints(route), append(warnings, state.Warnings...)
		return state
	}
	if _, err := readBack(stored, want, route); err != nil {
		return report(stored), err
	}
	if incluster.AtRest(route) {
		if err := d.routes(route).Disown(ctx, route.Name); err != nil {
			return report(stored), err
		}
	}
	latest, warnings, unaccepted := d.awaitAcceptance(ctx, route, stored)
	c, err := readBack(latest, want, route)
	if err != nil {
		return report(latest), err
	}
	return report(latest, slices.Concat(c.warnings, unequipped, warnings)...), unaccepted
}

// isDown reports whether a route is to be taken down, and the error says that nothing leads to the app anyway.
func isDown(route model.Route, err error) bool {
	return err != nil && len(route.Backends) == 0 && model.AsFault(err).Reason == model.ReasonRouteNotFound
}

// write returns the route as it is stored. The first try uses the informer's copy, which is safe for a
// compare-and-set. A refusal, or finding nothing to write, is believed only from the API server.
func (d *driver) write(ctx context.Context, want model.Want, route model.Route) (found reading, warnings []string, err error) {
	routes, get := d.routes(route), d.routes(route).Cached
	for try := 0; ; try, get = try+1, routes.Get {
		if found, err = d.read(ctx, route, get); err != nil {
			return found, nil, err
		}
		l, patch, err := d.patch(ctx, found, want, route)
		if patch == nil && try == 0 {
			continue
		}
		// Which policies matter depends on the route as it was read, so each try looks again.
		if err == nil {
			warnings, err = d.equip(ctx, want, l)
		}
		if err != nil || patch == nil {
			return found, warnings, err
		}
		found.Object, err = routes.Patch(ctx, route.Name, patch)
		if try == maxConflicts || !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return found, warnings, err
		}
	}
}

// patch returns the compare-and-set that brings the route to what is wanted, or nil if it is there.
func (d *driver) patch(ctx context.Context, found reading, want model.Want, route model.Route) (*layout, []byte, error) {
	var gone []model.Service
	for _, backend := range route.Backends {
		if service := incluster.ServiceOf(backend); !backend.Active() && service.Name != "" && !d.exists(ctx, service) {
			gone = append(gone, service)
		}
	}
	l, c, err := examine(found, want, route, gone)
	if err == nil && !want.Returning() && c.refusal == nil {
		err = l.checkLaterMatches()
	}
	if err == nil && route.Adopt {
		err = incluster.LookTwice(ctx, func() error { return d.checkAdoption(ctx, l) })
	}
	if err != nil {
		return nil, nil, err
	}
	if incluster.AtRest(route) {
		return l, l.patchToRest(c, want), nil
	}
	noted := string(encode(c.noted))
	if l.holds(c) && kube.GenerationOf(found) == want.Generation && found.Annotations[recordAnnotation] == noted {
		return l, nil, nil
	}
	return l, encode(Fields{
		"metadata": encode(metav1.ObjectMeta{
			ResourceVersion: found.ResourceVersion,
			Annotations:     map[string]string{kube.Generation: strconv.FormatInt(want.Generation, 10), recordAnnotation: noted},
		}),
		"spec": encode(Fields{l.Rules: encode(c.rules)}),
	}), nil
}

// examine works out what a route should hold, unless it is not this want's to write.
func examine(found reading, want model.Want, route model.Route, gone []model.Service) (*layout, *change, error) {
	if found.Object != nil {
		if app := found.record().App; app != "" && app != want.App && !route.Adopt {
			return nil, nil, model.Faultf(model.Stop, model.ReasonForeignObject,
				"%s %s is steered for app %q, not %s: check that no other Location or Tidegate leads to it, then remove its annotation %s",
				found.kind.Kind, route.Claim(route.Name), app, want.App, recordAnnotation)
		}
		if at := kube.GenerationOf(found); at > want.Generation {
			return nil, nil, router.Behind(at, "%s %s is at generation %d, ahead of %d", found.kind.Kind, route.Claim(route.Name), at, want.Generation)
		}
	}
	l, err := newLayout(found, route)
	if err != nil {
		return nil, nil, err
	}
	c, err := l.rewrite(want, gone)
	return l, c, err
}

func readBack(stored reading, want model.Want, route model.Route) (*change, error) {
	l, c, err := examine(stored, want, route, nil)
	if err != nil {
		return nil, err
	}
	if c.refusal != nil {
		return nil, c.refusal
	}
	if difference := l.difference(c); difference != "" {
		return nil, model.Faultf(model.Retry, model.ReasonReadBackDiffers,
			"the cluster accepted the change, but %s: check that no admission webhook or GitOps tool rewrites the %s", difference, l.kind)
	}
	return c, nil
}

func (d *driver) Read(ctx context.Context, want model.Want, route model.Route) (model.RouteState, error) {
	found, err := d.read(ctx, route, d.routes(route).Get)
	if err != nil {
		return model.RouteState{}, err
	}
	state := stateOf(found, route)
	if l, absent := newLayout(found, route); absent == nil {
		state.Allotted = l.shares()
		if c, refused := l.rewrite(want, nil); refused == nil && c.refusal == nil && l.difference(c) == "" {
			state.Allotted = router.WantedShares(route)
		}
	}
	return state, nil
}

func (d *driver) Survey(ctx context.Context) (router.Comparer, error) {
	return d.comparer(ctx, d.listed(ctx)), nil
}

func (d *driver) Glance(ctx context.Context) (router.Comparer, error) {
	listed := d.listed(ctx)
	return d.comparer(ctx, func(ctx context.Context, want model.Want, route model.Route) (reading, error) {
		routes := d.routes(route)
		if !routes.Watched() {
			return listed(ctx, want, route)
		}
		found, err := d.read(ctx, route, routes.Cached)
		switch {
		case err != nil:
			return found, err
		case incluster.AtRest(route) && routes.CachedClaimed(route.Name):
		case !incluster.AtRest(route) && found.Object != nil && kube.GenerationOf(found) == want.Generation, drift(found, want, route) == "":
			return found, nil
		}
		return d.read(ctx, route, routes.Get)
	}), nil
}

// reader gives a survey its routes.
type reader func(context.Context, model.Want, model.Route) (reading, error)

func (d *driver) listed(ctx context.Context) reader {
	routes := incluster.OncePer(func(t router.Type) (incluster.Listing[Object], error) {
		return incluster.List(ctx, d.cluster, objectsOf(t, true)), nil
	})
	return func(ctx context.Context, _ model.Want, route model.Route) (reading, error) {
		listing, _ := routes(d.kindOf(route).Type)
		return d.read(ctx, route, listing.In(route.Namespace))
	}
}

func (d *driver) comparer(ctx context.Context, read reader) router.Comparer {
	policies := incluster.OncePer(func(at policyPlace) (attached, error) { return d.listPolicies(ctx, at) })
	return func(ctx context.Context, want model.Want, route model.Route) (router.Finding, error) {
		found, err := read(ctx, want, route)
		if err != nil {
			return router.Finding{}, err
		}
		finding := router.Finding{Drift: drift(found, want, route), State: new(stateOf(found, route))}
		if l, absent := newLayout(found, route); finding.Drift == "" && absent == nil && !incluster.AtRest(route) {
			// What cannot be read here is the next step's to run into.
			if e, _ := d.inspect(ctx, l, policies); len(e.lacks) > 0 {
				finding.Drift = e.lacks[0].String()
			}
		}
		return finding, nil
	}
}

// drift gives a refusal as the difference, so that the repair runs into it and shows it.
func drift(found reading, want model.Want, route model.Route) string {
	l, c, err := examine(found, want, route, nil)
	switch {
	case isDown(route, err):
		return ""
	case err != nil:
		return err.Error()
	case c.refusal != nil:
		return c.refusal.Error()
	}
	difference := l.difference(c)
	if incluster.AtRest(route) {
		return cmp.Or(difference, l.leftovers(c))
	}
	if difference == "" && (l.noted.App == "" || kube.GenerationOf(found) == 0) {
		return fmt.Sprintf("route %s lacks Tidegate's annotations", route.Name)
	}
	return difference
}
