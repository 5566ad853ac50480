package kube

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/labels"
)

// View is what a reader makes of each object of a kind. It is made once for each version of an object, and then shared,
// so nobody may change it. That makes it cheap to look at all of a namespace. Keep a View in a package's variable.
type View[V any] struct {
	kind Kind[json.RawMessage]
	read func(*stored) (*V, error)
}

// NewView returns the view that a function gives of an object in JSON. It returns nil to leave the object out.
func NewView[T, V any](kind Kind[T], read func(text []byte) (*V, error)) *View[V] {
	return &View[V]{Kind[json.RawMessage](kind), func(object *stored) (*V, error) { return read(object.text) }}
}

// Whole is the view that has all of each object.
func Whole[T any](kind Kind[T]) *View[T] { return &View[T]{Kind[json.RawMessage](kind), shared[T]} }

func (v *View[V]) of(object *stored) (*V, error) { return once(object, v, v.read) }

// Cached returns the view of a namespace's objects, in the order of their names, as Objects.Cached has them.
func (v *View[V]) Cached(ctx context.Context, cluster *Cluster, namespace string) ([]*V, error) {
	return v.ofAll(v.kind.In(cluster, namespace).find(ctx, labels.Everything()))
}

// named is Objects.Cached for the view of one object.
func (v *View[V]) named(ctx context.Context, cluster *Cluster, namespace, name string) (*V, error) {
	object, err := v.kind.In(cluster, namespace).named(ctx, name)
	if object == nil || err != nil {
		return nil, err
	}
	return v.of(object)
}

// Source is where a read is answered.
type Source int

// Live is the API server, and Cache the informers.
const (
	Live Source = iota
	Cache
)

// Read is List or Cached.
func (v *View[V]) Read(ctx context.Context, cluster *Cluster, namespace string, from Source) ([]*V, error) {
	if from == Live {
		return v.List(ctx, cluster, namespace)
	}
	return v.Cached(ctx, cluster, namespace)
}

// List is Cached, but asks the API server.
func (v *View[V]) List(ctx context.Context, cluster *Cluster, namespace string) ([]*V, error) {
	return v.ofAll(list[stored](ctx, v.kind.In(cluster, namespace), ""))
}

func (v *View[V]) ofAll(found []*stored, err error) ([]*V, error) {
	all := make([]*V, 0, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		var made *V
		if made, err = v.of(found[i]); made != nil {
			all = append(all, made)
		}
	}
	return all, err
}
