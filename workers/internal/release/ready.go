package release

import (
	"cmp"
	"context"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
)

// readiness counts ready pods, up to a limit, and no more than the Deployment's status has as available. The status alone lags
// behind the pods; the pods alone may be those of a deleted Deployment with the same name, or short of minReadySeconds.
func (p *pass) readiness(ctx context.Context, deployment *appsv1.Deployment, limit int, from kube.Source) (model.WorkloadReport, error) {
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil {
		return model.WorkloadReport{}, err
	}
	// The informer may still have pods that the last change of size has ended, and a status from before that change would not tell.
	if deployment.Status.ObservedGeneration < deployment.Generation && min(limit, int(deployment.Status.AvailableReplicas)) > 0 {
		from = kube.Live
	}
	found, err := list(ctx, kube.Pods.In(p.cluster, p.order.Namespace), selector, from)
	if err != nil {
		return model.WorkloadReport{}, err
	}
	var ready int
	var reason string
	for _, pod := range found {
		switch {
		case pod.DeletionTimestamp != nil || !isOf(pod, deployment) || pod.Status.Phase == corev1.PodFailed:
		case kube.PodReady(pod):
			ready++
		default:
			reason = cmp.Or(reason, kube.PodTrouble(pod))
		}
	}
	for _, c := range deployment.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			reason = cmp.Or(reason, c.Message)
		}
	}
	available := int(deployment.Status.AvailableReplicas)
	if ready > available && deployment.Spec.MinReadySeconds > 0 {
		reason = cmp.Or(reason, kube.Unproven(deployment, ready-available))
	}
	if ready = min(ready, limit, available); ready >= p.order.Replicas {
		reason = ""
	}
	return model.WorkloadReport{Ready: ready, Reason: outbound.Excerpt(reason)}, nil
}

// awaitPods returns a better report if the watches show, within the driver's patience, that a Deployment has grown as it was just told to.
// The scheduler would otherwise hear of that only when it next asks.
func (p *pass) awaitPods(ctx context.Context, before *appsv1.Deployment, replicas int, report model.WorkloadReport) model.WorkloadReport {
	selector, err := metav1.LabelSelectorAsSelector(before.Spec.Selector)
	if err != nil || p.firstSource(p.order.Namespace) == kube.Live {
		return report
	}
	alarm, objects := kube.NewAlarm(), deployments.In(p.cluster, p.order.Namespace)
	defer alarm.Stop()
	objects.Wake(alarm, before.Name)
	for deadline, watchesPods := time.Now().Add(p.Patience), false; time.Now().Before(deadline); alarm.Wait(ctx, time.Until(deadline)) {
		now, err := objects.Cached(ctx, before.Name)
		if err != nil || ctx.Err() != nil || now == nil || revisionOf(now) != p.own.Sized {
			break
		}
		if now.Status.ObservedGeneration < now.Generation || int(now.Status.AvailableReplicas) < replicas {
			continue
		}
		if !watchesPods { // Theirs may be behind the Deployment's.
			watchesPods = true
			kube.Pods.In(p.cluster, p.order.Namespace).WakeFor(alarm, selector)
		}
		if grown, err := p.readiness(ctx, now, replicas, kube.Cache); err == nil && grown.Ready == replicas {
			return grown
		}
	}
	return report
}

// isOf leaves out pods that only have the same labels, such as a Job's.
func isOf(pod *corev1.Pod, deployment *appsv1.Deployment) bool {
	owner := metav1.GetControllerOf(pod)
	// A ReplicaSet is named after its Deployment, cut short if need be, and its hash.
	suffix := "-" + pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	return owner != nil && owner.Kind == "ReplicaSet" && strings.HasPrefix(deployment.Name, strings.TrimSuffix(owner.Name, suffix))
}
