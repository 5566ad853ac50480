package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
)

// ownMinimum is the annotation that keeps an autoscaler's own minReplicas while Tidegate holds it at another.
const ownMinimum = "tidegate.io/min-replicas"

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

func (p *pass) scale(ctx context.Context, deployment *appsv1.Deployment) (model.WorkloadReport, error) {
	own, outside, err := p.autoscalersOf(ctx, p.own.contents)
	if err != nil {
		return model.WorkloadReport{}, err
	}
	if p.from == kube.Cache && p.anyAutoscaled(ctx) {
		return model.WorkloadReport{}, errUnsure
	}
	found := situation{sizing: p.own.sizing, own: p.own.Replicas, present: orOne(deployment.Spec.Replicas), autoscaled: p.own.Autoscaler != "" || outside != nil}
	if either := cmp.Or(own, outside); either != nil {
		found.ceiling = int(either.Spec.MaxReplicas)
	}
	if found.serving, err = p.servingTotal(ctx); err != nil {
		return model.WorkloadReport{}, err
	}
	next := found.answer(p.order)
	if err := p.resize(ctx, deployment, own, next); err != nil {
		return model.WorkloadReport{}, err
	}
	// Pods past the smaller of the two sizes are about to end, or were.
	report, err := p.readiness(ctx, deployment, min(found.present, next.replicas), p.from)
	if err == nil && next.replicas > found.present {
		report = p.awaitPods(ctx, deployment, next.replicas, report)
	}
	report.Total, report.Grown = next.total, next.replicas > found.present
	if report.Reason == "" && report.Ready < p.order.Replicas && outside != nil && !next.Steady {
		report.Reason = fmt.Sprintf("HorizontalPodAutoscaler %s is not the workload's, and may shrink it: delete it for the rollout", outside.Name)
	}
	return report, err
}

// resize writes what differs. Each write is a compare-and-set on something that was read before
// the inventory was saved, so a late order cannot undo a newer one.
func (p *pass) resize(ctx context.Context, deployment *appsv1.Deployment, own *autoscaler, next size) error {
	hold, scales := holdAt(own, next.floor), next.replicas != orOne(deployment.Spec.Replicas)
	// An autoscaler's changes are not noted, since a repeat of an order is to write nothing.
	if scales || p.own.Generation != p.order.Generation || p.own.Sized.UID != deployment.UID {
		p.own.Sized = revisionOf(deployment)
	}
	if scales {
		p.own.Sized.Generation++
	}
	if p.own.sizing, p.own.Generation = next.sizing, p.order.Generation; hold == nil && !scales && !p.own.changed() {
		return nil
	}
	err := p.save(ctx)
	if err == nil && scales && next.replicas == 0 {
		err = p.checkStableKnown(ctx)
	}
	if err == nil && hold != nil {
		_, err = autoscalers.In(p.cluster, p.order.Namespace).Patch(ctx, own.Name, hold)
	}
	if err == nil && scales {
		_, err = deployments.In(p.cluster, p.order.Namespace).PatchSpec(ctx, deployment.ObjectMeta, "replicas", strconv.AppendInt(nil, int64(next.replicas), 10))
	}
	return err
}

// holdAt returns the patch that holds an autoscaler's minimum at a floor, or lets go of it at 0. It is nil if none is needed.
func holdAt(a *autoscaler, floor int) []byte {
	if a == nil {
		return nil
	}
	present := orOne(a.Spec.MinReplicas)
	own, err := strconv.Atoi(a.Annotations[ownMinimum])
	held := err == nil
	if !held {
		own = present
	}
	note := strconv.Quote(strconv.Itoa(own))
	switch {
	case floor == 0 && !held, floor == present && held:
		return nil
	case floor == 0:
		floor, note = min(own, int(a.Spec.MaxReplicas)), "null"
	}
	return fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:%s}},"spec":{"minReplicas":%d}}`, a.ResourceVersion, ownMinimum, note, floor)
}

// autoscalersOf returns those that scale a release's Deployment: its own, and one from outside. Either may be nil.
func (p *pass) autoscalersOf(ctx context.Context, c contents) (own, outside *autoscaler, err error) {
	all, err := wholeAutoscalers.Read(ctx, p.cluster, p.order.Namespace, p.from)
	for _, a := range all {
		switch {
		case !targets(a, c.Deployment):
		case a.Name == c.Autoscaler && a.Labels[appLabel] == p.app:
			own = a
		default:
			outside = a
		}
	}
	return own, outside, err
}

// anyAutoscaled reports whether the size of some release of the app may follow its load.
func (p *pass) anyAutoscaled(ctx context.Context) bool {
	return slices.ContainsFunc(p.releases(), func(i *inventory) bool {
		_, outside, err := p.autoscalersOf(ctx, i.contents)
		return i.Autoscaler != "" || outside != nil || err != nil
	})
}

// lastServed puts last the release that last had all the traffic. Until any has had it, that is the oldest.
func lastServed(a, b *inventory) int {
	return cmp.Or(cmp.Compare(a.Served, b.Served), cmp.Compare(b.First, a.First))
}

// servingTotal returns the total of the version that last had all the traffic, if that is another one and autoscaled.
func (p *pass) servingTotal(ctx context.Context) (int, error) {
	installed := slices.DeleteFunc(p.releases(), func(i *inventory) bool { return !i.Installed || i.Location != p.location.Name })
	serving := slices.MaxFunc(installed, lastServed)
	if serving == p.own || p.order.Steady {
		return 0, nil
	}
	if serving.Autoscaler == "" {
		if _, outside, err := p.autoscalersOf(ctx, serving.contents); outside == nil {
			return 0, err
		}
	}
	if !serving.Steady {
		return serving.Total, nil
	}
	deployment, err := deployments.In(p.cluster, p.order.Namespace).Get(ctx, serving.Deployment)
	if deployment == nil {
		return 0, err
	}
	return orOne(deployment.Spec.Replicas), nil
}
