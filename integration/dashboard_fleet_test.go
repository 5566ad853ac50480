package integration

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

func TestTheDashboardSaysWhatNeedsAPersonAndWhatIsAway(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "chromium")
	sys := newSystem(t)
	f := fleetScenes{browser: newBrowser(t, sys.apiURL), sys: sys}
	for range 2 {
		scheduler, _ := sys.serve("scheduler", append([]string{"--drift-interval", "1s"}, twoQuickRetries...)...)
		f.schedulers = append(f.schedulers, scheduler)
	}
	sys.serve("worker")
	f.router, f.release = hookedShop(sys)
	f.open("/")
	f.sortTheApps()
	f.tellDeadJobsApart()
	f.loseAPoolsWorker()
	f.loseNATSAndThenTheSchedulers()
}

type fleetScenes struct {
	*browser
	sys        *system
	schedulers []*testenv.Process
	router     *hookRouter
	release    releases
}

func rowOf(key string) string { return `tr[data-key="` + key + `"]` }

// finds searches a list, which must then show just some rows.
func (f fleetScenes) finds(search, want string) {
	f.t.Helper()
	f.holds(`(document.querySelector("[type=search]").focus(), true)`)
	f.types(search)
	testenv.Eventually(f.t, func() error {
		got := f.text("td:first-child .name")
		return expect(got == want, "%q finds %q, want %q", search, got, want)
	})
	f.types(strings.Repeat(kb.Backspace, len(search)))
}

func (f fleetScenes) sortTheApps() {
	staging, production := newHookRouter(f.t, "stage-1"), newHookRouter(f.t, "live-1")
	f.sys.submit(staging.location(), production.location(),
		"{kind: Environment, name: staging, locations: [stage-1]}", "{kind: Environment, name: production, locations: [live-1], approval: true}",
		`{kind: App, app: cart, environments: [staging, production], routes: [{endpoints: ["`+f.release.backend("c1").Address+`"]}]}`,
		"{kind: Ship, app: cart, version: c1}")
	f.sys.apply(f.release.of("gone", "v1", "eu-1", ""), f.release.of("held", "v1", "eu-1", ""), f.release.of("undone", "v1", "eu-1", "")).exits(0)
	f.sys.apply(f.release.of("undone", "v2", "eu-1", twoSteps)).exits(0)
	f.sys.submit(f.release.of("held", "v2", "eu-1", holdAtForty), "{kind: Command, app: undone, action: rollback}", "{kind: Command, app: gone, action: kill}")
	f.sys.await("held", "v2", rollout.PhaseProgressing, "Holding")
	f.sees(rowOf("held"), "Progressing", "UTC")
	f.sys.run("pause", "held", "--reason", "database migration").exits(0)

	f.sees(".totals", "Need a person 2", "Moving 0", "Rolled back or killed 2", "Steady 1")
	f.sees("tbody", "cart", "held", "gone", "Killed", "undone", "Rolled back v2", "shop", "Completed")
	f.sees(rowOf("cart"), "Awaiting approval", "staging", "c1 100%", "production", "Nothing runs here", "Shipping c1: staging ✓ → production")
	f.lacks("#outages", "Nothing")
	f.screenshot("fleet")
	f.finds("migration", "held")
	f.finds("RolledBack", "undone")
	f.finds("rolled back", "undone")

	f.sys.submit(`{kind: App, app: till, environments: [staging], routes: [{endpoints: ["`+f.release.backend("t1").Address+`"]}]}`,
		"{kind: Ship, app: till, version: t1, needs: [{app: cart, version: c2}]}")
	f.sees(rowOf("till"), "Waiting for app", "cart c2 is not on its way to staging")
	f.sees(".totals", "Need a person 3", "Moving 0")
	f.screenshot("waits-in-vain")
	f.sys.run("abort", "till").exits(0)
	f.sees(rowOf("till"), "Ship stopped")
}

func (f fleetScenes) tellDeadJobsApart() {
	f.router.refusal.Store(503)
	f.sys.submit(f.release.of("shop", "v2", "eu-1", twoSteps))
	f.sys.await("shop", "v2", rollout.PhaseBlocked, "")
	f.press("Dead jobs")
	first := ask[[]rollout.DeadJob](f.sys.cli, "jobs", "list")[0].ID
	f.sees(rowOf(first), first, "Waited for")
	f.sys.run("abort", "shop").exits(0)
	f.sees("tbody", "Still being tried", first, "Obsolete")
	f.screenshot("dead-jobs")
	f.sys.run("jobs", "list").exits(0, "Obsolete", "Retrying")
	f.command("Drop", "goes on being tried", "")
	f.sees("#toast", "shop", "still being tried")
	f.router.refusal.Store(0)
	f.sys.await("shop", "v2", rollout.PhaseRolledBack, "")
}

func (f fleetScenes) loseAPoolsWorker() {
	worker, _ := f.sys.serve("worker", "--pool", "far")
	router := newHookRouter(f.t, "far-1")
	f.sys.apply(newHookRouter(f.t, "a-1").location(), f.release.of("remote", "old", "a-1", "")).exits(0)
	f.sys.apply(f.release.of("remote", "older", "eu-1", "")).exits(0)
	f.sys.apply(f.release.of("half", "v1", "a-1, eu-1", "")).exits(0)
	f.sys.run("kill", "half", "--location", "a-1", "--yes").exits(0)
	f.sys.apply(router.location("pool: far"), f.release.of("remote", "v1", "far-1", "")).exits(0)
	f.sys.submit(f.release.of("remote", "v2", "far-1", holdAtForty))
	router.comesTo("remote", "v1=60 v2=40")
	worker.Kill()
	f.press("Apps")
	f.sees("#outages", "Nothing moves in pool far", "--pool far")
	f.sees(rowOf("remote"), "No worker", "v2 cannot go on or be rolled back", "Unknown, as its pool has no worker", "far-1", "It differs elsewhere")
	f.sees(".totals", "Need a person 3")
	f.sees(rowOf("half"), "Partly killed", "killed in a-1")
	f.screenshot("no-worker")

	f.sys.submit("{kind: Location, name: far-1, router: {webhook: {url: 'http://" + testenv.FreeAddress(f.t) + "'}}}")
	f.press("Locations")
	f.sees("main", "1 unhealthy")
	f.finds("unhealthy", "far-1")
}

func (f fleetScenes) loseNATSAndThenTheSchedulers() {
	f.sees(rowOf("eu-1"), "Router reachable: yes")
	f.sees("#connection", "Live")
	f.sys.nats.Kill()
	f.sees("#outages", "Nothing moves without NATS")
	f.sees("main", "4 of unknown health", "Router reachable: unknown", "NATS is not connected", "Its last check passed")
	f.press("Workers")
	f.sees("main", "2 schedulers")
	f.sees("#outages", "Nothing moves without NATS")
	f.lacks("body", "Live", "--role scheduler")
	f.screenshot("no-nats")

	for _, scheduler := range f.schedulers {
		scheduler.Kill()
	}
	f.sys.nats.Restart(f.t)
	f.press("Apps")
	f.sees(rowOf("shop"), "No leader")
	f.sees("#outages", "Nothing moves without a leader", "--role scheduler")
	f.sees(".totals", "Steady 0")
	f.lacks("#connection", "Live")
	f.screenshot("no-leader")
}

func TestTheDashboardGoesOnThroughARedisFailoverAndALostNATSNode(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "chromium")
	primary := testenv.Redis(t, "--repl-diskless-sync-delay", "0")
	replica := testenv.Redis(t, "--replicaof", "127.0.0.1", strings.TrimPrefix(primary.Address, "127.0.0.1:"))
	awaitOutput(t, replica.Process, "Finished with success")
	sentinel, startNode := testenv.RedisSentinel(t, primary, "sentinel down-after-milliseconds main 600000"), testenv.NATSCluster(t)
	first := startNode()
	startNode()
	startNode()
	sys := standalone(t, "serve", "--redis", sentinel.URL+"?master_name=main", "--nats", first.URL, "--connect-timeout", "1m")
	b := newBrowser(t, sys.apiURL)
	testenv.Eventually(t, func() error {
		findings, err := fetch[[]rollout.Finding](sys.apiURL + "/v1/doctor")
		copied := 0
		for _, f := range findings {
			if f.Check == "stream" && f.Status == rollout.FindingOK && strings.Contains(f.Message, "copies: 3") {
				copied++
			}
		}
		return expect(copied == 3, "the streams lack copies: %v (%v)", findings, err)
	})
	router, release := hookedShop(sys)
	sys.submit(release.of("shop", "v2", "eu-1", "strategy: {steps: [{traffic: 10, approval: true}, {traffic: 40, approval: true}]}"))
	b.open("/#/apps/shop")
	b.sees(".standing", "Awaiting approval", "step 1 of")

	// The Sentinel waits to be told, so that the page is sure to be read while there is no primary.
	awaitOutput(t, sentinel.Process, "+slave")
	primary.Kill()
	b.sees("#outages", "Nothing moves without Redis")
	b.sees("#offline", "as of", "UTC")
	b.screenshot("redis-failover")
	admin := redis.NewSentinelClient(&redis.Options{Addr: sentinel.Address})
	defer admin.Close()
	testenv.Eventually(t, func() error { return admin.Failover(t.Context(), "main").Err() })
	b.sees("#connection", "Live")
	b.command("Approve", "step 1", "")
	b.sees(".standing", "Awaiting approval", "step 2 of")
	router.has("shop", "v1=60 v2=40")

	first.Kill() // It is the one that Tidegate is connected to.
	b.sees("#outages", "NATS has lost node-1", "Rollouts go on")
	b.sees("#connection", "Live")
	b.screenshot("nats-node-lost")
	testenv.Eventually(t, func() error {
		return expect(sys.run("approve", "shop", "--step", "2").code == 0, "the approval is not accepted")
	})
	b.sees(".log", "v2 has all the traffic in eu-1")
	router.has("shop", "v2=100")
}
