package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestAnAppWhoseHostsHangKeepsToItsShareOfAWorker(t *testing.T) {
	t.Parallel()
	const locations, endpoints, checks, share = 6, 20, 10, 512
	sys := runningSystem(t)
	router, release := hookedShop(sys)

	var hanging atomic.Int64
	mended := make(chan struct{})
	mend := sync.OnceFunc(func() { close(mended) })
	defer mend()
	var documents, names, addresses, asks []string
	for range endpoints {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			hanging.Add(1)
			<-mended
		}))
		t.Cleanup(server.Close)
		addresses = append(addresses, fmt.Sprintf("%q", server.Listener.Addr()))
	}
	for i := range locations {
		at := newHookRouter(t, fmt.Sprint("far-", i))
		documents, names = append(documents, at.location()), append(names, at.name)
	}
	for i := range checks {
		asks = append(asks, fmt.Sprintf("{name: c%d, http: {path: /}, interval: 1m, timeout: 1m, failures: 1}", i))
	}
	sys.submit(append(documents, fmt.Sprintf("{kind: Rollout, app: big, version: v1, locations: [%s], routes: [{endpoints: [%s]}], checks: [%s]}",
		strings.Join(names, ","), strings.Join(addresses, ","), strings.Join(asks, ",")))...)
	testenv.Eventually(t, func() error { return expect(hanging.Load() > share*3/4, "%d requests hang", hanging.Load()) })

	sys.submit(release.of("shop", "v2", "eu-1", holdAtForty+"\nchecks: [{name: up, http: {path: /}}]"))
	sys.await("shop", "v2", rollout.PhaseProgressing, "Holding")
	sys.run("abort", "shop").exits(0)
	router.comesTo("shop", "v1=100")
	if n := hanging.Load(); n > share {
		t.Errorf("the app has %d connections", n)
	}

	mend()
	sys.await("big", "v1", rollout.PhaseCompleted, "")
	if n := hanging.Load(); n < locations*endpoints*checks {
		t.Errorf("it completed after only %d requests", n)
	}
}
