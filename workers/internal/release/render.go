package release

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/workers/internal/chart"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

const maxObjects = 500

// object is one that a workload brings.
type object struct {
	ref
	meta metav1.ObjectMeta
	text []byte
}

func namesOf(api *kube.Served) []string {
	names := map[string]bool{}
	for kind := range api.Kinds {
		names[kind.GroupVersion().String()], names[kind.GroupVersion().String()+"/"+kind.Kind] = true, true
	}
	return slices.Sorted(maps.Keys(names))
}

// render returns the objects of the order's chart or manifests.
func (p *pass) render(ctx context.Context) ([]object, error) {
	// A chart may leave out what it finds no kind for, so only manifests can do with an old answer.
	discover := p.cluster.Discover
	if p.from == kube.Cache && p.order.Source.Helm == nil {
		discover = p.cluster.Discovered
	}
	api, err := discover()
	if err != nil {
		return nil, err
	}
	source, r := p.order.Source, reader{api: api, namespace: p.order.Namespace}
	for _, manifest := range source.Manifests {
		if err := r.document("workload.manifests", manifest); err != nil {
			return nil, err
		}
	}
	if source.Helm == nil {
		return r.objects, nil
	}
	fetched, err := p.charts.Fetch(ctx, source.Helm.Chart, source.Helm.Version)
	if err != nil {
		return nil, err
	}
	render := func(chance chart.Chance) ([]object, error) { return p.renderChart(ctx, fetched, r, chance) }
	objects, err := render(chart.Random)
	if err != nil {
		return nil, err
	}
	return objects, p.keepGenerated(ctx, objects, render)
}

func (p *pass) renderChart(ctx context.Context, fetched chart.Chart, r reader, chance chart.Chance) ([]object, error) {
	r.objects = slices.Clone(r.objects) // Each rendering adds to a list of its own.
	var unanswered error
	files, err := fetched.Render(ctx, chart.Target{
		Release: p.release, Namespace: p.order.Namespace, Values: []rollout.Object{p.order.Source.Helm.Values, p.order.Source.Values},
		KubeVersion: r.api.Version, APIs: namesOf(r.api), Chance: chance,
		Lookup: func(apiVersion, kind, namespace, name string) (map[string]any, error) {
			found, err := p.lookup(ctx, r.api, schema.FromAPIVersionAndKind(apiVersion, kind), namespace, name)
			unanswered = cmp.Or(unanswered, err)
			return found, err
		},
	})
	for i := 0; i < len(files) && err == nil; i++ {
		err = r.file(files[i])
	}
	// A cluster that did not answer is no fault of the chart's.
	return r.objects, cmp.Or(unanswered, err)
}

// reader gathers objects, and refuses those that no workload may bring.
type reader struct {
	api       *kube.Served
	namespace string
	objects   []object
}

func (r *reader) file(file chart.File) error {
	for documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(file.Text))); ; {
		text, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var document json.RawMessage
		if err == nil {
			err = yaml.Unmarshal(text, &document)
		}
		if err != nil {
			return broken("%s does not render to YAML: %v", file.Name, err)
		}
		if len(document) == 0 || string(document) == "null" {
			continue
		}
		if err := r.document(file.Name, document); err != nil {
			return err
		}
	}
}

func (r *reader) document(from string, text []byte) error {
	var head struct {
		metav1.PartialObjectMetadata
		Items []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return broken("%s is not a Kubernetes object: %v", from, err)
	}
	if head.Kind != "List" {
		return r.add(from, head.PartialObjectMetadata, text)
	}
	for _, item := range head.Items {
		if err := r.document(from, item); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) add(from string, head metav1.PartialObjectMetadata, text []byte) error {
	kind := head.GroupVersionKind()
	resource, known := r.api.Kinds[kind]
	o := object{ref{kind.Group, kind.Version, resource.Name, kind.Kind, head.Name}, head.ObjectMeta, text}
	hook, hooked := head.Annotations["helm.sh/hook"]
	switch {
	case hooked && onlyTests(hook):
		return nil
	case hooked:
		return broken("%s is a %s hook, and Tidegate runs none: turn it off, and run it before the rollout, or %s", o, hook, ways.Follow)
	case head.APIVersion == "" || head.Kind == "" || head.Name == "":
		return broken("%s has an object that lacks an apiVersion, a kind or a metadata.name", from)
	case !known && r.api.Partly:
		return model.Faultf(model.Retry, model.ReasonClusterError, "%s is of %s, which the cluster does not serve at present", o, head.APIVersion)
	case !known:
		return broken("%s is of %s, which the cluster does not serve: install its definition first", o, head.APIVersion)
	case !resource.Namespaced:
		return broken("%s would belong to the whole cluster, not to a version: install it apart, and take it out of the workload, or %s", o, ways.Follow)
	case head.Namespace != "" && head.Namespace != r.namespace:
		return broken("%s is in namespace %s, not in the workload's %s: remove its namespace", o, head.Namespace, r.namespace)
	case slices.ContainsFunc(r.objects, func(other object) bool { return other.is(o.ref) }):
		return broken("%s is in the workload twice: remove one", o)
	case len(r.objects) == maxObjects:
		return broken("the workload is over the limit of %d objects", maxObjects)
	}
	r.objects = append(r.objects, o)
	return nil
}

func onlyTests(hooks string) bool {
	return !slices.ContainsFunc(strings.Split(hooks, ","), func(hook string) bool {
		return !slices.Contains([]string{"test", "test-success", "test-failure"}, strings.ToLower(strings.TrimSpace(hook)))
	})
}

// marked returns the object as it is applied, with the marks of its app and its release.
func (o object) marked(namespace, app, release string) (*unstructured.Unstructured, error) {
	var whole unstructured.Unstructured
	if err := whole.UnmarshalJSON(o.text); err != nil {
		return nil, broken("%s is not a Kubernetes object: %v", o, err)
	}
	// A manifest that was saved from a cluster has these.
	whole.SetUID("")
	whole.SetResourceVersion("")
	whole.SetManagedFields(nil)
	whole.SetNamespace(namespace)
	whole.SetLabels(with(o.meta.Labels, appLabel, app))
	whole.SetAnnotations(with(o.meta.Annotations, releaseAnnotation, release))
	return &whole, nil
}

func with(marks map[string]string, key, value string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, marks)
	all[key] = value
	return all
}
