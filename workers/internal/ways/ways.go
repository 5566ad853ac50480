// Package ways looks at all the ways in to an app's pods in a cluster: its Services, and the routers' objects. It refuses a new
// version if one of them would bring it requests beyond its share, or would have no pods once the old versions are gone.
package ways

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
)

const (
	// IncludeCanary is the annotation of a Service that is meant to select every version's pods.
	IncludeCanary = kube.IncludeCanary
	// PerVersion is the annotation of an object that is meant for one version, and may be of no use once that is gone.
	PerVersion = "tidegate.io/per-version"

	// Follow is the fix for any workload that cannot run as versions side by side.
	Follow = "install it as you do today and have Tidegate follow its Deployment (workload.deployment, docs/following-a-deployment.md)"
)

// Marked reports whether an object has one of the annotations above.
func Marked(object metav1.Object, annotation string) bool {
	return object.GetAnnotations()[annotation] == "true"
}

// Unsafef is the refusal of a version that would do harm. The format names the object, and ends with a fix.
func Unsafef(format string, args ...any) error {
	return model.Faultf(model.Stop, model.ReasonUnsafeRollout, format+"; or "+Follow, args...)
}

// Selects reports whether a Service selects pods with any of some sets of labels.
func Selects(service *corev1.Service, pods ...map[string]string) bool {
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	return len(selector) > 0 && slices.ContainsFunc(pods, func(pod map[string]string) bool { return selector.Matches(labels.Set(pod)) })
}

// Ways are those of one namespace. Services that can bear on nothing may be left out.
type Ways struct {
	Namespace string
	Services  []*corev1.Service
	Paths     []Path
}

var routeViews = func() (views []*kube.View[[]Path]) {
	for _, t := range routeTypes() {
		views = append(views, kube.NewView(kube.Kind[json.RawMessage]{Name: t.Kind, Resource: kube.ResourceOf(t.Type)}, func(text []byte) (*[]Path, error) {
			var object metav1.PartialObjectMetadata
			if err := json.Unmarshal(text, &object); err != nil {
				return nil, err
			}
			paths, err := PathsOf(schema.GroupKind{Group: t.Group, Kind: t.Kind}, object.Namespace, text)
			return &paths, err
		}))
	}
	return views
}()

// Read returns a namespace's ways in. It leaves out a kind that the cluster lacks, or that a Role of the first release may not list.
// From the informers, it takes only the Services that a search picks.
func Read(ctx context.Context, cluster *kube.Cluster, namespace string, from kube.Source, search Search) (w Ways, err error) {
	w.Namespace = namespace
	if from == kube.Cache {
		w.Services, err = ifAny(search.Cached(ctx, cluster, namespace))
	} else {
		w.Services, err = ifAny(kube.Services.In(cluster, namespace).List(ctx, ""))
	}
	if err != nil {
		return w, err
	}
	for _, view := range routeViews {
		routes, err := ifAny(view.Read(ctx, cluster, namespace, from))
		if err != nil {
			return w, err
		}
		w.Paths = slices.Grow(w.Paths, len(routes))
		for _, paths := range routes {
			w.Paths = append(w.Paths, *paths...)
		}
	}
	return w, nil
}

func ifAny[T any](all []*T, err error) ([]*T, error) {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return nil, nil
	}
	return all, err
}

// Service returns the one of a name, or nil.
func (w Ways) Service(name string) *corev1.Service {
	for _, service := range w.Services {
		if service.Name == name {
			return service
		}
	}
	return nil
}
