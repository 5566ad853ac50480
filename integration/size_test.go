package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// listOf writes n items, each with its number in place of the #.
func listOf(n int, item string) string {
	before, after, _ := strings.Cut(item, "#")
	return strings.Join(numbered(before, n), after+", ") + after
}

// addFarLocations adds 1,000 whose pool has no worker, so their jobs are stored and never run.
func addFarLocations(client plainClient) {
	for i := range 1000 {
		client.publish("_", fmt.Sprint("far", i), fmt.Sprintf("{kind: Location, name: far-%d, pool: far, router: {webhook: {url: 'http://127.0.0.1:1'}}}", i))
	}
	client.until("far999", rollout.EventRequestAccepted)
}

// farRollout has checks with 8 KB of headers each, in all of those locations.
func farRollout(app string, checks int) string {
	headers := listOf(4, "X-#: "+strings.Repeat("x", 2000))
	return fmt.Sprintf("{kind: Rollout, app: %s, version: v1, locations: [%s], routes: [{endpoints: ['127.0.0.1:2']}], checks: [%s]}",
		app, listOf(1000, "far-#"), listOf(checks, "{name: c#, http: {headers: {"+headers+"}}}"))
}

func TestLargeRolloutsInTheStreamLeaveAnotherAppItsAbort(t *testing.T) {
	t.Parallel()
	sys := newSystem(t)
	first, _ := sys.serve("scheduler,worker")
	router, release := hookedShop(sys)
	client := newPlainClient(t, sys)
	addFarLocations(client)
	sys.submit(release.of("shop", "v2", "eu-1", holdAtForty))
	sys.await("shop", "v2", rollout.PhaseProgressing, "Holding")
	sys.run("apply", "-f", sys.file(farRollout("huge", 50))).exits(1, ":1: checks: in its 1000 locations", "limit is 4 MiB", "fewer checks")

	first.Signal(syscall.SIGTERM)
	first.Wait(t, testenv.Patience)
	client.publish("huge", "huge", farRollout("huge", 50))
	const large = 4
	for i := range large {
		client.publish(fmt.Sprint("large", i), fmt.Sprint("large", i), farRollout(fmt.Sprint("large", i), 2))
	}
	client.publish("shop", "abort", "{kind: Command, app: shop, action: abort}")
	sys.serve("scheduler,worker")
	if answer := client.until("huge", rollout.EventRequestRejected)[0].Data; answer.Reason != "TooLarge" {
		t.Errorf("the huge one was answered %+v", answer)
	}
	for i := range large {
		client.until(fmt.Sprint("large", i), rollout.EventRequestAccepted)
	}
	sys.await("shop", "v2", rollout.PhaseRolledBack, "")
	router.has("shop", "v1=100")
}
