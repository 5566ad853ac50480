package integration

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testenv"
)

func TestNoRolloutReachesAnotherLocationsRouter(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	own, release := hookedShop(sys)
	// The worker has read the locations by now, so it must notice this one.
	other := newHookRouter(t, "eu-2")
	sys.apply(other.location(), release.of("bank", "v1", "eu-2", "")).exits(0)
	writes, port := other.writes.Load(), other.url[strings.LastIndex(other.url, ":"):]
	stray := func(app, host string) string {
		return fmt.Sprintf(`{kind: Rollout, app: %s, version: v1, locations: [eu-1], routes: [{endpoints: [%q]}],
			checks: [{name: stray, http: {method: DELETE, path: "/routes/bank?generation=99999999999999"}}]}`, app, host+port)
	}
	for i, host := range []string{"[::ffff:127.0.0.1]", "localhost", "127.0.0.2"} {
		app := fmt.Sprint("stray-", i)
		said := sys.run("apply", "-f", sys.file(stray(app, host)))
		testenv.Eventually(t, func() error {
			if strings.Contains(said.stdout+said.stderr, "admin address") {
				return nil
			}
			said = sys.run("status", app)
			return fmt.Errorf("%s is not refused: %s", host, said.stdout)
		})
		own.has(app, "")
	}
	sys.run("apply", "-f", sys.file(stray("hex", "0x7f000001"))).exits(1)
	if other.has("bank", "v1=100"); other.writes.Load() != writes {
		t.Errorf("the router got %d writes", other.writes.Load()-writes)
	}
}

func TestAReplayRestoresARouteThatWasTakenDown(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t, "--drift-interval", "200ms")
	router, _ := hookedShop(sys)
	for generation, want := range map[int64]int{math.MaxInt64: http.StatusBadRequest, time.Now().AddDate(100, 0, 0).UnixMilli(): http.StatusNoContent} {
		response := httptest.NewRecorder()
		router.proxy.ServeHTTP(response, httptest.NewRequest(http.MethodDelete, fmt.Sprint("/routes/shop?generation=", generation), nil))
		if response.Code != want {
			t.Fatalf("a DELETE at generation %d is answered with %d", generation, response.Code)
		}
	}
	testenv.Eventually(t, func() error { return expect(len(deadJobs(sys)) == 1, "no job has died") })
	sys.run("status", "shop").exits(0, "nothing  in eu-1", "StateBehindRouter", "tidegate jobs replay")
	sys.run("jobs", "replay", "--app", "shop").exits(0, "Replaying")
	router.comesTo("shop", "v1=100")
	testenv.Eventually(t, func() error {
		status := sys.run("status", "shop").stdout
		return expect(!strings.Contains(status, "nothing") && !strings.Contains(status, "warning"), "status says %s", status)
	})
}
