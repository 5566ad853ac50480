package release

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
)

// An order's first pass reads from the informers, which may be behind. It is believed only where a write confirms what it has read:
// the inventory's compare-and-set, the Deployment's revision that the inventory notes, and dry runs. A removal, an autoscaler,
// shared objects to put back, a stable Service to move, and any refusal are left to a pass that asks the API server.

// errUnsure ends a pass that the informers are not enough for.
var errUnsure = errors.New("the informers may be behind")

var wholeAutoscalers = kube.Whole(autoscalers)

// firstSource starts the informers of a namespace, and returns them once all are running. The first release's Role allows none.
func (d *Driver) firstSource(namespace string) kube.Source {
	watched := []bool{
		d.inventories(namespace).Watched(), deployments.In(d.cluster, namespace).Watched(),
		kube.Pods.In(d.cluster, namespace).Watched(), autoscalers.In(d.cluster, namespace).Watched(),
	}
	if slices.Contains(watched, false) {
		return kube.Live
	}
	return kube.Cache
}

func (d *Driver) inventories(namespace string) kube.Objects[corev1.ConfigMap] {
	return configMaps.In(d.cluster, namespace).Labelled(inventoryLabel)
}

func list[T any](ctx context.Context, objects kube.Objects[T], selector labels.Selector, from kube.Source) ([]*T, error) {
	if from == kube.Live {
		return objects.List(ctx, selector.String())
	}
	return objects.CachedList(ctx, selector)
}

// doubts reports whether an error calls for a pass that asks the API server.
func (p *pass) doubts(err error) bool {
	return p.from == kube.Cache && err != nil && (errors.Is(err, errUnsure) || isFinal(err))
}

// revision tells the specs of a Deployment apart.
type revision struct {
	UID        types.UID `json:"uid"`
	Generation int64     `json:"generation"`
}

func revisionOf(deployment *appsv1.Deployment) revision {
	return revision{deployment.UID, deployment.Generation}
}

func (r revision) atLeast(other revision) bool {
	return r.UID == other.UID && r.Generation >= other.Generation
}

// cachedDeployment returns the release's Deployment if the informer has every change that any worker has made to it.
func (p *pass) cachedDeployment(ctx context.Context) (*appsv1.Deployment, error) {
	deployment, err := deployments.In(p.cluster, p.order.Namespace).Cached(ctx, p.own.Deployment)
	if err == nil && (deployment == nil || !revisionOf(deployment).atLeast(p.own.Sized)) {
		return nil, errUnsure
	}
	return deployment, err
}

// othersNow returns the app's other inventories as they were when this pass last wrote its own, or later.
func (p *pass) othersNow(ctx context.Context) ([]*inventory, error) {
	if !p.inventories(p.order.Namespace).CatchUp(ctx, p.own.stored) {
		return nil, errUnsure
	}
	now := p.again(kube.Cache)
	err := now.load(ctx)
	return now.others, err
}

// checkOthersKnown makes sure that the informer hid none of the releases that were there before the claim.
func (p *pass) checkOthersKnown(ctx context.Context) (err error) {
	if p.from == kube.Live {
		return nil
	}
	known := p.others
	if p.others, err = p.othersNow(ctx); err != nil {
		return err
	}
	for _, other := range p.others {
		if !slices.ContainsFunc(known, func(k *inventory) bool {
			return k.stored.UID == other.stored.UID && k.Installed == other.Installed && model.SameJSON(k.contents, other.contents)
		}) {
			return errUnsure
		}
	}
	return nil
}

// checkStableKnown keeps a version's pods until it is certain that moveStable knew of every stable Service.
func (p *pass) checkStableKnown(ctx context.Context) error {
	if p.from == kube.Live {
		return nil
	}
	now, err := p.othersNow(ctx)
	if err == nil && !slices.EqualFunc(now, p.others, func(a, b *inventory) bool { return slices.Equal(a.Stable, b.Stable) }) {
		return errUnsure
	}
	return err
}
