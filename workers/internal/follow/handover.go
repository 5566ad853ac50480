package follow

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidegate/tidegate/internal/kube"
)

// gather leaves the Deployment with the serving ReplicaSet as its only active one.
//
// A paused Deployment still scales what it owns: with two that are active it divides its replicas between them, and with none it
// brings back an old one. So it gives up all of its own, the idle ones first, before it is given the one that serves.
func (p *pass) gather(ctx context.Context) error {
	owner, err := p.keep(ctx, p.order.Serving)
	if owner == nil || err != nil || !p.order.HandOver {
		return err
	}
	serving := p.set(p.order.Serving.Hash)
	if serving == nil {
		if serving, err = p.start(ctx, owner, p.deployment.Spec.Replicas); err != nil {
			return err
		}
	}
	arriving := !p.atHome(serving)
	for _, set := range slices.SortedStableFunc(slices.Values(p.sets), func(a, b *controller) int { return cmp.Compare(a.Spec.Replicas, b.Spec.Replicas) }) {
		if set == serving || !p.atHome(set) || !arriving && !set.active() && !p.preferred(set) {
			continue
		}
		p.report.Undone = p.report.Undone || !arriving && set.active()
		if err := p.give(ctx, set, ownedBy(revisions.Name, owner.ObjectMeta), set.Spec.Replicas); err != nil {
			return err
		}
	}
	if !arriving {
		return nil
	}
	return p.give(ctx, serving, ownedBy(deployments.Name, p.deployment.ObjectMeta), p.deployment.Spec.Replicas)
}

// preferred reports whether a ReplicaSet has the Deployment's template, and so is the first that it would scale up from nothing.
func (p *pass) preferred(set *controller) bool {
	return set.Spec.Template.digest() == p.report.Git.Digest
}

// clearAway stops the pods that nothing has a use for, and then removes what Tidegate made for them.
func (p *pass) clearAway(ctx context.Context) error {
	serving := p.set(p.order.Serving.Hash)
	if serving == nil || !p.atHome(serving) || p.report.Front != serving.hash() || !p.order.HandOver {
		p.report.Busy = p.report.Busy || p.report.Front != p.order.Serving.Hash
		return nil
	}
	for _, set := range slices.Clone(p.sets) {
		if p.ours(set) && !p.ordered(set.hash()) {
			if err := p.retire(ctx, set, serving); err != nil {
				return err
			}
		}
	}
	for _, service := range slices.Clone(p.services) {
		if p.ours(service) && !p.ordered(service.Spec.Selector[hashKey]) {
			if err := kube.Services.In(p.Cluster, service.Namespace).Delete(ctx, service.ObjectMeta); err != nil {
				return p.putOff(err)
			}
			p.services = slices.DeleteFunc(p.services, func(other *corev1.Service) bool { return other == service })
		}
	}
	for _, kept := range slices.Clone(p.revisions) {
		hash := kept.Data.Metadata.Labels[hashKey]
		// What a revision owns would go with it.
		if !p.report.Busy && hash != serving.hash() && !p.ordered(hash) && !slices.Contains(p.order.Keep, hash) {
			if err := revisions.In(p.Cluster, kept.Namespace).Delete(ctx, kept.ObjectMeta); err != nil {
				return err
			}
			p.revisions = slices.DeleteFunc(p.revisions, func(other *revision) bool { return other == kept })
		}
	}
	return nil
}

// retire scales a ReplicaSet down. Once it is empty, it rejoins the Deployment's history, unless the Deployment
// could take it for the one that serves: with none preferred it picks the newest, and of two equal templates the oldest.
func (p *pass) retire(ctx context.Context, set, serving *controller) error {
	switch {
	case p.hasPods(set):
		p.report.Busy = true
		return p.give(ctx, set, set.OwnerReferences, 0)
	case set.Annotations[revisionKey] != "" && set.CreationTimestamp.Before(&serving.CreationTimestamp) && set.Spec.Template.digest() != p.order.Serving.Digest && !p.preferred(set):
		return p.give(ctx, set, ownedBy(deployments.Name, p.deployment.ObjectMeta), 0)
	}
	p.sets = slices.DeleteFunc(p.sets, func(other *controller) bool { return other == set })
	return replicaSets.In(p.Cluster, set.Namespace).Delete(ctx, set.ObjectMeta)
}
