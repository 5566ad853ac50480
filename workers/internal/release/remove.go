package release

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
)

func (p *pass) remove(ctx context.Context) (model.WorkloadReport, error) {
	if p.own == nil {
		return p.removeUnlisted(ctx)
	}
	if p.own.Installed || p.own.Generation != p.order.Generation {
		p.own.Installed, p.own.sizing = false, sizing{}
		if err := p.save(ctx); err != nil {
			return model.WorkloadReport{}, err
		}
	}
	// What the cluster refuses for good must not keep a version's pods running.
	for _, before := range []func(context.Context) error{p.moveStable, p.leaveShared} {
		if err := before(ctx); err != nil && !isFinal(err) {
			return model.WorkloadReport{}, err
		}
	}
	// The pods go first: until they have ended, they may need all the rest.
	first := slices.DeleteFunc(slices.Clone(p.own.Objects), func(r ref) bool { return !r.isDeployment() })
	rest := slices.DeleteFunc(slices.Clone(p.own.Objects), ref.isDeployment)
	for _, objects := range [][]ref{first, rest} {
		if report, err := p.deleteAll(ctx, objects); !report.Gone {
			return report, err
		}
	}
	err := p.dropInventory(ctx)
	return model.WorkloadReport{Gone: err == nil}, err
}

// removeUnlisted keeps a release whose inventory was deleted by hand from running on unseen.
func (p *pass) removeUnlisted(ctx context.Context) (model.WorkloadReport, error) {
	running, err := deployments.In(p.cluster, p.order.Namespace).List(ctx, appLabel+"="+p.app)
	if err != nil {
		return model.WorkloadReport{}, err
	}
	var objects []ref
	for _, deployment := range running {
		resource := deployments.Resource
		objects = append(objects, ref{resource.Group, resource.Version, resource.Resource, deployments.Name, deployment.Name})
	}
	return p.deleteAll(ctx, objects)
}

func (p *pass) deleteAll(ctx context.Context, objects []ref) (model.WorkloadReport, error) {
	report := model.WorkloadReport{Gone: true}
	for _, r := range objects {
		gone, err := p.delete(ctx, r)
		if err != nil {
			return model.WorkloadReport{}, err
		}
		if !gone {
			report = model.WorkloadReport{Reason: r.String() + " is being deleted"}
		}
	}
	return report, nil
}

// deleteApplied comes after a removal that is over, and may have missed what was applied behind its back.
func (p *pass) deleteApplied(ctx context.Context) (err error) {
	for _, r := range p.applied {
		// No later order comes back to it, and a new Deployment's status keeps changing.
		err = errors.Join(err, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			_, failure := p.delete(ctx, r)
			return failure
		}))
	}
	return err
}

// delete reports whether an object is gone, or is not the release's to delete.
func (p *pass) delete(ctx context.Context, r ref) (bool, error) {
	if p.othersHave(r) {
		return true, nil
	}
	live, err := p.get(ctx, r)
	if err != nil || live == nil || !p.owns(live) || holdsData(r, live) {
		return err == nil, err
	}
	if live.GetDeletionTimestamp() != nil {
		return false, nil
	}
	// In the foreground, a Deployment lasts for as long as its pods do.
	propagation := metav1.DeletePropagationBackground
	if r.isDeployment() {
		propagation = metav1.DeletePropagationForeground
	}
	bounded, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	err = p.client(r).Delete(bounded, r.Name, metav1.DeleteOptions{
		PropagationPolicy: &propagation, Preconditions: &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())},
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, p.fault("deleting", r, err)
	}
	live, err = p.get(ctx, r)
	return err == nil && live == nil, err
}

func (p *pass) dropInventory(ctx context.Context) error {
	return p.inventories(p.order.Namespace).Delete(ctx, p.own.stored)
}
