package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// laggingLocation is the team's Location, behind a proxy that holds up each piece of a watch for as long as lag says.
func (m *team) laggingLocation(lag *atomic.Int64) string {
	config := testenv.Must(clientcmd.BuildConfigFromFlags("", m.cluster.Account(m.t, m.namespace, "tidegate")))
	proxy := httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(config.Host)))
	proxy.Transport = testenv.Watches{Next: testenv.Must(rest.TransportFor(config)), Pass: func(r *http.Request) error {
		sleep.For(r.Context(), time.Duration(lag.Load()))
		return nil
	}}
	server := httptest.NewServer(proxy)
	m.t.Cleanup(func() {
		server.Config.Close() // The workers' watches would keep it open.
		server.Close()
	})
	kubeconfig := filepath.Join(m.t.TempDir(), "kubeconfig")
	testenv.Check(m.t, os.WriteFile(kubeconfig, fmt.Appendf(nil,
		"{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL), 0o600))
	return fmt.Sprintf("{kind: Location, name: %s, router: {%s: {}, settle: 1s}, kubernetes: {kubeconfig: %q}}", m.name, m.router.driver, kubeconfig)
}

// Each worker's informers then lack what the other has just written.
func TestTwoWorkersWhoseWatchesAreBehindLeakNoCanaryAndLoseNoRequest(t *testing.T) {
	t.Parallel()
	sys := watchingSystem(t)
	sys.serve("worker")
	m := newTeam(sys, ingressNginx).start()
	var lag atomic.Int64
	sys.submit(m.laggingLocation(&lag), m.app(m.name, gateAtTwenty))
	m.rests("v1")
	lag.Store(int64(700 * time.Millisecond))

	began := time.Now()
	m.commit("v2")
	sys.awaitGate("v2", 1, 1)
	m.splits(split{"v1": 80, "v2": 20})
	sys.run("abort", "shop").exits(0)
	m.stands(rollout.DeploymentRejected, "v1", "v2")
	m.onlyRuns("v1")
	m.insideGets(began, "v1")

	m.commit("v3")
	sys.awaitGate("v3", 1, 1)
	m.insideGets(began, "v1")
	sys.run("approve", "shop").exits(0)
	m.rests("v3")
	m.stopClients()
}
