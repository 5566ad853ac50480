package incluster

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/router"
)

// Glancer is a driver that can survey without listing.
type Glancer interface {
	// Glance is Survey by the informers' copies. What could be a write of Tidegate's that they have yet to see, it checks with the API server.
	Glance(context.Context) (router.Comparer, error)
}

// Listing gives a survey the objects of one kind in a namespace, by name.
type Listing[T any] func(namespace string) (map[string]*T, error)

// List returns a Listing that lists each namespace once, when it is first asked for, since a Role gives no right
// to list them all. It also starts an informer there, so that an edit brings the next survey forward.
func List[T any](ctx context.Context, cluster *kube.Cluster, kind kube.Kind[T]) Listing[T] {
	return OncePer(func(namespace string) (map[string]*T, error) {
		objects := kind.In(cluster, namespace)
		objects.StartInformer()
		all, err := objects.List(ctx, "")
		byName := make(map[string]*T, len(all))
		for _, object := range all {
			byName[any(object).(metav1.Object).GetName()] = object
		}
		return byName, err
	})
}

// In returns the listing's counterpart of kube.Objects.Get.
func (l Listing[T]) In(namespace string) func(ctx context.Context, name string) (*T, error) {
	return func(_ context.Context, name string) (*T, error) {
		byName, err := l(namespace)
		return byName[name], err
	}
}

// OncePer is sync.OnceValues for a function of a key, such as a namespace.
func OncePer[K comparable, T any](load func(K) (T, error)) func(K) (T, error) {
	var loads sync.Map
	return func(key K) (T, error) {
		once, _ := loads.LoadOrStore(key, sync.OnceValues(func() (T, error) { return load(key) }))
		return once.(func() (T, error))()
	}
}
