package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/tidegate/tidegate/internal/router"
)

// Kind is a kind of object, read as a T.
type Kind[T any] struct {
	Name     string
	Resource schema.GroupVersionResource
	// Steers means that an edit of such an object may move traffic.
	Steers bool
}

// The kinds that more than one package reads.
var (
	Services       = Kind[corev1.Service]{"Service", corev1.SchemeGroupVersion.WithResource("services"), true}
	Pods           = Kind[corev1.Pod]{"Pod", corev1.SchemeGroupVersion.WithResource("pods"), false}
	Deployments    = Kind[appsv1.Deployment]{"Deployment", appsv1.SchemeGroupVersion.WithResource("deployments"), false}
	Ingresses      = Kind[networkingv1.Ingress]{"Ingress", networkingv1.SchemeGroupVersion.WithResource("ingresses"), true}
	EndpointSlices = Kind[discoveryv1.EndpointSlice]{"EndpointSlice", discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), false}
)

// ResourceOf returns where the API server keeps a type of object.
func ResourceOf(t router.Type) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: t.Group, Version: t.Version, Resource: t.Resource}
}

// Objects is those of one kind in one namespace. Its errors are classed as by Cluster.Fault.
type Objects[T any] struct {
	kind      Kind[T]
	cluster   *Cluster
	namespace string
	// label is one that all of them have, or empty.
	label string
}

// In returns the kind's objects in a namespace.
func (k Kind[T]) In(cluster *Cluster, namespace string) Objects[T] {
	return Objects[T]{kind: k, cluster: cluster, namespace: namespace}
}

// Labelled narrows the objects to those that have a label. They have an informer of their own, which keeps no others.
func (o Objects[T]) Labelled(label string) Objects[T] {
	o.label = label
	return o
}

// request begins one about all the objects. It bypasses the dynamic client, which takes several times the CPU to read an answer.
func (o Objects[T]) request(method string) *rest.Request {
	resource, root := o.kind.Resource, "/apis"
	if resource.Group == "" {
		root = "/api"
	}
	return o.cluster.rest.Verb(method).SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON).
		AbsPath(root, resource.Group, resource.Version).NamespaceIfScoped(o.namespace, o.namespace != "").Resource(resource.Resource)
}

func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	text, _ := result.Raw() // Error has the API server's own words.
	return text, result.Error()
}

func (o Objects[T]) call(ctx context.Context, doing, name string, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	text, err := send(ctx, request)
	if err != nil {
		return nil, o.cluster.Fault(fmt.Sprintf("%s %s %s/%s", doing, o.kind.Name, o.namespace, name), err)
	}
	return text, nil
}

// Get asks the API server for an object. It returns nil if there is none.
func (o Objects[T]) Get(ctx context.Context, name string) (*T, error) {
	text, err := o.call(ctx, "reading", name, o.request(http.MethodGet).Name(name))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return decode[T](text)
}

// List asks the API server for the objects that a label selector picks. An empty one picks all.
func (o Objects[T]) List(ctx context.Context, selector string) ([]*T, error) {
	return list[T](ctx, o, selector)
}

func list[As, T any](ctx context.Context, o Objects[T], selector string) ([]*As, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	text, err := send(ctx, o.request(http.MethodGet).VersionedParams(&metav1.ListOptions{LabelSelector: strings.Trim(o.label+","+selector, ",")}, metav1.ParameterCodec))
	if err != nil {
		return nil, o.listFault(err)
	}
	var found struct {
		Items []*As `json:"items"`
	}
	err = unmarshal(text, &found)
	return found.Items, err
}

func (o Objects[T]) listFault(err error) error {
	return o.cluster.Fault(fmt.Sprintf("listing each %s in %s", o.kind.Name, o.namespace), err)
}

// Create makes an object, and returns it as it was stored.
func (o Objects[T]) Create(ctx context.Context, object *T) (*T, error) {
	name, body, err := o.encode(object)
	if err != nil {
		return nil, err
	}
	done, err := o.awaitTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	return o.decoded(o.exchange(ctx, "making", name, o.request(http.MethodPost).Body(body)))
}

// Update replaces an object, if it is still at its resourceVersion.
func (o Objects[T]) Update(ctx context.Context, object *T) (*T, error) {
	name, body, err := o.encode(object)
	if err != nil {
		return nil, err
	}
	return o.decoded(o.amend(ctx, name, o.request(http.MethodPut).Name(name).Body(body)))
}

func (o Objects[T]) encode(object *T) (name string, body []byte, err error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return "", nil, err
	}
	fresh := &unstructured.Unstructured{Object: fields}
	fresh.SetGroupVersionKind(o.kind.Resource.GroupVersion().WithKind(o.kind.Name))
	body, err = fresh.MarshalJSON()
	return fresh.GetName(), body, err
}

// Patch sends a JSON merge patch, and returns the object as it was stored.
// The patch must hold metadata.resourceVersion, which makes it a compare-and-set.
func (o Objects[T]) Patch(ctx context.Context, name string, patch json.RawMessage) (*T, error) {
	return o.decoded(o.amend(ctx, name, o.patch(types.MergePatchType, name, patch)))
}

// PatchSpec sets one field of an object's spec, if that spec is still as it was read. A change of status does not make it fail.
func (o Objects[T]) PatchSpec(ctx context.Context, read metav1.ObjectMeta, field string, value json.RawMessage) (*T, error) {
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"test","path":"/metadata/generation","value":%d},{"op":"add","path":"/spec/%s","value":%s}]`,
		read.UID, read.Generation, field, value)
	object, err := o.Edit(ctx, read.Name, patch)
	if !apierrors.IsInvalid(err) {
		return object, err
	}
	// The API server does not say whether it was a test that failed.
	now, unread := Kind[metav1.PartialObjectMetadata](o.kind).In(o.cluster, o.namespace).Get(ctx, read.Name)
	if unread == nil && (now == nil || now.UID != read.UID || now.Generation != read.Generation) {
		err = o.cluster.Fault(fmt.Sprintf("changing %s %s/%s", o.kind.Name, o.namespace, read.Name),
			apierrors.NewConflict(o.kind.Resource.GroupResource(), read.Name, errors.New("it has changed since it was read")))
	}
	return nil, cmp.Or(unread, err)
}

func (o Objects[T]) patch(kind types.PatchType, name string, body []byte) *rest.Request {
	return o.request(http.MethodPatch).SetHeader("Content-Type", string(kind)).Name(name).Body(body)
}

// Apply sends a forced server-side apply, and returns the object as it was stored or, after a dry run, as it would be.
func (o Objects[T]) Apply(ctx context.Context, name string, object json.RawMessage, dryRun bool) (*T, error) {
	request := o.patch(types.ApplyPatchType, name, object).Param("force", "true")
	if !dryRun {
		return o.decoded(o.exchange(ctx, "applying", name, request))
	}
	text, err := o.call(ctx, "applying", name, request.Param("fieldManager", Manager).Param("dryRun", metav1.DryRunAll))
	if err != nil {
		return nil, err
	}
	return decode[T](text)
}

// decoded takes what an exchange returns, and returns the object as it was stored.
func (Objects[T]) decoded(_ []byte, object *stored, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return private[T](object)
}

// amend is exchange for a compare-and-set, which cannot undo what another has written, and so does not count as an edit.
func (o Objects[T]) amend(ctx context.Context, name string, request *rest.Request) (text []byte, object *stored, err error) {
	mark, end := "", o.changing(name)
	defer func() { end(mark) }()
	if text, object, err = o.exchange(ctx, "changing", name, request); err == nil {
		mark = object.ResourceVersion
	}
	return text, object, err
}

// exchange sends a write, and tells the informer if one is running. It returns the answer as it came and as informers keep it.
func (o Objects[T]) exchange(ctx context.Context, doing, name string, request *rest.Request) (text []byte, object *stored, err error) {
	if text, err = o.call(ctx, doing, name, request.Param("fieldManager", Manager)); err != nil {
		return nil, nil, err
	}
	object = &stored{}
	if err := object.UnmarshalJSON(text); err != nil {
		return nil, nil, err
	}
	if i, running := o.cluster.informers.Peek(o.informerKey()); running {
		i.wrote(object)
	}
	return text, object, nil
}

// Edit sends a JSON patch, whose tests can hold a write to less than the whole resourceVersion.
func (o Objects[T]) Edit(ctx context.Context, name string, patch json.RawMessage) (*T, error) {
	return o.decoded(o.amend(ctx, name, o.patch(types.JSONPatchType, name, patch)))
}

// Replacing returns the merge patch that turns one map into another.
func Replacing(old, wanted map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key := range old {
		changes[key] = nil
	}
	for key, value := range wanted {
		changes[key] = &value
	}
	return changes
}

// Delete removes an object if it is still as it was read. One that is gone already is no error.
func (o Objects[T]) Delete(ctx context.Context, read metav1.ObjectMeta) error {
	options := fmt.Appendf(nil, `{"kind":"DeleteOptions","apiVersion":"v1","preconditions":{"uid":%q,"resourceVersion":%q}}`, read.UID, read.ResourceVersion)
	done, err := o.awaitTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	end := o.changing(read.Name)
	_, err = o.call(ctx, "deleting", read.Name, o.request(http.MethodDelete).Name(read.Name).Body(options))
	if err == nil {
		end(string(read.UID))
	} else if end(""); !apierrors.IsNotFound(err) {
		return err
	}
	// Deleting what is being deleted changes nothing, so the watch would never bring it back.
	if i, running := o.cluster.informers.Peek(o.informerKey()); running && read.DeletionTimestamp == nil {
		i.deleted(read.Name, read.ResourceVersion)
	}
	return nil
}
