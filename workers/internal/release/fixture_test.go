package release

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/router/gatewayapi"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/cluster"
	"github.com/tidegate/tidegate/rollout"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for controllers, so more of them can run at once than there are processors.
	_ = flag.Set("test.parallel", "16")
	os.Exit(cluster.Main(m, nil))
}

// site is a namespace, and a driver with the rights of deploy/rbac/workloads.yaml there.
type site struct {
	*testing.T
	cluster          *cluster.Cluster
	driver           *Driver
	namespace, chart string
	generation       int64
	// writes counts the requests that change something, and refuse may fail one before it is sent.
	writes atomic.Int64
	refuse func(*http.Request) bool
	next   http.RoundTripper
	// edited means that the test has changed the cluster since the last order.
	edited bool
	// withdrawn means that a removal has been sent since the last other order.
	withdrawn atomic.Bool
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, cluster: cluster.Shared(t, 0), chart: testenv.Must(chartutil.Create("shop", t.TempDir()))}
	s.namespace = s.cluster.Namespace(t)
	s.apply(string(testenv.Must(os.ReadFile("../../../deploy/rbac/workloads.yaml"))))
	clusters := kube.New(outbound.Dialer{}, func(string) {})
	t.Cleanup(clusters.Close)
	s.driver = testenv.Must(Open(clusters, outbound.Dialer{}, []string{s.chart}, rollout.Location{
		Name: "eu-1", Router: rollout.Router{IngressNginx: &rollout.IngressNginxRouter{}},
		Kubernetes: &rollout.Kubernetes{Kubeconfig: s.cluster.Account(t, s.namespace, "tidegate")},
	}, func(context.Context) (bool, error) { return !s.withdrawn.Load(), nil }))
	s.next, s.driver.cluster.HTTP.Transport = s.driver.cluster.HTTP.Transport, s
	testenv.Eventually(t, func() error {
		_, err := kube.Pods.In(s.driver.cluster, s.namespace).List(t.Context(), "")
		return err
	})
	return s
}

func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
		if s.refuse != nil && s.refuse(r) {
			return nil, errors.New("the connection broke")
		}
		s.writes.Add(1)
	}
	return s.next.RoundTrip(r)
}

func (s *site) apply(documents string) {
	s.cluster.Apply(s.T, s.namespace, documents)
	s.edited = true
}

// awaitWatches gives the informers the moment that an order takes to come from the scheduler.
func (s *site) awaitWatches() {
	shows(s, deployments.In(s.driver.cluster, s.namespace))
	shows(s, autoscalers.In(s.driver.cluster, s.namespace))
	shows(s, s.driver.inventories(s.namespace))
	shows(s, kube.Pods.In(s.driver.cluster, s.namespace))
	shows(s, kube.Services.In(s.driver.cluster, s.namespace))
	shows(s, kube.Ingresses.In(s.driver.cluster, s.namespace))
	shows(s, kube.Kind[metav1.PartialObjectMetadata]{Resource: kube.ResourceOf(gatewayapi.HTTPRoute)}.In(s.driver.cluster, s.namespace))
}

func shows[T any](s *site, objects kube.Objects[T]) {
	versions := func(all []*T, _ error) (found []string) { // What may not be listed is not watched either.
		for _, object := range all {
			found = append(found, any(object).(metav1.Object).GetResourceVersion())
		}
		slices.Sort(found)
		return found
	}
	testenv.Eventually(s.T, func() error {
		if live, cached := versions(objects.List(s.Context(), "")), versions(objects.CachedList(s.Context(), labels.Everything())); !slices.Equal(live, cached) {
			return fmt.Errorf("the informer has the versions %v, want %v", cached, live)
		}
		return nil
	})
}

// helm returns a version's first order.
func (s *site) helm(version, values string) model.WorkloadOrder {
	order := s.manifests(version)
	order.Source.Helm = &rollout.HelmWorkload{Chart: s.chart, Values: toJSON("{image: {tag: " + version + "}, " + values + "}")}
	return order
}

func (s *site) manifests(version string, manifests ...string) model.WorkloadOrder {
	service := model.Service{Namespace: s.namespace, Name: "shop-" + version, Port: 80}
	source := &model.WorkloadSource{Release: service.Name, OnTrial: true, Routes: []model.MemberRoute{
		{Name: "shop", Anchor: model.Anchor{Namespace: s.namespace, StableService: "shop"}, Endpoints: []string{service.Endpoint()}},
	}}
	for _, manifest := range manifests {
		source.Manifests = append(source.Manifests, toJSON(manifest))
	}
	return s.sized(model.WorkloadOrder{Version: version, Namespace: s.namespace, Source: source}, 1, 1)
}

func toJSON(text string) rollout.Object { return testenv.Must(yaml.ToJSON([]byte("---\n" + text))) }

func deployment(name, selector, podLabels string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {%s}},
  template: {metadata: {labels: {%s}}, spec: {containers: [{name: main, image: "shop:1"}]}}}}`, name, selector, podLabels)
}

func plain(version string) string {
	return deployment("shop-"+version, "v: "+version, "app: shop, v: "+version)
}

func (s *site) sized(order model.WorkloadOrder, replicas, total int) model.WorkloadOrder {
	s.generation++
	order.Generation, order.Replicas, order.Total, order.Steady = s.generation, replicas, total, false
	return order
}

func (s *site) steady(order model.WorkloadOrder, total int) model.WorkloadOrder {
	order = s.sized(order, total, total)
	order.Steady = true
	return order
}

func (s *site) removal(version string) model.WorkloadOrder {
	return s.sized(model.WorkloadOrder{Version: version, Namespace: s.namespace, Remove: true}, 0, 1)
}

func (s *site) send(order model.WorkloadOrder) (model.WorkloadReport, error) {
	if s.withdrawn.Store(order.Remove); order.Remove {
		return s.driver.Remove(s.Context(), "shop", order)
	}
	if s.edited {
		s.edited = false
		s.awaitWatches()
	}
	return s.driver.Ensure(s.Context(), "shop", order)
}

// await repeats an order, as the scheduler does, until the report is the wanted one. A further repeat must write nothing.
func (s *site) await(order model.WorkloadOrder, want model.WorkloadReport) {
	s.Helper()
	testenv.Eventually(s.T, func() error {
		got, err := s.send(order)
		if err == nil && (got.Ready != want.Ready || got.Total != want.Total || got.Gone != want.Gone || !strings.Contains(got.Reason, want.Reason)) {
			err = fmt.Errorf("the report is %+v, want %+v", got, want)
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond)
		}
		return err
	})
	before := s.writes.Load()
	if _, err := s.send(order); err != nil || s.writes.Load() != before {
		s.Fatalf("a repeat made %d writes: %v", s.writes.Load()-before, err)
	}
}

func (s *site) ready(order model.WorkloadOrder, ready, total int) {
	s.Helper()
	s.await(order, model.WorkloadReport{Ready: ready, Total: total})
}

func (s *site) remove(version string) {
	s.Helper()
	s.await(s.removal(version), model.WorkloadReport{Gone: true})
}

func (s *site) fails(order model.WorkloadOrder, class model.Class, reason, words string) {
	s.Helper()
	if _, err := s.send(order); err == nil {
		s.Errorf("no error, want %q", words)
	} else if f := model.AsFault(err); f.Class != class || f.Reason != reason || !strings.Contains(f.Message, words) {
		s.Errorf("got %#v, want %s/%s with %q", f, class, reason, words)
	}
}

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "HorizontalPodAutoscaler": "autoscaling/v2", "ConfigMap": "v1", "Service": "v1", "ServiceAccount": "v1", "Pod": "v1",
	"Secret": "v1", "PersistentVolumeClaim": "v1", "StatefulSet": "apps/v1",
}

func (s *site) objects(kind string) dynamic.ResourceInterface {
	return s.cluster.Objects(s.namespace, apiVersions[kind], kind)
}

// holds checks all that the namespace has, leaving out the driver's own account and the pods' own names.
func (s *site) holds(want ...string) {
	s.Helper()
	var got []string
	for kind := range apiVersions {
		for _, o := range testenv.Must(s.objects(kind).List(s.Context(), metav1.ListOptions{})).Items {
			if kind == "Pod" {
				got = append(got, kind)
			} else if o.GetName() != "tidegate" {
				got = append(got, kind+" "+o.GetName())
			}
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.Errorf("the namespace holds %q, want %q", got, want)
	}
}

func (s *site) field(kind, name string, path ...string) string {
	s.Helper()
	o, err := s.objects(kind).Get(s.Context(), name, metav1.GetOptions{})
	testenv.Check(s.T, err)
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return fmt.Sprint(value)
}

func (s *site) expect(want, kind, name string, path ...string) {
	s.Helper()
	if got := s.field(kind, name, path...); got != want {
		s.Errorf("%s %s has %v %s, want %s", kind, name, path, got, want)
	}
}

func (s *site) awaitField(want, kind, name string, path ...string) {
	s.Helper()
	testenv.Eventually(s.T, func() error {
		if got := s.field(kind, name, path...); got != want {
			return fmt.Errorf("%s %s has %v %s, want %s", kind, name, path, got, want)
		}
		return nil
	})
}

func (s *site) patch(kind, name, patch string, subresource ...string) {
	s.Helper()
	_, err := s.objects(kind).Patch(s.Context(), name, types.MergePatchType, toJSON(patch), metav1.PatchOptions{}, subresource...)
	s.edited = true
	testenv.Check(s.T, err)
}

func (s *site) delete(kind, name string) {
	s.Helper()
	testenv.Check(s.T, s.objects(kind).Delete(s.Context(), name, metav1.DeleteOptions{}))
	s.edited = true
}

func (s *site) onePod() string {
	return testenv.Must(s.objects("Pod").List(s.Context(), metav1.ListOptions{})).Items[0].GetName()
}
