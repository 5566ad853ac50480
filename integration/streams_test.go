package integration

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

// leastSystem is an API on a NATS account with the least limits that the manual allows.
func leastSystem(t *testing.T) *system {
	config := "accounts {A {\n" + repositoryFile("deploy/nats-limits.conf") + "users [{user: a, password: a}]}}\nno_auth_user: a\n"
	sys := &system{cli: cli{t: t}, redis: testenv.Redis(t), nats: testenv.NATS(t, "-c", testenv.TempFile(t, config))}
	sys.api, sys.apiURL = sys.serve("api")
	sys.env = []string{"TIDEGATE_SERVER=" + sys.apiURL}
	return sys
}

// answerTo returns a call's response, whose body stays open until ctx ends.
func answerTo(ctx context.Context, method, url, body string) *http.Response {
	return testenv.Must(http.DefaultClient.Do(testenv.Must(http.NewRequestWithContext(ctx, method, url, strings.NewReader(body)))))
}

func isToldToWait(t *testing.T, response *http.Response, phrases ...string) {
	t.Helper()
	defer response.Body.Close()
	if response.StatusCode != http.StatusTooManyRequests || response.Header.Get("Retry-After") == "" {
		t.Fatalf("the answer is %s, with %v", response.Status, response.Header)
	}
	mentions(t, string(testenv.Must(io.ReadAll(response.Body))), phrases...)
}

func TestAFloodWithNoLeaderIsRefusedAndAnotherAppsAbortStillLands(t *testing.T) {
	t.Parallel()
	sys := leastSystem(t)
	first, _ := sys.serve("scheduler,worker")
	router, release := hookedShop(sys)
	sys.submit(release.of("shop", "v2", "eu-1", "strategy: {steps: [{traffic: 40, hold: 1h}]}"))
	testenv.Eventually(t, func() error { return expect(len(router.route("shop").Backends) == 2, "v2 has no traffic") })
	first.Kill()

	plain := newPlainClient(t, sys)
	plain.publish("shop", "abort", "{kind: Command, app: shop, action: abort}")
	js, pause := testenv.Must(jetstream.New(plain.conn)), "{kind: Command, app: noisy, action: pause}"
	for range 100 {
		_, _ = js.Publish(t.Context(), "tidegate.requests.noisy", []byte(pause+"\n#"+strings.Repeat("x", 500_000))) // Most are refused.
	}
	isToldToWait(t, answerTo(t.Context(), http.MethodPost, sys.apiURL+"/v1/requests", pause), "QueueFull", "tidegate.requests.noisy") //nolint:bodyclose // It is closed there.

	sys.serve("scheduler,worker")
	sys.await("shop", "v2", rollout.PhaseRolledBack, "")
	router.has("shop", "v1=100")

	// A burst of many times an app's share goes through while a scheduler leads.
	client := sys.connect()
	var senders errgroup.Group
	senders.SetLimit(8)
	for i := range 300 {
		senders.Go(func() error {
			freeze, _ := document.Request(fmt.Appendf(nil, "{kind: Freeze, name: f%d, apps: [other], reason: test}", i))
			answer, err := client.Submit(t.Context(), queue.Request{Document: freeze.Document})
			return expect(answer.Type == rollout.EventRequestAccepted, "freeze %d: %v %s", i, err, answer.Data.Message)
		})
	}
	testenv.Check(t, senders.Wait())
	doctorFinds(sys, 0)
}

func TestViewersLeaveConsumersAndAnAcceptedRolloutWaitsForOne(t *testing.T) {
	t.Parallel()
	sys := leastSystem(t)
	sys.serve("scheduler,worker")
	router, release := hookedShop(sys)
	viewing, leave := context.WithCancel(t.Context())
	defer leave()
	view := func() *http.Response { return answerTo(viewing, http.MethodGet, sys.apiURL+"/v1/events", "") }
	for i := range 100 {
		response := view()
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatalf("stream %d: %s", i, response.Status)
		}
	}
	isToldToWait(t, view(), "TooManyStreams", "100") //nolint:bodyclose // It is closed there.
	apply := func(version string) []string {
		return []string{"apply", "--wait", "--nats", sys.nats.URL, "-f", sys.file(release.of("shop", version, "eu-1", atOnce))}
	}
	sys.run(apply("v2")...).exits(0)
	leave()
	sys.run("events", "shop").exits(0, "v2")

	// Other programs take every consumer.
	js := testenv.Must(jetstream.New(newPlainClient(t, sys).conn))
	for i := range 4 {
		testenv.Eventually(t, func() error {
			_, err := js.CreateConsumer(t.Context(), "TIDEGATE_EVENTS", jetstream.ConsumerConfig{Durable: fmt.Sprint("other", i)})
			return err
		})
	}
	waiting := sys.start(apply("v3")...)
	isToldToWait(t, answerTo(t.Context(), http.MethodGet, sys.apiURL+"/v1/events", ""), "max_consumers") //nolint:bodyclose // It is closed there.
	awaitOutput(t, waiting, "the request is accepted, but cannot be followed yet")
	testenv.Check(t, js.DeleteConsumer(t.Context(), "TIDEGATE_EVENTS", "other0"))
	if code := waiting.Wait(t, testenv.Patience); code != 0 {
		t.Errorf("apply exited %d:\n%s", code, waiting.Output())
	}
	router.has("shop", "v3=100")
}
