package release

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/workers/internal/ways"
)

// watches stands between a driver and its API server. It counts the other reads, and can hold back what watches bring.
type watches struct {
	next    http.RoundTripper
	reads   atomic.Int64
	stalled sync.Map
	// While busy is set, each watch of pods ends at its next news, and the next gets no answer. Unanswered counts those.
	busy       atomic.Bool
	unanswered atomic.Int64
}

func (w *watches) turnsAway(r *http.Request) bool {
	return w.busy.Load() && r.URL.Query().Has("watch") && path.Base(r.URL.Path) == "pods"
}

func (w *watches) RoundTrip(r *http.Request) (*http.Response, error) {
	if w.turnsAway(r) {
		w.unanswered.Add(1)
		<-r.Context().Done()
	}
	if r.Method == http.MethodGet && !r.URL.Query().Has("watch") {
		w.reads.Add(1)
	}
	return testenv.Watches{Next: w.next, Pass: w.pass}.RoundTrip(r)
}

func (w *watches) pass(r *http.Request) error {
	if _, stalled := w.stalled.Load(path.Base(r.URL.Path)); stalled {
		<-r.Context().Done()
	}
	if w.turnsAway(r) {
		return io.EOF
	}
	return nil
}

// watchedSite has v1 running, and all of its informers.
func watchedSite(t *testing.T) (*site, *watches) {
	s := newSite(t)
	w := &watches{next: s.next}
	s.next = w
	s.ready(s.routed("v1"), 1, 1)
	testenv.Eventually(t, func() error {
		before := w.reads.Load()
		_, err := ways.Read(t.Context(), s.driver.cluster, s.namespace, kube.Cache, ways.Search{})
		if s.driver.firstSource(s.namespace) == kube.Live || w.reads.Load() != before {
			return errUnsure
		}
		return err
	})
	s.awaitWatches()
	return s, w
}

func until(t *testing.T, holds func() bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if !holds() {
			return errUnsure
		}
		return nil
	})
}

// elsewhere has another worker carry out an order.
func (s *site) elsewhere(order model.WorkloadOrder) {
	clusters := kube.New(outbound.Dialer{}, nil)
	defer clusters.Close()
	other := testenv.Must(Open(clusters, outbound.Dialer{}, nil, s.driver.location, s.driver.orderStands))
	testenv.Must(other.newPass("shop", order, kube.Live).carryOut(s.Context(), (*pass).ensure))
}

func TestOneOrderInstallsAVersionAndSeesItsPodReady(t *testing.T) {
	s, _ := watchedSite(t)
	s.driver.Patience = testenv.Patience
	if report, err := s.send(s.routed("v2")); err != nil || report.Ready != 1 || len(s.cluster.Pods(s.namespace, "1")) != 2 {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestAWatchThatIsBeingResumedIsBelievedOnlyForAWhile(t *testing.T) {
	s, w := watchedSite(t)
	w.busy.Store(true)
	s.elsewhere(s.routed("v2"))
	until(t, func() bool { return w.unanswered.Load() > 0 })
	if s.driver.firstSource(s.namespace) != kube.Cache {
		t.Error("a busy API server is asked for lists")
	}
	until(t, func() bool { return s.driver.firstSource(s.namespace) == kube.Live })
	s.ready(s.routed("v2"), 1, 1)
}

func TestTheWatchesShowWhatLeadsToAnOldVersionThatSomethingElseRuns(t *testing.T) {
	s := newSite(t)
	s.allow("ingresses")
	s.apply(strings.Join([]string{
		service("shop", "v: v1"), service("shop-v1", "v: v1"), service("admin", "role: admin"), ingress("admin", "admin.test", "/", "admin"),
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: old}, spec: {replicas: 0, selector: {matchLabels: {v: v1}}, " +
			"template: {metadata: {labels: {v: v1, role: admin}}, spec: {containers: [{name: main, image: 'shop:v1'}]}}}}",
	}, "\n---\n"))
	until(t, func() bool { return s.driver.firstSource(s.namespace) == kube.Cache })
	s.fails(s.routed("v2"), model.Stop, model.ReasonUnsafeRollout, "Ingress admin (admin.test/) leads to Service admin:80, which is not steered")
}

func TestAWatchThatIsBehindCountsNoPodThatAnotherWorkerHasEnded(t *testing.T) {
	for _, behind := range [][]string{{"deployments", "pods"}, {"deployments", "pods", "configmaps"}} {
		t.Run(strings.Join(behind, ","), func(t *testing.T) {
			s, w := watchedSite(t)
			for _, resource := range behind {
				w.stalled.Store(resource, true)
			}
			defer s.cluster.HoldPods(s.namespace)()
			s.elsewhere(s.sized(s.routed("v1"), 0, 1))
			s.awaitField("<nil>", "Deployment", "shop-v1", "status", "availableReplicas")
			if report, err := s.send(s.routed("v1")); err != nil || report.Ready != 0 {
				t.Errorf("got %+v, %v", report, err)
			}
			s.expect("1", "Deployment", "shop-v1", "spec", "replicas")
		})
	}
}

func TestAWatchThatIsBehindLetsNothingBeOverwritten(t *testing.T) {
	s, w := watchedSite(t)
	w.stalled.Store("services", true)
	s.cluster.Apply(t, s.namespace, service("shop-v2", "theirs: yes-theirs"))
	s.fails(s.routed("v2"), model.Stop, model.ReasonForeignObject, "/shop-v2 exists")
	s.expect("map[theirs:yes-theirs]", "Service", "shop-v2", "spec", "selector")

	w.stalled.Store("configmaps", true)
	late := s.sized(s.routed("v1"), 0, 1)
	s.elsewhere(s.routed("v1"))
	s.fails(late, model.Stop, model.ReasonWorkloadRefused, "higher generation")
	s.expect("1", "Deployment", "shop-v1", "spec", "replicas")

	// Only its inventory tells that v3 has this ConfigMap, and v3 needs a copy before that changes.
	s.elsewhere(s.routed("v3", settings("three")))
	s.ready(s.routed("v4", settings("four")), 1, 1)
	s.remove("v4")
	s.expect("three", "ConfigMap", "settings", "data", "text")
}

func TestALateOrderMovesNoStableServiceWhileAWatchIsBehind(t *testing.T) {
	s, w := watchedSite(t)
	s.driver.location.Router = rollout.Router{GatewayAPI: &rollout.GatewayAPIRouter{}}
	s.apply(service("shop", "v: v1"))
	s.ready(s.routed("v2"), 1, 1)
	s.awaitWatches()
	w.stalled.Store("configmaps", true)
	late := s.steady(s.routed("v1"), 1)
	s.elsewhere(s.servedBy(s.sized(s.routed("v1"), 0, 1), "v2"))
	s.fails(late, model.Stop, model.ReasonWorkloadRefused, "higher generation")
	s.expect("map[v:v2]", "Service", "shop", "spec", "selector")
}

// lostWatches answers each watch of Services as a proxy does that has lost its API server.
type lostWatches struct {
	next  http.RoundTripper
	tries atomic.Int64
}

func (l *lostWatches) RoundTrip(r *http.Request) (*http.Response, error) {
	if !r.URL.Query().Has("watch") || path.Base(r.URL.Path) != "services" {
		return l.next.RoundTrip(r)
	}
	l.tries.Add(1)
	return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody, Request: r}, nil
}

func TestAWatchThatIsNotFoundHidesNoKindThatTheClusterServes(t *testing.T) {
	s := newSite(t)
	lost := &lostWatches{next: s.next}
	s.next = lost
	s.cluster.Apply(t, s.namespace, service("inner", "app: shop"))
	s.ready(s.routed("v1"), 1, 1)
	testenv.Eventually(t, func() error {
		kube.Services.In(s.driver.cluster, s.namespace).StartInformer()
		if s.driver.firstSource(s.namespace) == kube.Live || lost.tries.Load() < 2 {
			return errUnsure
		}
		return nil
	})
	s.fails(s.routed("v2"), model.Stop, model.ReasonUnsafeRollout, "Service inner selects the pods of v2")
}

func TestARoleThatAllowsNoWatchIsEnough(t *testing.T) {
	s := newSite(t)
	s.apply(strings.ReplaceAll(string(testenv.Must(os.ReadFile("../../../deploy/rbac/workloads.yaml"))), ", watch", ""))
	s.apply(service("inner", "app: shop"))
	s.ready(s.routed("v1"), 1, 1)
	s.fails(s.routed("v2"), model.Stop, model.ReasonUnsafeRollout, "Service inner selects the pods of v2")
	s.ready(s.sized(s.routed("v1"), 0, 1), 0, 1)
	s.remove("v1")
	s.holds("Service inner")
}

// overtaken has something else happen before the requests that it picks.
type overtaken struct {
	next  http.RoundTripper
	picks func(*http.Request) bool
	first func()
}

func (o overtaken) RoundTrip(r *http.Request) (*http.Response, error) {
	if o.picks(r) {
		o.first()
	}
	return o.next.RoundTrip(r)
}

func trial(r *http.Request) bool { return r.URL.Query().Has("dryRun") }

func TestAWorkerThatIsOvertakenInItsDryRunsEndsNoPod(t *testing.T) {
	s, _ := watchedSite(t)
	slow := s.routed("v2")
	s.next = overtaken{s.next, trial, sync.OnceFunc(func() { s.elsewhere(s.routed("v2")) })}
	s.fails(slow, model.Stop, model.ReasonWorkloadRefused, "higher generation")
	s.expect("1", "Deployment", "shop-v2", "spec", "replicas")
}

func TestAVersionIsCheckedAgainstOneThatArrivesDuringItsDryRuns(t *testing.T) {
	s, _ := watchedSite(t)
	slow := s.manifests("v2", plain("v2"))
	s.next = overtaken{s.next, trial, sync.OnceFunc(func() { s.elsewhere(s.manifests("v3", deployment("shop-v3", "w: v3", "v: v2, w: v3"))) })}
	s.fails(slow, model.Stop, model.ReasonBrokenChartSpec, "would also pick the pods of version v3")
	if _, err := s.objects("ConfigMap").Get(t.Context(), "tidegate-shop-v2", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("reading its inventory gives %v", err)
	}
}

func TestAWorkerThatLostItsJobLeavesTheInventoryToTheNext(t *testing.T) {
	s, _ := watchedSite(t)
	order := s.routed("v2")
	// The next worker has the same order, and has come as far as its applies.
	next := *s.driver
	s.driver.orderStands = func(ctx context.Context) (bool, error) {
		pass := next.newPass("shop", order, kube.Live)
		if err := pass.load(ctx); pass.own == nil {
			return true, err
		}
		return false, pass.install(ctx)
	}
	testenv.Must(s.send(order))
	s.ready(order, 1, 1)
}

func TestAVersionThatIsRemovedInMidInstallLeavesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*http.Request) bool
		more   []string
	}{
		"before it overwrites an object": {trial, []string{settings("second")}},
		"before its inventory arrives":   {before: func(r *http.Request) bool { return r.Method == http.MethodPost }},
		"just before its objects arrive": {before: func(r *http.Request) bool { return r.URL.Query().Has("force") && !trial(r) }},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := watchedSite(t)
			s.ready(s.routed("v2", settings("first")), 1, 1)
			s.awaitWatches()
			order, removal := s.routed("v3", c.more...), s.removal("v3")
			s.next = overtaken{s.next, c.before, sync.OnceFunc(func() {
				if report, err := s.send(removal); !report.Gone {
					t.Errorf("the removal gave %+v, %v", report, err)
				}
			})}
			s.fails(order, model.Retry, model.ReasonWorkloadError, "was removed")
			testenv.Eventually(t, func() error {
				if _, err := s.objects("Deployment").Get(t.Context(), "shop-v3", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
					return errors.Join(err, errors.New("its Deployment is still there"))
				}
				return nil
			})
			s.holds("ConfigMap settings", "ConfigMap tidegate-shop-v1", "ConfigMap tidegate-shop-v2", "Deployment shop-v1", "Deployment shop-v2", "Pod", "Pod", "Service shop-v1", "Service shop-v2")
			s.expect("first", "ConfigMap", "settings", "data", "text")
		})
	}
}

func TestARefusalFromTheWatchesLeavesNoInventory(t *testing.T) {
	s, _ := watchedSite(t)
	s.fails(s.routed("v2", "{apiVersion: v1, kind: ConfigMap, metadata: {name: typo}, dta: {}}"), model.Stop, model.ReasonBrokenChartSpec, "does not accept ConfigMap typo")
	s.holds("ConfigMap tidegate-shop-v1", "Deployment shop-v1", "Pod", "Service shop-v1")
}
