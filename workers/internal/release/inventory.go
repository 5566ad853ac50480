package release

import (
	"cmp"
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
	// appLabel is on every object that was installed for an app, and inventoryLabel on its inventories.
	appLabel       = "tidegate.io/workload-of"
	inventoryLabel = "tidegate.io/inventory-of"
	// releaseAnnotation names the release that an object is removed with, or says that it is shared. No release has that name.
	releaseAnnotation = "tidegate.io/release"
	shared            = "shared"

	inventoryKey    = "inventory.json"
	inventoryFormat = 1
)

// inventory is what the cluster remembers of a release, in a ConfigMap.
type inventory struct {
	Format   int    `json:"format"`
	Version  string `json:"version"`
	Location string `json:"location"`
	// First and Generation are those of the first order, and of the newest that has saved it.
	First      int64 `json:"first"`
	Generation int64 `json:"generation"`
	// Installed is false while only some of the objects may exist, on the way in or out.
	Installed bool `json:"installed"`
	// Latest is the generation of the newest order for which the release's shared objects were put back, or its own installed.
	Latest int64 `json:"latest,omitempty"`
	// Sized is the least revision of the Deployment that has all that orders have done to it.
	Sized revision `json:"sized,omitzero"`
	contents
	sizing

	// stored is the ConfigMap, and text what that holds.
	stored metav1.ObjectMeta
	text   string
}

func (i *inventory) encode() string {
	text, _ := json.Marshal(i) // It holds only text and numbers.
	return string(text)
}

func (i *inventory) changed() bool { return i.encode() != i.text }

// contents is what a release's chart or manifests came to.
type contents struct {
	Objects    []ref  `json:"objects"`
	Deployment string `json:"deployment"`
	Autoscaler string `json:"autoscaler,omitempty"`
	// Replicas is the size that the workload asks for by itself.
	Replicas  int               `json:"replicas"`
	PodLabels map[string]string `json:"podLabels"`
	Selectors []selector        `json:"selectors"`
	// Stable names the stable Services that go from version to version with no router to move them.
	Stable []string `json:"stable,omitempty"`
}

// selector is that of a Deployment or a Service, which must pick one version's pods only.
type selector struct {
	Of    ref    `json:"of"`
	Picks string `json:"picks"`
}

var (
	secretRef    = ref{Version: "v1", Resource: "secrets", Kind: "Secret"}
	configMapRef = ref{Version: "v1", Resource: configMaps.Resource.Resource, Kind: configMaps.Name}
)

// ref names an object in the release's namespace.
type ref struct {
	Group    string `json:"group,omitempty"`
	Version  string `json:"version"`
	Resource string `json:"resource"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

func (r ref) String() string { return r.Kind + " " + r.Name }

func (r ref) is(other ref) bool { return r.isA(other.Group, other.Kind) && r.Name == other.Name }

func (r ref) isA(group, kind string) bool { return r.Group == group && r.Kind == kind }

func (r ref) isDeployment() bool { return r.isA(deployments.Resource.Group, deployments.Name) }

func (r ref) isAutoscaler() bool { return r.isA(autoscalers.Resource.Group, autoscalers.Name) }

func (r ref) isService() bool { return r.isA("", kube.Services.Name) }

func (r ref) isSecret() bool { return r.isA("", secretRef.Kind) }

func (r ref) named(name string) ref {
	r.Name = name
	return r
}

func (r ref) resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Resource}
}

func (c contents) has(r ref) bool { return slices.ContainsFunc(c.Objects, r.is) }

func (p *pass) othersHave(r ref) bool {
	return slices.ContainsFunc(p.others, func(other *inventory) bool { return other.has(r) })
}

func (p *pass) owns(object metav1.Object) bool {
	return object.GetLabels()[appLabel] == p.app && object.GetAnnotations()[releaseAnnotation] == p.release
}

func (p *pass) inventoryName() string { return "tidegate-" + p.release }

// load reads the app's inventories, and refuses an order that is late.
func (p *pass) load(ctx context.Context) error {
	found, err := list(ctx, p.inventories(p.order.Namespace), labels.SelectorFromValidatedSet(labels.Set{inventoryLabel: p.app}), p.from)
	if err != nil {
		return err
	}
	for _, stored := range found {
		read := &inventory{stored: stored.ObjectMeta, text: stored.Data[inventoryKey]}
		switch err := json.Unmarshal([]byte(read.text), read); {
		case err != nil || read.Format != inventoryFormat:
			return model.Faultf(model.Retry, model.ReasonWorkloadError,
				"ConfigMap %s/%s is not an inventory that this worker can read: upgrade the worker or, if the ConfigMap was edited, delete it", stored.Namespace, stored.Name)
		case read.Version == p.order.Version && read.Location == p.location.Name:
			p.own = read
		default:
			p.others = append(p.others, read)
		}
	}
	if p.own != nil && p.own.Generation > p.order.Generation {
		return model.Faultf(model.Stop, model.ReasonWorkloadRefused,
			"release %s has seen a higher generation than %d: check that Redis has not lost writes, and that no other Tidegate runs this app", p.release, p.order.Generation)
	}
	return nil
}

// draftInventory begins the release's own, which nothing stores yet.
func (p *pass) draftInventory() error {
	for _, other := range p.others {
		if other.stored.Name == p.inventoryName() {
			return model.Faultf(model.Stop, model.ReasonForeignObject, "release %s in namespace %s is that of version %s in location %s: use another version or namespace",
				p.release, p.order.Namespace, other.Version, other.Location)
		}
	}
	// Its generation is one short, so that even another worker with the same order changes it by a save, and claim cannot then drop it.
	p.own = &inventory{Format: inventoryFormat, Version: p.order.Version, Location: p.location.Name, First: p.order.Generation, Generation: p.order.Generation - 1}
	return nil
}

// claim stores a draft, and drops it again if the order may not go on. A removal that
// is ordered after that finds the inventory; one that came before has withdrawn this order.
func (p *pass) claim(ctx context.Context) error {
	if err := p.checkOrderStands(ctx); err != nil { // Then there is nothing to drop, which could fail.
		return err
	}
	client := p.inventories(p.order.Namespace)
	p.own.text = p.own.encode()
	made, err := client.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: p.inventoryName(), Labels: map[string]string{inventoryLabel: p.app}},
		Data:       map[string]string{inventoryKey: p.own.text},
	})
	if apierrors.IsAlreadyExists(err) {
		if there, _ := client.Get(ctx, p.inventoryName()); there != nil && there.Labels[inventoryLabel] != p.app {
			return p.foreign(configMaps.Name, there.Name)
		}
	}
	if err != nil {
		return err
	}
	p.own.stored = made.ObjectMeta
	// The order is asked about last, so that the applies follow at once.
	if err = p.checkOthersKnown(ctx); err == nil {
		err = p.checkOrderStands(ctx)
	}
	if err != nil {
		return cmp.Or(p.dropInventory(ctx), err)
	}
	return nil
}

func (p *pass) checkOrderStands(ctx context.Context) error {
	stands, err := p.orderStands(ctx)
	if err != nil {
		return model.Faultf(model.Wait, model.ReasonWorkerError, "cannot check in Redis that the workload is still wanted: %v", err)
	}
	if !stands {
		return errRemoved
	}
	return nil
}

// save writes the inventory, unless another order has since it was read. Every other write comes after one.
func (p *pass) save(ctx context.Context) error {
	if p.own.stored.UID == "" {
		return p.claim(ctx)
	}
	p.own.Generation = p.order.Generation
	text := p.own.encode()
	patch, err := json.Marshal(map[string]map[string]string{
		"metadata": {"resourceVersion": p.own.stored.ResourceVersion}, "data": {inventoryKey: text},
	})
	if err != nil {
		return err
	}
	stored, err := p.inventories(p.order.Namespace).Patch(ctx, p.own.stored.Name, patch)
	if apierrors.IsNotFound(err) {
		return errRemoved
	}
	if err == nil {
		p.own.stored, p.own.text = stored.ObjectMeta, text
	}
	return err
}

var errRemoved = model.Faultf(model.Retry, model.ReasonWorkloadError, "the release was removed, or its order withdrawn, while that was being carried out")
