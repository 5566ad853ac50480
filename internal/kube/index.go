package kube

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// indexes holds each kind's. It is filled while the packages' variables are set, before any informer starts.
var indexes = map[schema.GroupVersionResource][]func(*stored) []string{}

// Index finds objects by keys of a reader's own, so that it need not look at all of a namespace. Keep one in a package's variable.
type Index[T any] struct {
	kind   Kind[T]
	prefix string
	keys   func(*stored) []string
}

// NewIndex returns the index in which each object has the keys that a function gives it.
func NewIndex[T any](kind Kind[T], keys func(*T) []string) *Index[T] {
	x := &Index[T]{kind: kind, prefix: strconv.Itoa(len(indexes[kind.Resource])) + ":"}
	read := func(object *stored) (*[]string, error) {
		typed, err := shared[T](object)
		return new(x.prefixed(keys(typed))), err
	}
	x.keys = func(object *stored) []string {
		found, _ := once(object, x, read) // Whoever reads the object gets the same error.
		return *found
	}
	indexes[kind.Resource] = append(indexes[kind.Resource], x.keys)
	return x
}

func (x *Index[T]) prefixed(keys []string) (all []string) {
	for _, key := range keys {
		all = append(all, x.prefix+key)
	}
	return all
}

func keysOf(resource schema.GroupVersionResource) func(*stored) []string {
	return func(object *stored) (keys []string) {
		for _, index := range indexes[resource] {
			keys = append(keys, index(object)...)
		}
		return keys
	}
}

// Has reports whether the informer has an object with a key.
func (x *Index[T]) Has(cluster *Cluster, namespace, key string) bool {
	from := x.kind.In(cluster, namespace).informer()
	from.mu.RLock()
	defer from.mu.RUnlock()
	return len(from.index[x.prefix+key]) > 0
}

// Cached is Objects.Cached for the objects that have any of some keys, in the order of their names.
func (x *Index[T]) Cached(ctx context.Context, cluster *Cluster, namespace string, keys ...string) ([]*T, error) {
	objects, keys := x.kind.In(cluster, namespace), x.prefixed(keys)
	from := objects.informer()
	if !from.usable() {
		all, err := list[stored](ctx, objects, "")
		if err != nil {
			return nil, err
		}
		return decodeAll[T](slices.DeleteFunc(all, func(object *stored) bool {
			return !slices.ContainsFunc(x.keys(object), func(key string) bool { return slices.Contains(keys, key) })
		}))
	}
	var found []*stored
	for _, key := range keys {
		found = append(found, from.among(key)...)
	}
	slices.SortStableFunc(found, func(a, b *stored) int { return strings.Compare(a.Name, b.Name) })
	return decodeAll[T](slices.CompactFunc(found, func(a, b *stored) bool { return a.Name == b.Name }))
}
