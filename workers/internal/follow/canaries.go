package follow

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
)

// templates returns all that the cluster has of the Deployment's.
func (p *pass) templates() []template {
	all := []template{p.deployment.Spec.Template}
	for _, set := range p.sets {
		all = append(all, set.Spec.Template)
	}
	for _, kept := range p.revisions {
		all = append(all, kept.Data)
	}
	return all
}

// template finds the content of one, wherever the cluster has it.
func (p *pass) template(t model.Template) (template, bool) {
	if t.Digest == p.report.Git.Digest { // As it mostly is, and a digest is dear.
		return p.deployment.Spec.Template.hashed(t.Hash), true
	}
	all := p.templates()
	if i := slices.IndexFunc(all, func(content template) bool { return content.digest() == t.Digest }); i >= 0 {
		return all[i].hashed(t.Hash), true
	}
	return template{}, false
}

// keep returns a template's revision, and makes it if there is none. It is nil if the cluster has lost the template.
func (p *pass) keep(ctx context.Context, t model.Template) (*revision, error) {
	kept := find(p.revisions, func(r *revision) bool { return r.Data.Metadata.Labels[hashKey] == t.Hash })
	if kept != nil {
		return kept, nil
	}
	content, found := p.template(t)
	if !found {
		p.refuse(model.ReasonCannotFollow, "the cluster no longer has the template of %s: put it in Git again", t.Version)
		return nil, nil
	}
	kept, err := revisions.In(p.Cluster, p.order.Namespace).Create(ctx, &revision{Data: content, Revision: p.deployment.Generation, ObjectMeta: metav1.ObjectMeta{
		// A Deployment that is made anew must not meet the last one's, which may not have been collected yet.
		Name:   model.Suffixed(p.order.Name, t.Hash) + "-" + model.ShortHash([]byte(p.deployment.UID))[:4],
		Labels: map[string]string{keptKey: string(p.deployment.UID)}, OwnerReferences: ownedBy(deployments.Name, p.deployment.ObjectMeta),
	}})
	if err == nil {
		p.revisions = append(p.revisions, kept)
	}
	return kept, err
}

// start makes the ReplicaSet of a revision's template.
func (p *pass) start(ctx context.Context, owner *revision, replicas int) (*controller, error) {
	labels := owner.Data.Metadata.Labels
	set := &controller{ObjectMeta: metav1.ObjectMeta{
		Name: model.Suffixed(p.order.Name, labels[hashKey]), Labels: labels, OwnerReferences: ownedBy(revisions.Name, owner.ObjectMeta),
	}}
	set.Spec.Replicas, set.Spec.MinReadySeconds, set.Spec.Template = replicas, p.deployment.Spec.MinReadySeconds, owner.Data
	set.Spec.Selector = p.deployment.Spec.Selector
	set.Spec.Selector.MatchLabels = withHash(set.Spec.Selector.MatchLabels, labels[hashKey])
	set, err := replicaSets.In(p.Cluster, p.order.Namespace).Create(ctx, set)
	if err == nil {
		p.sets = append(p.sets, set)
	}
	return set, err
}

// give sets a ReplicaSet's owner and size, unless it has them.
func (p *pass) give(ctx context.Context, set *controller, owner []metav1.OwnerReference, replicas int) error {
	if metav1.GetControllerOf(set).UID == owner[0].UID && set.Spec.Replicas == replicas {
		return nil
	}
	c := changeOf(set.ObjectMeta)
	c.Metadata.OwnerReferences, c.Spec.Replicas = owner, &replicas
	stored, err := replicaSets.In(p.Cluster, set.Namespace).Patch(ctx, set.Name, encode(c))
	if err == nil {
		*set = *stored
	}
	return err
}

var byTarget = kube.NewIndex(autoscalers, func(a *autoscalingv2.HorizontalPodAutoscaler) []string {
	return []string{a.Spec.ScaleTargetRef.Kind + "/" + a.Spec.ScaleTargetRef.Name}
})

func (p *pass) runCanaries(ctx context.Context) error {
	if len(p.order.Canaries) == 0 {
		return nil
	}
	for _, canary := range p.order.Canaries {
		if err := p.runCanary(ctx, canary); err != nil {
			return err
		}
	}
	found, err := byTarget.Cached(ctx, p.Cluster, p.order.Namespace, deployments.Name+"/"+p.order.Name)
	p.report.Autoscaled = len(found) > 0
	return err
}

func (p *pass) runCanary(ctx context.Context, canary model.Canary) error {
	owner, err := p.keep(ctx, canary.Template)
	if owner == nil || err != nil {
		return err
	}
	set := p.set(canary.Hash)
	grown := set == nil || p.ours(set) && set.Spec.Replicas < canary.Replicas || !set.active()
	switch {
	case set == nil:
		set, err = p.start(ctx, owner, canary.Replicas)
	case p.atHome(set) && set.active(): // A rollback that came before the hand-over. The Deployment still sizes it.
	default:
		err = p.give(ctx, set, ownedBy(revisions.Name, owner.ObjectMeta), canary.Replicas)
	}
	if err == nil {
		err = p.putOff(p.serve(ctx, canary.Hash, owner))
	}
	if err != nil {
		return err
	}
	report := model.WorkloadReport{Ready: min(int(set.Status.AvailableReplicas), set.Spec.Replicas), Grown: grown}
	if report.Ready < canary.Replicas {
		p.report.Busy = true
		report.Reason, err = p.whyShort(ctx, set)
	}
	p.report.Canaries[canary.Hash] = report
	return err
}

// whyShort gives the cluster's own reason for a ReplicaSet's missing pods, or "" if they are only starting.
func (p *pass) whyShort(ctx context.Context, set *controller) (reason string, _ error) {
	pods, err := list(ctx, p, kube.Pods, set.selector())
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil {
			reason = cmp.Or(reason, kube.PodTrouble(pod))
		}
	}
	for _, c := range set.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
			reason = cmp.Or(reason, c.Message)
		}
	}
	if unproven := set.Status.ReadyReplicas - set.Status.AvailableReplicas; unproven > 0 {
		reason = cmp.Or(reason, fmt.Sprintf("%d of its pods have yet to stay ready for the Deployment's minReadySeconds of %d", unproven, set.Spec.MinReadySeconds))
	}
	return outbound.Excerpt(reason), err
}
