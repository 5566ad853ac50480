package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// plainClient knows nothing of Tidegate but its subjects.
type plainClient struct {
	t      *testing.T
	conn   *nats.Conn
	events *nats.Subscription
}

func newPlainClient(t *testing.T, sys *system) plainClient {
	conn, err := nats.Connect(sys.nats.URL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	events, err := conn.SubscribeSync("tidegate.events.>")
	if err != nil {
		t.Fatal(err)
	}
	return plainClient{t, conn, events}
}

// publish returns once the stream has acknowledged the message.
func (c plainClient) publish(app, id, body string) {
	c.t.Helper()
	message := &nats.Msg{Subject: "tidegate.requests." + app, Data: []byte(body)}
	if id != "" {
		message.Header = nats.Header{"Tidegate-Id": {id}}
	}
	testenv.Eventually(c.t, func() error { // A burst has to wait for room on its subject.
		ack, err := c.conn.RequestMsg(message, testenv.Patience)
		testenv.Check(c.t, err)
		return expect(!strings.Contains(string(ack.Data), "error"), "publishing: %s", ack.Data)
	})
}

// until returns the events of one request, up to the first of some type.
func (c plainClient) until(id string, last rollout.EventType) (events []rollout.Event) {
	c.t.Helper()
	for len(events) == 0 || events[len(events)-1].Type != last {
		message, err := c.events.NextMsg(testenv.Patience)
		var event rollout.Event
		if err != nil || json.Unmarshal(message.Data, &event) != nil {
			c.t.Fatalf("no %s for %s (%v) after %v", last, id, err, events)
		}
		if !strings.HasSuffix(message.Subject, "."+string(event.Type)) {
			c.t.Errorf("%s came on %s", event.Type, message.Subject)
		}
		if event.Data.RequestID == id {
			events = append(events, event)
		}
	}
	return events
}

func typesOf(events []rollout.Event) string {
	var types []string
	for _, event := range events {
		types = append(types, string(event.Type))
	}
	return strings.Join(types, " ")
}

const wholeRollout = "request.accepted wave.started step.reached step.reached rollout.completed"

func TestAnyNATSClientPublishesAndFollowsToTheEnd(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	router, release := hookedShop(sys)
	client := newPlainClient(t, sys)

	client.publish("shop", "bare", release.of("shop", "v2", "eu-1", twoSteps))
	if got := typesOf(client.until("bare", rollout.EventRolloutCompleted)); got != wholeRollout {
		t.Errorf("a bare request gave %s", got)
	}
	router.has("shop", "v2=100")

	client.publish("shop", "", fmt.Sprintf(`{"specversion": "1.0", "id": "wrapped", "source": "/ci", "type": "deploy", "data":
  {"kind": "Rollout", "app": "shop", "version": "v3", "locations": ["eu-1"], "routes": [{"endpoints": [%q]}],
   "strategy": {"steps": [{"traffic": 40}]}}}`, release.backend("v3").Address))
	if events := client.until("wrapped", rollout.EventRolloutCompleted); typesOf(events) != wholeRollout || events[0].Data.Actor != "/ci" {
		t.Errorf("a CloudEvent gave %+v", events)
	}
	router.has("shop", "v3=100")

	client.publish("shop", "bare", release.of("shop", "v2", "eu-1", twoSteps))
	if answer := client.until("bare", rollout.EventRequestAccepted)[0].Data; !answer.Repeat || answer.Version != "v2" || answer.Phase != rollout.PhaseCompleted {
		t.Errorf("a repeated id was answered %+v", answer)
	}
	if newest := ask[rollout.AppStatus](sys.cli, "status", "shop").Versions[0]; newest.Version != "v3" {
		t.Errorf("a repeated id started %s", newest.Version)
	}
}

func TestRequestsWaitInOrderForAScheduler(t *testing.T) {
	t.Parallel()
	sys, router, release := newSystem(t), newHookRouter(t, "eu-1"), newReleases(t)
	client := newPlainClient(t, sys)
	client.publish("_", "place", router.location())
	want := []string{"v1"}
	client.publish("shop", "v1", release.of("shop", "v1", "eu-1", ""))
	for i := range 21 {
		action := []string{"pause", "resume"}[i%2]
		want = append(want, fmt.Sprint(action, i))
		client.publish("shop", want[i+1], "{kind: Command, app: shop, action: "+action+"}")
	}
	sys.serve("scheduler,worker")
	client.until(want[len(want)-1], rollout.EventRequestAccepted)

	var got []string
	for _, entry := range ask[[]rollout.HistoryEntry](sys.cli, "history", "shop") {
		if got = append(got, entry.RequestID); !entry.Accepted || strings.Contains(entry.Answer, "Nothing changed") {
			t.Errorf("%s was answered: %s", entry.RequestID, entry.Answer)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("handled %v, want %v", got, want)
	}
	sys.await("shop", "v1", rollout.PhasePaused, "")
}

func TestMalformedRequestsAreRejectedAndHoldUpNothing(t *testing.T) {
	t.Parallel()
	sys := runningSystem(t)
	router, release := hookedShop(sys)
	client, good := newPlainClient(t, sys), release.of("shop", "v2", "eu-1", atOnce)
	bad := []struct{ subject, body, cause string }{
		{"shop", `{"kind": "Rollout", "app":`, "not valid JSON"},
		{"shop", "deploy it please", "not a document"},
		{"shop", "\x00\xff\xfe", "UTF-8"},
		{"shop", "", "no document"},
		{"cart", good, `end it in "shop"`},
		{"shop.v2", good, `end it in "shop"`},
		{"shop", router.location(), `end it in "_"`},
		{"shop", good + "#" + strings.Repeat("x", 520<<10), "512 KiB"},
		{"shop", good + "chekcs: []", `"checks"`},
		{"shop", strings.Replace(good, "eu-1", "mars", 1), "mars"},
		{"shop", `{"specversion": "0.3", "id": "old", "data": {}}`, "version 1.0"},
	}
	for i, c := range bad {
		client.publish(c.subject, fmt.Sprint("bad", i), c.body)
	}
	client.publish("shop", "good", good)
	for i, c := range bad {
		answer := client.until(fmt.Sprint("bad", i), rollout.EventRequestRejected)[0].Data
		if len(answer.Problems) == 0 || !strings.Contains(answer.Message, c.cause) {
			t.Errorf("%.40q was answered %q, want %q", c.body, answer.Message, c.cause)
		}
	}
	client.until("good", rollout.EventRolloutCompleted)
	router.has("shop", "v2=100")
}

// pipeline is a CI job that can reach NATS and not the API.
func pipeline(sys *system) cli {
	return cli{t: sys.t, env: []string{"TIDEGATE_NATS=" + sys.nats.URL, "TIDEGATE_SERVER=" + testenv.FreeAddress(sys.t)}}
}

func TestApplyThroughNATSGivesTheOutcomeAsItsExitCode(t *testing.T) {
	t.Parallel()
	sys, router, release := runningSystem(t), newHookRouter(t, "eu-1"), newReleases(t)
	ci := pipeline(sys)
	apply := func(version, more string, flags ...string) outcome {
		t.Helper()
		return ci.run(append([]string{"apply", "--wait", "--id", version, "-f", ci.file(release.of("shop", version, "eu-1", more))}, flags...)...)
	}
	ci.run("apply", "--wait", "-f", ci.file(release.of("shop", "v1", "eu-1", ""), router.location())).exits(0)
	apply("v2", twoSteps).exits(0, "v2 has 40% of the traffic", "Completed")
	router.has("shop", "v2=100")
	ci.run("apply", "-f", ci.file(release.of("shop", "v9", "mars", ""))).exits(1, "shop.yaml:4: locations[0]", "mars")

	const failing = "strategy: {steps: [{traffic: 40, hold: 1h}], deadline: 1s}\n" + healthCheck
	release.backend("v3").SetStatus(500)
	apply("v3", failing).exits(3, "RolledBack")
	why := sys.await("shop", "v3", rollout.PhaseRolledBack, "").Message

	router.refusal.Store(403)
	apply("v4", holdAtForty).exits(5, "tidegate jobs replay shop.eu-1.")

	// Each id is answered by how its own rollout stands now, whatever has come since.
	apply("v2", twoSteps).exits(0, "answered before", "v2 has all the traffic")
	apply("v3", failing).exits(3, "answered before", why)
	apply("v4", holdAtForty).exits(5, "answered before", "tidegate jobs replay shop.eu-1.")

	// Once it is mended, the old rollout.blocked no longer counts.
	router.refusal.Store(0)
	sys.run("jobs", "replay", "--all").exits(0)
	sys.await("shop", "v4", rollout.PhaseProgressing, "Holding")
	apply("v4", holdAtForty, "--timeout", "2s").exits(4, "timed out")
	waiting := ci.start("apply", "--wait", "-o", "json", "-f", ci.file(release.of("shop", "v4", "eu-1", holdAtForty)))
	awaitOutput(t, waiting, "v4 has 40%")
	apply("v5", atOnce).exits(0)
	if code := waiting.Wait(t, testenv.Patience); code != 3 {
		t.Errorf("a superseded rollout exited %d", code)
	}
	mentions(t, waiting.Output(), `"phase": "Superseded"`)

	// A --server that is typed beats the variable.
	cli{t: t, env: []string{"TIDEGATE_NATS=" + testenv.FreeAddress(t)}}.run("events", "--server", sys.apiURL).exits(0, "rollout.superseded")
}

func TestApplyThroughNATSOutlastsASchedulerAndANATSThatAreAway(t *testing.T) {
	t.Parallel()
	sys := newSystem(t)
	first, _ := sys.serve("scheduler,worker")
	router, release := hookedShop(sys)
	first.Signal(syscall.SIGTERM)
	first.Wait(t, testenv.Patience)

	ci := pipeline(sys)
	file := ci.file(release.of("shop", "v2", "eu-1", holdAtForty))
	ci.run("apply", "-f", file, "--id", "run-7", "--timeout", "3s").exits(4, "stored, but no scheduler")
	waiting := ci.start("apply", "--wait", "--id", "run-7", "-f", file)
	awaitOutput(t, waiting, "no scheduler has answered yet")
	sys.serve("scheduler,worker")
	awaitOutput(t, waiting, "v2 has 40%")

	sys.nats.Restart(t)
	sys.run("abort", "shop", "--reason", "second thoughts").exits(0)
	if code := waiting.Wait(t, testenv.Patience); code != 3 {
		t.Errorf("exit code %d, want 3", code)
	}
	mentions(t, waiting.Output(), "second thoughts")
	router.has("shop", "v1=100")
}
