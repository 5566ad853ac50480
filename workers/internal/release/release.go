// Package release is the workload driver for clusters. It installs each version's chart or
// manifests beside the others, and keeps an inventory there by which it scales and removes them.
package release

import (
	"cmp"
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidegate/tidegate/internal/allow"
	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/plan"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/workers/internal/chart"
)

// maxPasses bounds how often a call starts over. Controllers write statuses all the time, and so fail many a compare-and-set.
const maxPasses = 5

var (
	configMaps  = kube.Kind[corev1.ConfigMap]{Name: "ConfigMap", Resource: corev1.SchemeGroupVersion.WithResource("configmaps")}
	deployments = kube.Deployments
	autoscalers = kube.Kind[autoscalingv2.HorizontalPodAutoscaler]{
		Name: "HorizontalPodAutoscaler", Resource: autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"),
	}
)

// Driver is a workload.Driver for one location's cluster.
type Driver struct {
	// Patience is how long Ensure may wait for pods that it has just asked for, where a watch tells of them.
	Patience time.Duration

	cluster     *kube.Cluster
	location    rollout.Location
	charts      chart.Fetcher
	orderStands OrderStands
}

// OrderStands reports whether the job in hand is still this worker's: neither withdrawn nor given up on.
type OrderStands func(context.Context) (bool, error)

// Open returns a location's driver for one job. It makes no connection yet.
func Open(clusters *kube.Clusters, dialer outbound.Dialer, chartDirs []string, location rollout.Location, stands OrderStands) (*Driver, error) {
	cluster, err := clusters.Open(location)
	if err != nil {
		return nil, err
	}
	d := &Driver{cluster: cluster, location: location, orderStands: stands, charts: chart.Fetcher{Dialer: dialer.Within(allow.Reach(location)), Dirs: chartDirs}}
	if location.Workloads != nil {
		d.charts.Sources = location.Workloads.Charts
	}
	return d, nil
}

// Close has nothing to drop: the cluster's connections are shared.
func (*Driver) Close() {}

// Ensure installs the order's version if need be, and sizes it.
func (d *Driver) Ensure(ctx context.Context, app string, order model.WorkloadOrder) (model.WorkloadReport, error) {
	return d.newPass(app, order, d.firstSource(order.Namespace)).carryOut(ctx, (*pass).ensure)
}

// Remove deletes what belongs to the order's version alone.
func (d *Driver) Remove(ctx context.Context, app string, order model.WorkloadOrder) (model.WorkloadReport, error) {
	return d.newPass(app, order, kube.Live).carryOut(ctx, (*pass).remove)
}

// pass is one try at an order.
type pass struct {
	*Driver
	app, release string
	order        model.WorkloadOrder
	from         kube.Source
	// own is nil while the release has no inventory, nor a draft of one. The others are those of the app's other versions.
	own    *inventory
	others []*inventory
	// applied holds the objects that this pass or an earlier one may have made.
	applied []ref
}

func (d *Driver) newPass(app string, order model.WorkloadOrder, from kube.Source) *pass {
	return &pass{Driver: d, app: app, release: plan.ReleaseName(app, order.Version), order: order, from: from}
}

func (p *pass) again(from kube.Source) *pass {
	next := p.newPass(p.app, p.order, from)
	next.applied = p.applied
	return next
}

func (p *pass) carryOut(ctx context.Context, act func(*pass, context.Context) (model.WorkloadReport, error)) (report model.WorkloadReport, err error) {
	for range maxPasses {
		if err = p.load(ctx); err == nil {
			report, err = act(p, ctx)
		}
		if !p.doubts(err) && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			break
		}
		p = p.again(kube.Live)
	}
	if errors.Is(err, errRemoved) {
		err = errors.Join(err, p.deleteApplied(ctx))
	}
	return report, err
}

func (p *pass) ensure(ctx context.Context) (model.WorkloadReport, error) {
	deployment, err := p.deployment(ctx)
	if err != nil {
		return model.WorkloadReport{}, err
	}
	if deployment != nil {
		return p.adjust(ctx, deployment)
	}
	if err := p.install(ctx); err != nil {
		return model.WorkloadReport{}, err
	}
	var report model.WorkloadReport
	if deployment, err = p.deployment(ctx); err == nil {
		report, err = p.adjust(ctx, deployment)
	}
	// Sizing it has mostly saved the inventory already.
	if p.own.changed() && !errors.Is(err, errRemoved) {
		err = cmp.Or(p.save(ctx), err)
	}
	return report, err
}

// adjust brings an installed release to what the order asks for.
func (p *pass) adjust(ctx context.Context, deployment *appsv1.Deployment) (model.WorkloadReport, error) {
	if deployment == nil || deployment.DeletionTimestamp != nil {
		return model.WorkloadReport{Reason: "its Deployment is being deleted, and will then be installed again"}, nil
	}
	// Shared objects go back before the pods that read them start. Those that cannot, hold up no take-back.
	unrestored := p.reclaimShared(ctx)
	if errors.Is(unrestored, errUnsure) {
		return model.WorkloadReport{}, unrestored
	}
	if p.order.Steady || p.order.Serves || p.order.Replicas == 0 {
		if err := p.moveStable(ctx); err != nil && !isFinal(err) {
			return model.WorkloadReport{}, err
		}
	}
	report, err := p.scale(ctx, deployment)
	if err == nil && p.order.Steady {
		err = unrestored
	}
	return report, err
}

// deployment returns nil if the release has to be installed.
func (p *pass) deployment(ctx context.Context) (deployment *appsv1.Deployment, err error) {
	switch {
	case p.own == nil || !p.own.Installed:
		return nil, nil
	case p.from == kube.Cache:
		deployment, err = p.cachedDeployment(ctx)
	default:
		deployment, err = deployments.In(p.cluster, p.order.Namespace).Get(ctx, p.own.Deployment)
	}
	if err == nil && deployment != nil && !p.owns(deployment) {
		return nil, p.foreign(deployments.Name, deployment.Name)
	}
	return deployment, err
}

func (p *pass) foreign(kind, name string) error {
	return model.Faultf(model.Stop, model.ReasonForeignObject,
		"%s %s/%s exists, and Tidegate did not install it for %s: delete it, or take it out of the workload or rename it there", kind, p.order.Namespace, name, p.app)
}

// isFinal reports whether trying again cannot help, as with a right that a Role lacks.
func isFinal(err error) bool { return model.AsFault(err).Class == model.Stop }

func broken(format string, args ...any) error {
	return model.Faultf(model.Stop, model.ReasonBrokenChartSpec, format, args...)
}
