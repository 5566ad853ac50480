package conformance

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidegate/tidegate/internal/kube"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/traffic"
	"github.com/tidegate/tidegate/rollout"
)

const nginx = "nginx.ingress.kubernetes.io/"

// nginxRig begins with v1 on the stable side, and v2 ready.
type nginxRig struct {
	*rig
	v1, v2 server
}

func newNginxRig(t *testing.T) nginxRig {
	t.Parallel()
	r := nginxRig{rig: newRig(t, ingressNginx)}
	r.v1, r.v2 = r.start("v1"), r.start("v2")
	r.apply(r.want("shop", at(100, r.v1)))
	r.clientsGet("shop", only("v1"))
	return r
}

func (r nginxRig) split(percent rollout.Percent) model.Want {
	return r.want("shop", at(100-percent, r.v1), at(percent, r.v2))
}

func (r nginxRig) ingresses() kube.Objects[networkingv1.Ingress] {
	return kube.Ingresses.In(testenv.Must(r.clusters.Open(r.location)), r.namespace)
}

func (r nginxRig) ingress(name string) *networkingv1.Ingress {
	return testenv.Must(r.ingresses().Get(r.Context(), name))
}

func (r nginxRig) host() string { return "shop." + r.namespace + ".localhost" }

// settleFor also starts the driver afresh, as on another worker.
func (r nginxRig) settleFor(d time.Duration) { r.location.Router.Settle = new(rollout.Duration(d)) }

// waits makes one attempt, which must end in a wait, and returns the shares in effect.
func (r nginxRig) waits(want model.Want) map[string]traffic.Share {
	r.Helper()
	states, err := r.routers.Apply(r.Context(), r.location, want)
	if fault, ok := errors.AsType[*model.Fault](err); !ok || fault.Class != model.Wait || fault.Reason != model.ReasonRouterSettling {
		r.Fatalf("got %v, want a wait", err)
	}
	return states[0].Shares
}

func TestIngressPromotionNeverReturnsToTheOldVersion(t *testing.T) {
	r := newNginxRig(t)
	users := r.ingress("shop").ResourceVersion
	r.apply(r.split(30))
	load := testenv.StartLoad(t, r.urls["shop"], 300)
	r.settleFor(time.Hour)
	promoted := r.split(100)
	for range 3 {
		if shares := r.waits(promoted); shares["v2"] != traffic.All || r.ingress("shop-canary").Annotations[nginx+"canary-weight"] != "100" {
			t.Fatalf("while the stable side settles: %v, %v", shares, r.ingress("shop-canary").Annotations)
		}
	}
	r.clientsGet("shop", only("v2"))
	since := time.Now()
	r.settleFor(settle)
	r.apply(promoted)
	load.Await(t, 100)
	answers := load.Stop()
	if late := answers.Between(since, time.Now()).Versions(); len(answers.Failures()) > 0 || len(late) != 1 {
		t.Errorf("failures %v; after the change, %v", answers.Failures(), late)
	}
	if r.ingress("shop-canary") != nil || r.ingress("shop").ResourceVersion != users || len(r.drifted(promoted)) > 0 {
		t.Errorf("canary %v, drift %v, or the user's Ingress was written", r.ingress("shop-canary"), r.drifted(promoted))
	}
}

func TestIngressAbortDropsMatchesAtOnceAndDeletesLater(t *testing.T) {
	r := newNginxRig(t)
	r.apply(r.want("shop", at(70, r.v1), matching(preview, at(30, r.v2))))
	r.clientsGet("shop", only("v2"), "X-Canary", "a.b+c")
	// Not even a broken Ingress holds it up.
	r.cluster.Apply(t, r.namespace, ingress("shop", ingressRule(r.host(), ingressPath("/", "shop")+","+strings.Replace(ingressPath("/x", "shop"), "http", "absent", 1))))
	r.settleFor(time.Hour)
	abort := r.split(0)
	abort.TakeBack = true
	if shares := r.waits(abort); shares["v1"] != traffic.All || r.ingress("shop-canary") == nil {
		t.Fatalf("shares %v, canary %v", shares, r.ingress("shop-canary"))
	}
	r.clientsGet("shop", only("v1"), "X-Canary", "a.b+c", "Cookie", "preview=always")
	r.settleFor(0)
	if _, err := r.routers.Apply(t.Context(), r.location, abort); err != nil || r.ingress("shop-canary") != nil {
		t.Errorf("%v, canary %v", err, r.ingress("shop-canary"))
	}
}

func TestIngressAbortInMidPromotionReturnsTheStableSide(t *testing.T) {
	r := newNginxRig(t)
	r.apply(r.split(30))
	load := testenv.StartLoad(t, r.urls["shop"], 300)
	r.settleFor(time.Hour)
	r.waits(r.split(100))
	r.clientsGet("shop", only("v2"))
	r.settleFor(settle)
	abort := r.split(0)
	abort.TakeBack = true
	r.apply(abort)
	r.clientsGet("shop", only("v1"))
	if failures := load.Stop().Failures(); len(failures) > 0 || r.ingress("shop-canary") != nil {
		t.Errorf("failures %v, canary %v", failures, r.ingress("shop-canary"))
	}
}

func TestIngressPromotionWithNoSettleTimeIsOneAttempt(t *testing.T) {
	r := newNginxRig(t)
	r.apply(r.split(30))
	r.settleFor(0)
	if _, err := r.routers.Apply(t.Context(), r.location, r.split(100)); err != nil || r.ingress("shop-canary") != nil {
		t.Fatalf("%v, canary %v", err, r.ingress("shop-canary"))
	}
	r.clientsGet("shop", only("v2"))
}

func TestIngressWeightChangesInOneWrite(t *testing.T) {
	r := newNginxRig(t)
	r.apply(r.split(10))
	events := testenv.Must(r.cluster.Objects(r.namespace, "networking.k8s.io/v1", "Ingress").
		Watch(t.Context(), metav1.ListOptions{ResourceVersion: r.ingress("shop-canary").ResourceVersion}))
	defer events.Stop()
	for percent, written := range map[rollout.Percent]string{0.05: "5000/10000000", 12.5: "1250000/10000000", 40: "40/100"} {
		want := r.split(percent)
		r.apply(want)
		r.apply(want)
		annotations := (<-events.ResultChan()).Object.(metav1.Object).GetAnnotations()
		if got := annotations[nginx+"canary-weight"] + "/" + annotations[nginx+"canary-weight-total"]; got != written {
			t.Fatalf("the next write was %s, not %s", got, written)
		}
	}
}

func TestIngressRoutesMayShareAStableService(t *testing.T) {
	r := newNginxRig(t)
	r.cluster.Apply(t, r.namespace, ingress("blog", ingressRule("blog."+r.namespace+".localhost", ingressPath("/", "shop"))))
	both := func(percent rollout.Percent) model.Want {
		want := r.split(percent)
		want.Routes = append(want.Routes, want.Routes[0])
		want.Routes[1].Name = "blog"
		return want
	}
	lopsided := both(50)
	lopsided.Routes[1].Backends = []model.Backend{at(100, r.v1)}
	r.refused(lopsided, model.Stop, model.ReasonRouterRefused)
	r.apply(both(50))
	r.clientsGet("blog", map[string]float64{"v1": 50, "v2": 50})
	r.settleFor(time.Hour)
	r.waits(both(100))
	if weight := r.ingress("blog-canary").Annotations[nginx+"canary-weight"]; weight != "100" {
		t.Errorf("the second route is at %s while the first waits", weight)
	}
	r.settleFor(settle)
	r.apply(both(100))
	r.clientsGet("shop", only("v2"))
	r.clientsGet("blog", only("v2"))
}

func TestIngressCanaryFollowsOnlyTheAppsPaths(t *testing.T) {
	r := newNginxRig(t)
	r.apply(r.want("blog", at(100, r.start("b1"))))
	want := r.split(50)
	r.apply(want)
	r.cluster.Apply(t, r.namespace, ingress("shop", "{host: bare.localhost},"+ingressRule("bucket.localhost", "{path: /, pathType: Prefix, backend: {resource: {kind: Bucket, name: b}}}")+","+
		ingressRule(r.host(), ingressPath("/cart", "shop")+","+ingressPath("/news", "blog")+","+ingressPath("/pay", "shop"))))
	if drifts := r.drifted(want); len(drifts) != 1 || !strings.Contains(drifts[0].Detail, "paths") {
		t.Fatalf("drifts: %+v", drifts)
	}
	r.apply(want)
	var copied []string
	for _, rule := range r.ingress("shop-canary").Spec.Rules {
		for _, path := range rule.HTTP.Paths {
			copied = append(copied, path.Path)
		}
	}
	if !slices.Equal(copied, []string{"/cart", "/pay"}) {
		t.Errorf("the canary has %v", copied)
	}
	r.cluster.Apply(t, r.namespace, ingress("shop", ingressRule(r.host(), ingressPath("/news", "blog")+","+ingressPath("/pay", "shop"))))
	r.apply(want)
	r.urls["pay"], r.urls["news"] = r.urls["shop"]+"/pay", r.urls["shop"]+"/news"
	r.clientsGet("pay", map[string]float64{"v1": 50, "v2": 50})
	r.clientsGet("news", only("b1"))
}

func TestIngressEditsAreNoticedAndRepaired(t *testing.T) {
	r := newNginxRig(t)
	want := r.split(12.5)
	r.apply(want)
	written := r.ingress("shop-canary").Annotations
	annotate := func(annotations string) func() {
		return func() {
			testenv.Must(r.cluster.Objects(r.namespace, "networking.k8s.io/v1", "Ingress").Patch(t.Context(), "shop-canary", types.MergePatchType,
				fmt.Appendf(nil, `{"metadata":{"annotations":%s}}`, annotations), metav1.PatchOptions{}))
		}
	}
	for _, c := range []struct {
		edit  func()
		drift string
	}{
		{annotate(`{"` + nginx + `canary-weight":"5","` + nginx + `canary-weight-total":"10"}`), "gives v1 95%"},
		{annotate(`{"` + nginx + `canary-weight":"abc"}`), "gives v1 100%"},
		{annotate(`{"` + nginx + `canary":"false"}`), "gives v1 100%"},
		{annotate(`{"` + nginx + `canary-by-header-pattern":".*"}`), "annotations"},
		{annotate(`{"` + kube.Generation + `":"null"}`), "generation"},
		{annotate(`null`), "gives v1 100%"},
		{func() {
			testenv.Check(t, r.cluster.Objects(r.namespace, "networking.k8s.io/v1", "Ingress").Delete(t.Context(), "shop-canary", metav1.DeleteOptions{}))
		}, "gives v1 100%"},
		{func() { r.cluster.Apply(t, r.namespace, stableService("shop", "{app: shop}")) }, "Service shop selects"},
	} {
		before := r.edits.Load()
		c.edit()
		if drifts := r.drifted(want); len(drifts) != 1 || !strings.Contains(drifts[0].Detail, c.drift) {
			t.Fatalf("got %+v, want %q", drifts, c.drift)
		}
		if c.drift != "generation" { // It moves no traffic.
			r.soon(func() error {
				if r.edits.Load() == before {
					return errors.New("no watch has reported the edit")
				}
				return nil
			})
		}
		r.apply(want)
		if got := r.ingress("shop-canary").Annotations; !maps.Equal(got, written) || len(r.drifted(want)) > 0 {
			t.Fatalf("after the repair of %q: %v, drift %v", c.drift, got, r.drifted(want))
		}
	}
	r.clientsGet("shop", map[string]float64{"v1": 87.5, "v2": 12.5})
}
