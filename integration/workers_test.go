package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// awaitWorkers waits until tidegate workers lists exactly these workers.
func awaitWorkers(sys *system, workers ...*testenv.Process) {
	sys.t.Helper()
	testenv.Eventually(sys.t, func() error {
		listed := slices.DeleteFunc(ask[[]rollout.Process](sys.cli, "workers"), func(p rollout.Process) bool { return p.Role != "worker" })
		stranger := slices.ContainsFunc(listed, func(p rollout.Process) bool {
			return !slices.ContainsFunc(workers, func(worker *testenv.Process) bool { return worker.PID() == p.PID })
		})
		return expect(len(listed) == len(workers) && !stranger, "the workers are %v", listed)
	})
}

func TestWorkersJoinAndLeaveInMidRollout(t *testing.T) {
	t.Parallel()
	sys := newSystem(t)
	sys.run("workers").exits(0, "no scheduler leads", "no worker")
	sys.serve("scheduler")
	first, _ := sys.serve("worker", "--concurrency", "7")
	router, release := hookedShop(sys)
	sys.run("workers").exits(0, "scheduler (leader)", "default  7", fmt.Sprint(first.PID()))

	sys.submit(release.of("shop", "v2", "eu-1", "strategy: {ramp: {increment: 5, interval: 200ms}}"))
	sys.awaitEvent(rollout.EventStepReached, "v2", 1)
	second, _ := sys.serve("worker")
	third, _ := sys.serve("worker")
	awaitWorkers(sys, first, second, third)
	first.Signal(syscall.SIGTERM)
	second.Kill()
	awaitWorkers(sys, third)

	sys.awaitEvent(rollout.EventRolloutCompleted, "v2", 1)
	router.has("shop", "v2=100")
	if steps := sys.seen(rollout.EventStepReached, "v2"); len(steps) != 20 {
		t.Errorf("%d steps were reached, want 20", len(steps))
	}
}

func TestAPoolWithNoWorkerWaitsAndSpendsNothing(t *testing.T) {
	t.Parallel()
	// One retry spent would kill the job.
	sys := runningSystem(t, "--max-retries", "0")
	near, release := hookedShop(sys)
	far := newHookRouter(t, "edge-1")
	worker, _ := sys.serve("worker", "--pool", "edge")
	sys.apply(far.location("pool: edge"), release.of("kiosk", "v1", "edge-1", "")).exits(0)
	worker.Signal(syscall.SIGTERM)
	worker.Wait(t, testenv.Patience)
	writes := far.writes.Load()

	sys.submit(release.of("kiosk", "v2", "edge-1", twoSteps))
	sys.await("kiosk", "v2", rollout.PhaseProgressing, "NoWorker")
	// Meanwhile the other pool works on, for longer than a claim lasts.
	sys.apply(release.of("shop", "v2", "eu-1", "strategy: {steps: [{traffic: 40, hold: 4s}]}")).exits(0)
	near.has("shop", "v2=100")
	sys.run("status", "kiosk").exits(0, "Progressing", "No worker serves pool edge", "--pool edge")
	sys.run("jobs", "list").exits(0, "No dead jobs")
	if far.writes.Load() != writes {
		t.Error("a worker of another pool wrote to the router")
	}

	sys.serve("worker", "--pool", "edge")
	sys.await("kiosk", "v2", rollout.PhaseCompleted, "")
	far.has("kiosk", "v2=100")
}

func TestAHangingAndADeadLocationLeaveTheWorkersToOthers(t *testing.T) {
	t.Parallel()
	const slots, apps = 4, 40
	sys := runningSystem(t, "--concurrency", fmt.Sprint(slots))
	healthy, release := hookedShop(sys)
	hanging := newHookRouter(t, "slow-1")
	hanging.hang.Store(true)
	documents := []string{hanging.location(), fmt.Sprintf("{kind: Location, name: dead-1, router: {webhook: {url: 'http://%s'}}}", testenv.FreeAddress(t))}
	for i := range apps {
		documents = append(documents, release.of(fmt.Sprint("slow", i), "v1", "slow-1", ""), release.of(fmt.Sprint("dead", i), "v1", "dead-1", ""))
	}
	sys.submit(documents...)
	testenv.Eventually(t, func() error { return expect(hanging.hanging.Load() > 0, "no call hangs") })

	// Served in turn, the first of these ten steps would come after a call for each app in slow-1.
	sys.apply(release.of("shop", "v2", "eu-1", "strategy: {ramp: {increment: 10, interval: 0s}}")).exits(0)
	healthy.has("shop", "v2=100")
	if calls := hanging.writes.Load(); calls >= apps/2 {
		t.Errorf("the healthy location was done only after %d calls to the hanging one", calls)
	}

	hanging.hang.Store(false)
	for i := range apps {
		sys.await(fmt.Sprint("slow", i), "v1", rollout.PhaseCompleted, "")
	}
	sys.run("status", "dead0").exits(0, "connection refused")
}

func TestARolloutsChecksDoNotWaitBehindThoseOfRolloutsThatHold(t *testing.T) {
	t.Parallel()
	const slots = 64
	var stall atomic.Bool
	var stalled atomic.Int64
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if stall.Load() {
			stalled.Add(1)
			<-t.Context().Done()
		}
	}))
	t.Cleanup(backend.Close)
	sys := runningSystem(t, "--concurrency", "1")
	router, release := hookedShop(sys)
	var first, second []string
	for _, app := range numbered("app", slots) {
		first = append(first, release.of(app, "v1", "eu-1", ""))
		second = append(second, fmt.Sprintf("kind: Rollout\napp: %s\nversion: v2\nlocations: [eu-1]\nroutes: [{endpoints: [%q]}]\n%s\nchecks: [{name: health, http: {}, interval: 100ms, timeout: 1m, failures: 100}]",
			app, backend.Listener.Addr(), holdAtForty))
	}
	sys.apply(first...).exits(0)
	sys.submit(second...)
	sys.awaitEvent(rollout.EventStepReached, "v2", slots)
	stall.Store(true)
	testenv.Eventually(t, func() error { return expect(stalled.Load() >= slots, "only %d checks hold a slot", stalled.Load()) })

	sys.apply(release.of("shop", "v2", "eu-1", twoSteps)).exits(0)
	router.has("shop", "v2=100")
}
