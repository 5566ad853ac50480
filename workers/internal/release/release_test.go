package release

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestVersionsRunSideBySideAndNeedTheirChartOnlyOnce(t *testing.T) {
	s := newSite(t)
	v1, v2 := s.helm("v1", "replicaCount: 3"), s.helm("v2", "replicaCount: 3")
	v2.Source.Replicas = 5
	s.ready(v1, 1, 3)
	s.ready(v2, 1, 5)
	testenv.Check(t, os.RemoveAll(s.chart))
	s.ready(s.sized(v1, 3, 3), 3, 3)
	s.ready(s.sized(v1, 1, 1), 3, 3) // It was worked out for another total.
	late := s.sized(v1, 3, 3)
	s.ready(s.sized(v1, 0, 3), 0, 3)
	s.fails(late, model.Stop, model.ReasonWorkloadRefused, "higher generation")
	s.expect("0", "Deployment", "shop-v1", "spec", "replicas")
	s.remove("v1")
	s.holds("ConfigMap tidegate-shop-v2", "Deployment shop-v2", "Pod", "Service shop-v2", "ServiceAccount shop-v2")
	s.fails(s.helm("v3", ""), model.Retry, model.ReasonChartFetchFailure, "no such file")
}

func settings(text string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {text: " + text + "}}"
}

func second(_ model.WorkloadReport, err error) error { return err }

func TestWorkThatBreaksOffAtAnyWriteIsFinished(t *testing.T) {
	s := newSite(t)
	// Each attempt gets one write further than the one before.
	persist := func(order model.WorkloadOrder) {
		for allowed := range int64(12) {
			limit := s.writes.Load() + allowed
			s.refuse = func(*http.Request) bool { return s.writes.Load() >= limit }
			if _, err := s.send(order); err != nil && model.AsFault(err).Class == model.Stop {
				t.Fatal(err)
			}
		}
		s.refuse = nil
	}
	v1 := s.helm("v1", "")
	persist(v1)
	s.ready(v1, 1, 1)
	s.holds("ConfigMap tidegate-shop-v1", "Deployment shop-v1", "Pod", "Service shop-v1", "ServiceAccount shop-v1")
	persist(s.removal("v1"))
	s.fails(v1, model.Stop, model.ReasonWorkloadRefused, "higher generation")
	s.remove("v1")
	s.holds()

	s.refuse = func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/deployments/") }
	s.fails(s.helm("v2", ""), model.Retry, model.ReasonClusterUnreachable, "applying Deployment")
	s.remove("v2")
	s.holds()
}

func TestAVersionThatIsRemovedWhileItsChartArrivesIsNotInstalled(t *testing.T) {
	s := newSite(t)
	file := testenv.Must(chartutil.Save(testenv.Must(loader.Load(s.chart)), t.TempDir()))
	v1, removal := s.helm("v1", ""), s.removal("v1")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if report, err := s.send(removal); !report.Gone {
			t.Errorf("the removal gave %+v, %v", report, err)
		}
		http.ServeFile(w, r, file)
	}))
	defer server.Close()
	v1.Source.Helm.Chart = server.URL + "/shop.tgz"
	s.fails(v1, model.Retry, model.ReasonWorkloadError, "was removed")
	s.holds()
}

func TestALostInventoryCostsNoPodsAndHidesNone(t *testing.T) {
	s := newSite(t)
	v1 := s.sized(s.helm("v1", "replicaCount: 2"), 2, 2)
	s.ready(v1, 2, 2)
	s.delete("ConfigMap", "tidegate-shop-v1")
	if report, err := s.send(v1); report.Ready != 2 {
		t.Errorf("got %+v, %v", report, err)
	}
	s.delete("ConfigMap", "tidegate-shop-v1")
	s.remove("v1")
	s.holds("Service shop-v1", "ServiceAccount shop-v1")
}

func TestRefusalsLeaveNothingBehind(t *testing.T) {
	s := newSite(t)
	s.apply(settings("theirs") + "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: tidegate-shop-v4}}\n---\n" + autoscalerOf("shop-v3"))
	s.ready(s.manifests("v1", plain("v1")), 1, 1)
	with := func(extra string) model.WorkloadOrder { return s.manifests("v2", plain("v2"), extra) }
	for words, order := range map[string]model.WorkloadOrder{
		"migrate is a pre-install hook":         with("{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}}"),
		"Ingress shop is part of route":         with("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop}}"),
		"Ingress shop-canary is part of":        with("{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop-canary}}"),
		"Service shop is part of":               with(service("shop", "v: v2")),
		"ClusterRole reader would belong":       with("{apiVersion: v1, kind: List, items: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}]}"),
		"far is in namespace default":           with("{apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: default}}"),
		"does not serve":                        with("{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}"),
		"twice":                                 with(plain("v2")),
		"does not accept ConfigMap typo":        with("{apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, dta: {}}"),
		"Service shop-v2 would also pick":       with(service("shop-v2", "app: shop")),
		"does not accept Deployment shop-v2":    s.manifests("v2", service("extra", "v: v2"), deployment("shop-v2", "v: v2", "v: other")),
		"shop-v1 is also that of version v1":    s.manifests("v2", deployment("shop-v1", "v: v2", "v: v2")),
		"Deployment shop-v2 would also pick":    s.manifests("v2", deployment("shop-v2", "app: shop", "app: shop")),
		"of version v1 would also pick this":    s.manifests("v2", deployment("shop-v2", "w: v2", "v: v1, w: v2")),
		"has 0 replicas":                        s.helm("v2", "replicaCount: 0"),
		"chart shop does not render":            s.helm("v2", "service: none"),
		"service.yaml does not render to YAML:": s.helm("v2", `service: {type: "["}`),
	} {
		s.fails(order, model.Stop, model.ReasonBrokenChartSpec, words)
	}
	s.fails(with(plain("v9")), model.Stop, model.ReasonWrongChartDeployments, "2 Deployments")
	s.fails(s.manifests("v2", settings("ours")), model.Stop, model.ReasonWrongChartDeployments, "0 Deployments")
	s.fails(with(settings("ours")), model.Stop, model.ReasonForeignObject, "/settings exists")
	s.fails(s.helm("v3", ""), model.Stop, model.ReasonForeignObject, "from outside the workload")
	s.fails(s.helm("v4", ""), model.Stop, model.ReasonForeignObject, "/tidegate-shop-v4 exists")
	s.fails(with("{apiVersion: v1, kind: Secret, metadata: {name: key}}"), model.Stop, model.ReasonClusterRefused, `resource "secrets"`)
	s.driver.location.Router = rollout.Router{GatewayAPI: &rollout.GatewayAPIRouter{}}
	s.fails(with("{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: shop}}"), model.Stop, model.ReasonBrokenChartSpec, "HTTPRoute shop is part of")
	s.remove("v4")
	s.holds("ConfigMap settings", "ConfigMap tidegate-shop-v1", "ConfigMap tidegate-shop-v4", "Deployment shop-v1", "HorizontalPodAutoscaler outside", "Pod")
	s.expect("theirs", "ConfigMap", "settings", "data", "text")
}

func TestAVersionThatSomethingElseRunsIsLeftAlone(t *testing.T) {
	s := newSite(t)
	s.cluster.Deploy(t, s.namespace, "shop", "v1", 0)
	s.fails(s.manifests("v2", deployment("shop-v2", "app: shop", "app: shop")), model.Stop, model.ReasonBrokenChartSpec, "pods of Deployment shop-v1")
	s.fails(s.manifests("v1", plain("v1")), model.Stop, model.ReasonForeignObject, "/shop-v1 exists")
	s.remove("v1")
	s.holds("Deployment shop-v1", "Service shop-v1")
}

func TestAPodThatIsEndingIsNotReady(t *testing.T) {
	s := newSite(t)
	v1 := s.helm("v1", "")
	s.ready(v1, 1, 1)
	defer s.cluster.HoldPods(s.namespace)()
	s.delete("Pod", s.onePod())
	if report, err := s.send(v1); err != nil || report.Ready != 0 {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestTheReasonIsThePodsOwn(t *testing.T) {
	s := newSite(t)
	v1 := s.helm("v1", "")
	v1.Source.Values = toJSON("image: {repository: unpullable}")
	s.await(v1, model.WorkloadReport{Total: 1, Reason: `ImagePullBackOff: Back-off pulling image "unpullable:v1"`})
	for reason, status := range map[string]string{
		"CrashLoopBackOff: back-off 10s": "{conditions: null, containerStatuses: [{name: shop, state: {waiting: {reason: CrashLoopBackOff, message: back-off 10s}}}]}",
		"Unschedulable: too few CPUs":    `{conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: too few CPUs}]}`,
	} {
		s.patch("Pod", s.onePod(), "status: "+status, "status")
		s.await(v1, model.WorkloadReport{Total: 1, Reason: reason})
	}
	s.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {pods: 1}}}")
	quotas := s.cluster.Objects(s.namespace, "v1", "ResourceQuota")
	testenv.Must(quotas.Patch(t.Context(), "small", types.MergePatchType, toJSON("status: {hard: {pods: 1}, used: {pods: 1}}"), metav1.PatchOptions{}, "status"))
	s.await(s.helm("v2", ""), model.WorkloadReport{Total: 1, Reason: "exceeded quota: small"})
}

// failedTrials fails each dry run in some way, and counts them.
type failedTrials struct {
	next  http.RoundTripper
	fail  func() error
	count atomic.Int64
}

func (f *failedTrials) RoundTrip(r *http.Request) (*http.Response, error) {
	if !r.URL.Query().Has("dryRun") {
		return f.next.RoundTrip(r)
	}
	f.count.Add(1)
	return nil, f.fail()
}

func TestADryRunThatFailsEndsTheOthersAndNotTheWorker(t *testing.T) {
	for name, fail := range map[string]func() error{"no answer": func() error { return os.ErrDeadlineExceeded }, "a panic": func() error { panic("a bug") }} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			trials := &failedTrials{next: s.next, fail: fail}
			s.next = trials
			var many []string
			for i := range 40 {
				many = append(many, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: part-%d}}", i))
			}
			defer func() {
				// A job's guard is in the caller's goroutine.
				if cause := recover(); (cause != nil) != (name == "a panic") {
					t.Errorf("the caller's guard got %v", cause)
				}
				// Each may have had one more under way, and a pass on the informers tries each twice.
				if made := trials.count.Load(); made == 0 || made > 2*(trialsAtOnce+1) {
					t.Errorf("there were %d dry runs", made)
				}
			}()
			if _, err := s.send(s.routed("v1", many...)); err == nil || model.AsFault(err).Class != model.Retry {
				t.Errorf("got %v", err)
			}
		})
	}
}
