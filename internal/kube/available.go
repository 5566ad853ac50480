package kube

import (
	"bytes"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/traffic"
)

// slowDeployments are those with a minReadySeconds.
var slowDeployments = NewView(Deployments, func(text []byte) (*appsv1.Deployment, error) {
	if !bytes.Contains(text, []byte(`"minReadySeconds"`)) { // The API server leaves out one of 0.
		return nil, nil
	}
	d, err := decode[appsv1.Deployment](text)
	if d.Spec.MinReadySeconds == 0 {
		return nil, err
	}
	return d, err
})

// Available returns a *NotReady while more of a Service's ready pods than are tolerated have yet to stay so for
// their Deployment's minReadySeconds. A router's Role cannot list Deployments, and then ready has to be enough.
func (c *Cluster) Available(ctx context.Context, ref model.Service, tolerance traffic.Tolerance) error {
	service, err := Services.In(c, ref.Namespace).Cached(ctx, ref.Name)
	if err != nil || service == nil || len(service.Spec.Selector) == 0 {
		return err
	}
	all, err := slowDeployments.Cached(ctx, c, ref.Namespace)
	if apierrors.IsForbidden(err) {
		return nil
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)
	for _, d := range all {
		if d.Spec.Replicas != nil && *d.Spec.Replicas == 0 || !selector.Matches(labels.Set(d.Spec.Template.Labels)) {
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
