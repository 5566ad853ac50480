package follow

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/router"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

const (
	prefix  = "tidegate.io/"
	hashKey = appsv1.DefaultDeploymentUniqueLabelKey

	// Teams write this annotation, on a Deployment or its template.
	versionKey = prefix + "version"

	// Tidegate writes these on the Deployment.
	followerKey = prefix + "followed-by"
	servingKey  = prefix + "serving-hash"
	phaseKey    = prefix + "phase"
	messageKey  = prefix + "message"
	observedKey = prefix + "observed-generation"

	narrowedKey = kube.Narrowed
	// keptKey is the label by which a Deployment's ControllerRevisions are listed.
	keptKey = prefix + "template-of"
	// revisionKey is on each ReplicaSet that a Deployment has had.
	revisionKey = "deployment.kubernetes.io/revision"
)

var (
	replicaSet = router.Type{Group: "apps", Version: "v1", Resource: "replicasets", Kind: "ReplicaSet"}

	deployments = kube.Kind[controller]{Name: "Deployment", Resource: kube.Deployments.Resource, Steers: true}
	replicaSets = kube.Kind[controller]{Name: replicaSet.Kind, Resource: kube.ResourceOf(replicaSet), Steers: true}
	revisions   = kube.Kind[revision]{Name: "ControllerRevision", Resource: appsv1.SchemeGroupVersion.WithResource("controllerrevisions")}
	events      = kube.Kind[corev1.Event]{Name: "Event", Resource: corev1.SchemeGroupVersion.WithResource("events")}
	autoscalers = kube.Kind[autoscalingv2.HorizontalPodAutoscaler]{Name: "HorizontalPodAutoscaler", Resource: autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")}
)

// controller is a Deployment or a ReplicaSet.
type controller struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas        int                       `json:"replicas"`
		MinReadySeconds int                       `json:"minReadySeconds,omitempty"`
		Selector        metav1.LabelSelector      `json:"selector"`
		Template        template                  `json:"template"`
		Paused          bool                      `json:"paused,omitempty"`
		Strategy        appsv1.DeploymentStrategy `json:"strategy,omitzero"`
	} `json:"spec"`
	Status appsv1.ReplicaSetStatus `json:"status,omitzero"`
}

// template keeps its spec as JSON, so that a copy has the fields of clusters that are newer than this build.
type template struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec"`
}

// revision keeps a template. It owns that one's canary, which the Deployment would otherwise adopt for its labels.
type revision struct {
	metav1.ObjectMeta `json:"metadata"`
	Data              template `json:"data"`
	Revision          int64    `json:"revision"`
}

// DeepCopy lets the informers decode each version once. A template's spec is never changed, and so is shared.
func (c *controller) DeepCopy() *controller {
	copied := *c
	c.DeepCopyInto(&copied.ObjectMeta)
	c.Spec.Selector.DeepCopyInto(&copied.Spec.Selector)
	c.Spec.Template.Metadata.DeepCopyInto(&copied.Spec.Template.Metadata)
	c.Spec.Strategy.DeepCopyInto(&copied.Spec.Strategy)
	c.Status.DeepCopyInto(&copied.Status)
	return &copied
}

// DeepCopy is as a controller's.
func (r *revision) DeepCopy() *revision {
	copied := *r
	r.DeepCopyInto(&copied.ObjectMeta)
	r.Data.Metadata.DeepCopyInto(&copied.Data.Metadata)
	return &copied
}

func (c *controller) hash() string { return c.Spec.Template.Metadata.Labels[hashKey] }

// selector cannot fail: the API server has checked it.
func (c *controller) selector() labels.Selector {
	selector, _ := metav1.LabelSelectorAsSelector(&c.Spec.Selector)
	return selector
}

// active means that a ReplicaSet is to have pods.
func (c *controller) active() bool { return c.Spec.Replicas > 0 }

// container is all that is read of one.
type container struct {
	Image string                 `json:"image"`
	Ports []corev1.ContainerPort `json:"ports"`
}

// containers returns a template's own, and those that run before them or as sidecars.
func (t template) containers() (main, init []container) {
	var spec struct {
		Containers     []container `json:"containers"`
		InitContainers []container `json:"initContainers"`
	}
	_ = jsonv2.Unmarshal(t.Spec, &spec) // The API server has checked it.
	return spec.Containers, spec.InitContainers
}

func (t template) hasPort(name string) bool {
	return slices.ContainsFunc(slices.Concat(t.containers()), func(container container) bool {
		return slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.Name == name })
	})
}

// describe returns a ReplicaSet's template, or a Deployment's with the hash that its canary is to have.
func (c *controller) describe() model.Template {
	main, init := c.Spec.Template.containers()
	t := model.Template{Digest: c.Spec.Template.digest()}
	var tags []string
	for i, container := range slices.Concat(main, init) {
		t.Images = append(t.Images, container.Image)
		if tag := tagOf(container.Image); i < len(main) && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
		}
	}
	t.Hash = cmp.Or(c.hash(), t.Digest)
	t.Label = model.Clip(cmp.Or(c.Spec.Template.Metadata.Annotations[versionKey], c.Annotations[versionKey], strings.Join(tags, "-")))
	return t
}

func tagOf(image string) string {
	name, digest, _ := strings.Cut(path.Base(image), "@")
	_, tag, _ := strings.Cut(name, ":")
	_, hex, _ := strings.Cut(digest, ":")
	return cmp.Or(tag, hex[:min(len(hex), 12)], "latest")
}

// hashed returns the template with a pod-template-hash, or with none for "".
func (t template) hashed(hash string) template {
	t.Metadata.Labels = withHash(t.Metadata.Labels, hash)
	return t
}

// digest puts the spec's keys in order, since a ControllerRevision may hold them in another than a Deployment does.
func (t template) digest() string {
	spec := jsontext.Value(slices.Clone(t.Spec))
	_ = spec.Format(jsontext.ReorderRawObjects(true)) // The API server has checked it.
	t.Spec = json.RawMessage(spec)
	return model.ShortHash(encode(t.hashed("")))
}

func withHash(set map[string]string, hash string) map[string]string {
	changed := labels.Merge(set, labels.Set{hashKey: hash})
	maps.DeleteFunc(changed, func(key, value string) bool { return key == hashKey && value == "" })
	return changed
}

// selects reports whether a Service, if it were not narrowed, would pick the pods of a template.
func selects(service *corev1.Service, t template) bool {
	selector := ways.TeamsSelector(service)
	return len(selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName && labels.SelectorFromSet(selector).Matches(labels.Set(t.Metadata.Labels))
}

func ownedBy(kind string, owner metav1.ObjectMeta) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: kind, Name: owner.Name, UID: owner.UID, Controller: new(true)}}
}

// change is a JSON merge patch, in which nil removes a key.
type change struct {
	Metadata struct {
		ResourceVersion string                      `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string          `json:"annotations,omitempty"`
		OwnerReferences []metav1.OwnerReference     `json:"ownerReferences,omitempty"`
		ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Replicas *int                 `json:"replicas,omitempty"`
		Paused   json.RawMessage      `json:"paused,omitempty"`
		Selector map[string]*string   `json:"selector,omitempty"`
		Ports    []corev1.ServicePort `json:"ports,omitempty"`
	} `json:"spec,omitzero"`
}

// changeOf begins a change that applies only to an object as it was read.
func changeOf(read metav1.ObjectMeta) (c change) {
	c.Metadata.ResourceVersion, c.Metadata.Annotations = read.ResourceVersion, map[string]*string{}
	return c
}

// encode is for this package's own types, which always have an encoding.
func encode[T any](value T) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
