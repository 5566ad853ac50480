package kube

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// patience is how long an informer gets to catch up. The API server would be asked instead, which does not help one that is busy.
const patience = Timeout / 2

// Cached returns an object as it was last seen or written, or nil if there was none. That may be out of date, so it
// is good enough for a compare-and-set, but not for concluding that no write is needed.
// While the informer is starting or broken, or the Role allows no watch, it asks the API server.
func (o Objects[T]) Cached(ctx context.Context, name string) (*T, error) {
	object, err := o.named(ctx, name)
	if object == nil || err != nil {
		return nil, err
	}
	return private[T](object)
}

func (o Objects[T]) named(ctx context.Context, name string) (*stored, error) {
	if from := o.informer(); from.usable() {
		return from.get(name), nil
	}
	return Kind[stored](o.kind).In(o.cluster, o.namespace).Get(ctx, name)
}

// CachedList is Cached for the objects that a selector picks, in the order of their names.
// If the selector needs some label to have one value, it looks at no others.
func (o Objects[T]) CachedList(ctx context.Context, selector labels.Selector) ([]*T, error) {
	found, err := o.find(ctx, selector)
	if err != nil {
		return nil, err
	}
	return decodeAll[T](found)
}

// find believes for up to a minute that the cluster lacks a kind. Most lack most kinds of route and policy.
func (o Objects[T]) find(ctx context.Context, selector labels.Selector) ([]*stored, error) {
	from := o.informer()
	if refused := from.refused.Load(); refused != nil && apierrors.IsNotFound(*refused) && o.unserved() {
		return nil, o.listFault(*refused)
	}
	if !from.usable() {
		return list[stored](ctx, o, selector.String())
	}
	if selector.Empty() {
		return from.among(), nil
	}
	return slices.DeleteFunc(from.among(keysIn(selector)...), func(object *stored) bool { return !selector.Matches(labels.Set(object.Labels)) }), nil
}

// unserved reports whether the kind was missing at the last discovery. A proxy or a server that is starting may answer "not found" for any.
func (o Objects[T]) unserved() bool {
	api := o.cluster.served.Load()
	if api == nil || api.Partly {
		return false
	}
	_, found := api.Kinds[o.kind.Resource.GroupVersion().WithKind(o.kind.Name)]
	return !found
}

// keysIn returns keys that every object has which a selector picks.
func keysIn(selector labels.Selector) (keys []string) {
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if value, exact := selector.RequiresExactMatch(requirement.Key()); exact {
			keys = append(keys, labelKey(requirement.Key(), value))
		}
	}
	return keys
}

// Watched reports whether cached reads are answered by the informer now. It starts that, if need be.
func (o Objects[T]) Watched() bool { return o.informer().usable() }

// CatchUp waits for the watch to show this worker's write of an object, and reports whether it did in time.
// Cached reads of that kind then hold all that anyone wrote before.
func (o Objects[T]) CatchUp(ctx context.Context, written metav1.ObjectMeta) bool {
	from, alarm := o.informer(), NewAlarm()
	defer alarm.Stop()
	o.Wake(alarm, written.Name)
	for deadline := time.Now().Add(patience); from.usable(); {
		if from.has(written.ResourceVersion) {
			return true
		}
		if !alarm.Wait(ctx, time.Until(deadline)) {
			break
		}
	}
	return false
}
