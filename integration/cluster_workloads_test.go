package integration

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/internal/testenv/cluster"
	"github.com/tidegate/tidegate/rollout"
)

// twoClusters makes eu-1 and us-1, on two API servers, in namespaces of the same name.
func twoClusters(t *testing.T, selector string) (eu, us *clusterSite) {
	t.Helper()
	first, second := cluster.Shared(t, 0), cluster.Shared(t, 1)
	namespace := first.Namespace(t, second)
	return newClusterSite(t, "eu-1", first, namespace, ingressNginx, selector), newClusterSite(t, "us-1", second, namespace, gatewayAPI, selector)
}

func TestAChartGoesInWavesAcrossTwoClusters(t *testing.T) {
	t.Parallel()
	eu, us := twoClusters(t, "{app.kubernetes.io/name: shop, app.kubernetes.io/instance: shop-v1}")
	sites, charts := []*clusterSite{eu, us}, t.TempDir()
	chart := testenv.Must(chartutil.Create("shop", charts))
	sys := runningSystem(t, "--chart-dir", charts)
	release := func(version, strategy string) string {
		return eu.rolloutIn("eu-1, us-1", version, fmt.Sprintf(`
workload:
  namespace: %s
  helm: {chart: %q, values: {replicaCount: 4, image: {tag: "${version}"}}}
  at: {us-1: {values: {replicaCount: 6}}}
strategy: %s`, eu.namespace, chart, strategy))
	}
	full := map[*clusterSite]int{eu: 4, us: 6}
	eu.grant("workloads")
	us.grant("workloads")
	sys.apply(eu.location(), us.location(), release("v1", "{steps: [{traffic: 100}], waves: [[eu-1, us-1]]}")).exits(0)
	for _, site := range sites {
		testenv.Check(t, site.hasPods("v1", full[site]))
		site.startLoad()
	}

	sys.submit(release("v2", `{waves: [[eu-1], [us-1]], keep: 2s,
  steps: [{traffic: 10, approval: true}, {traffic: 50, stableCapacity: 50}, {traffic: 50, stableCapacity: 50, approval: true}]}`))
	for wave, site := range sites {
		sys.awaitGate("v2", wave+1, 1)
		testenv.Check(t, site.hasPods("v2", 1))
		testenv.Check(t, site.hasPods("v1", full[site]))
		site.splits(split{"v1": 90, "v2": 10})
		sys.run("approve", "shop").exits(0)
		sys.awaitGate("v2", wave+1, 3)
		testenv.Check(t, site.hasPods("v2", full[site]/2))
		site.awaitPods("v1", full[site]/2)
		site.splits(split{"v1": 50, "v2": 50})
		if site == eu {
			testenv.Check(t, us.lacks("v2"))
			us.splits(split{"v1": 100})
			sys.onPageOfShop(t, "replicas", func(b *browser) {
				b.sees(cardOf("Waves of v2"), "eu-1", "v2 50%", "v2: 2 of 2 replicas ready", "v1: 2 of 2 replicas ready", "us-1", "Waiting", "v1: 6 of 6 replicas ready")
				b.sees(".standing .facts", "Needs a person to approve wave 1, step 3")
				b.lacks(".standing", "Ends")
			})
		}
		sys.run("approve", "shop").exits(0)
	}
	sys.await("shop", "v2", rollout.PhaseCompleted, "")
	for _, site := range sites {
		testenv.Check(t, site.hasPods("v2", full[site]))
		site.splits(split{"v2": 100})
	}
	for _, site := range sites {
		testenv.Eventually(t, func() error { return site.lacks("v1") })
		site.awaitPods("v1", 0)
	}
	sys.awaitDeleted("v1")

	start := us.cluster.HoldPods(us.namespace)
	defer start()
	sys.run("rollback", "shop").exits(0)
	mentions(t, sys.await("shop", "v1", rollout.PhaseProgressing, "WaitingForCapacity").Message, "us-1")
	us.splits(split{"v2": 100})
	start()
	sys.await("shop", "v2", rollout.PhaseRolledBack, "")
	for _, site := range sites {
		testenv.Check(t, site.hasPods("v1", full[site]))
		site.splits(split{"v1": 100})
		site.stopLoad()
	}
}

func TestAnImageThatCannotBePulledIsNamedWithItsCluster(t *testing.T) {
	t.Parallel()
	site := servingSite(t, ingressNginx)
	sys := runningSystem(t)
	site.grant("workloads")
	sys.apply(site.location(), site.rollout("v1", "")).exits(0)
	sys.submit(site.rollout("v2", site.manifests(cluster.Unpullable)+holdAtForty))
	testenv.Eventually(t, func() error {
		message := sys.await("shop", "v2", rollout.PhaseProgressing, "WaitingForCapacity").Message
		return expect(strings.Contains(message, "ImagePullBackOff") && strings.Contains(message, "eu-1"), "the status is: %s", message)
	})
	sys.run("status", "shop").exits(0, "eu-1", "ImagePullBackOff", cluster.Unpullable+":v2")
	sys.onPageOfShop(t, "no-image", func(b *browser) {
		b.sees(cardOf("Waves of v2"), "eu-1", "v1 100%", "v2: 0 of", "ImagePullBackOff")
		b.sees(".standing .facts", "Needs its replicas to be ready")
	})

	sys.run("abort", "shop").exits(0)
	sys.await("shop", "v2", rollout.PhaseRolledBack, "")
	testenv.Eventually(t, func() error { return site.lacks("v2") })
	site.stopLoad()
	testenv.Check(t, shows(site.load.Answers(), "v1", 100))
}

func TestAVersionThatIsAbortedWhileItsChartArrivesIsNeverInstalled(t *testing.T) {
	t.Parallel()
	site, sys := servingSite(t, ingressNginx), runningSystem(t)
	site.grant("workloads")
	file := testenv.Must(chartutil.Save(testenv.Must(loader.Load(testenv.Must(chartutil.Create("shop", t.TempDir())))), t.TempDir()))
	var asked atomic.Bool
	held, arrive := context.WithCancel(t.Context())
	charts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		<-held.Done()
		http.ServeFile(w, r, file)
	}))
	defer charts.Close()
	defer arrive()
	sys.apply(site.location(), site.rollout("v1", "")).exits(0)
	sys.submit(site.rollout("v2", fmt.Sprintf("\nworkload: {namespace: %s, helm: {chart: %q}}\n", site.namespace, charts.URL+"/shop.tgz")+holdAtForty))
	testenv.Eventually(t, func() error { return expect(asked.Load(), "the chart has not been asked for") })

	sys.run("abort", "shop").exits(0)
	sys.await("shop", "v2", rollout.PhaseRolledBack, "")
	arrive()
	testenv.Eventually(t, func() error {
		return expect(strings.Contains(sys.leader().Output(), "or its order withdrawn"), "the installation has not given up")
	})
	testenv.Check(t, site.lacks("v2"))
	site.stopLoad()
}
