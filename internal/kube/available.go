package kube

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
)

// Available returns a *NotReady while more of a Service's ready pods than are tolerated have yet to stay so for
// their Deployment's minReadySeconds. A router's Role cannot list Deployments, and then ready has to be enough.
func (c *Cluster) Available(ctx context.Context, ref model.Service, tolerance traffic.Tolerance) error {
	service, err := wholeServices.named(ctx, c, ref.Namespace, ref.Name)
	if err != nil || service == nil || len(service.Spec.Selector) == 0 {
		return err
	}
	all, err := c.deploymentsWith(ctx, ref.Namespace, slow)
	if apierrors.IsForbidden(err) {
		return nil
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	for _, d := range all {
		if d.Spec.MinReadySeconds == 0 || d.Spec.Replicas != nil && *d.Spec.Replicas == 0 || !selector.Matches(labels.Set(d.Spec.Template.Labels)) {
			continue
		}
		// The status may not show the first ready pod yet.
		ready, available := max(1, int(d.Status.ReadyReplicas)), int(d.Status.AvailableReplicas)
		if ready-available > tolerance.Of(ready) {
			return &NotReady{Unproven(d, ready-available)}
		}
	}
	return err
}

// Unproven says that some of a Deployment's pods are ready, and not yet available.
func Unproven(d *appsv1.Deployment, pods int) string {
	return fmt.Sprintf("%d of the pods of Deployment %s have yet to stay ready for its minReadySeconds of %d", pods, d.Name, d.Spec.MinReadySeconds)
}
