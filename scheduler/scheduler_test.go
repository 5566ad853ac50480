package scheduler

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
)

func TestMain(m *testing.M) {
	quarantineTime = 500 * time.Millisecond
	goleak.VerifyTestMain(m)
}

// rig runs a scheduler on real servers. The test plays the worker.
type rig struct {
	Config
	t     *testing.T
	ctx   context.Context
	redis *testenv.Server
	nats  *testenv.Server
	stop  func()
}

func newRig(t *testing.T) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	r := &rig{t: t, ctx: ctx, redis: testenv.Redis(t), nats: testenv.NATS(t)}
	client := testenv.Must(queue.Connect(queue.Config{URL: r.nats.URL}))
	r.Config = Config{
		Store: testenv.Must(state.Open(state.Config{URL: r.redis.URL})), Broker: testenv.Must(queue.NewBroker(ctx, client, 0)),
		Log: zerolog.New(zerolog.NewTestWriter(t)), MaxRetries: 5, RetryBase: time.Millisecond, RetryCap: time.Millisecond, DriftInterval: time.Hour,
	}
	var worker sync.WaitGroup
	worker.Go(func() { r.Store.Attend(ctx, rollout.Process{ID: "worker", Pool: "default", Slots: 4}) })
	t.Cleanup(func() { r.stop(); cancel(); worker.Wait(); client.Close(); r.Store.Close() })
	r.start()
	r.submit("", "{kind: Location, name: eu-1, router: {webhook: {url: 'http://127.0.0.1:1'}}}", "LocationAdded")
	return r
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(r.ctx)
	var running sync.WaitGroup
	running.Go(func() { Run(ctx, r.Config) })
	r.stop = func() { cancel(); running.Wait() }
}

func (r *rig) redisCLI(args ...string) string {
	cmd := exec.Command(testenv.Program(r.t, "redis-cli"), append([]string{"-e", "-u", r.redis.URL}, args...)...)
	return strings.TrimSpace(string(testenv.Must(cmd.Output())))
}

func request(id, text string) queue.Request {
	envelope, _ := document.Request([]byte(text))
	return queue.Request{ID: id, Document: envelope.Document}
}

// submit demands an answer with a reason, or with "" that the request is accepted.
func (r *rig) submit(id, text, reason string) rollout.EventData {
	r.t.Helper()
	answer := testenv.Must(r.Broker.Submit(r.ctx, request(id, text)))
	if reason == "" && answer.Type != rollout.EventRequestAccepted || reason != "" && answer.Data.Reason != reason {
		r.t.Fatalf("%s was answered %+v, want %q", text, answer.Data, reason)
	}
	return answer.Data
}

func firstVersion(app string) string {
	return fmt.Sprintf("{kind: Rollout, app: %s, version: v1, locations: [eu-1], routes: [{endpoints: ['127.0.0.1:2']}]}", app)
}

// claim waits for an app's next probe.
func (r *rig) claim(app string) (ticket model.Ticket) {
	r.t.Helper()
	pull := r.Broker.JobPuller(model.Queue{Pool: "default", Lane: model.LaneProbe})
	for ticket.App != app {
		testenv.Check(r.t, r.ctx.Err())
		_ = pull(r.ctx, 1, func(offered model.Ticket, done func()) {
			if done(); offered.App == app && testenv.Must(r.Store.Claim(r.ctx, offered, model.LaneProbe)) != nil {
				ticket = offered
			}
		})
	}
	return ticket
}

func TestAnUnreadableAppStopsNoOtherAndGoesOnOnceMended(t *testing.T) {
	r := newRig(t)
	r.submit("first", firstVersion("shop"), "")
	inHand := r.claim("shop")
	r.stop()
	const key = "tidegate:{0}:app:shop"
	header := r.redisCLI("HGET", key, "header")
	r.redisCLI("HSET", key, "header", "{")
	testenv.Must(r.Store.Report(r.ctx, model.Result{Ticket: inHand}))
	r.start()

	r.submit("", "{kind: Command, app: shop, action: pause}", "RecordUnusable")
	if answer := r.submit("first", firstVersion("shop"), ""); !answer.Repeat {
		t.Errorf("a repeat was answered %+v", answer)
	}
	r.submit("", firstVersion("cart"), "")
	r.claim("cart")

	r.redisCLI("HSET", key, "header", header)
	r.claim("shop") // The record waited for the result that came while it was set aside.
}

func TestAnEmptiedRedisDoesNotRunOldRequestsAgain(t *testing.T) {
	r := newRig(t)
	r.submit("", firstVersion("shop"), "")
	r.redisCLI("FLUSHALL")
	testenv.Eventually(t, func() error {
		if r.redisCLI("HEXISTS", "tidegate:{0}:meta", "cursor") != "1" {
			return errors.New("no new term")
		}
		return nil
	})
	r.submit("", "{kind: Command, app: shop, action: pause}", "UnknownApp")
	if locations := testenv.Must(r.Store.Locations(r.ctx)); len(locations) > 0 {
		t.Errorf("came back: %v", locations)
	}
}

func TestAStoppedLeaderHandsOverAndTheNextSendsWhatIsOwed(t *testing.T) {
	r := newRig(t)
	r.submit("", firstVersion("shop"), "")
	r.stop()
	if r.redisCLI("EXISTS", "tidegate:{0}:live:lease") != "0" {
		t.Error("the lease was not handed over")
	}
	// Whatever was in the queue is lost.
	_ = r.Broker.JobPuller(model.Queue{Pool: "default", Lane: model.LaneProbe})(r.ctx, 100, func(_ model.Ticket, done func()) { done() })
	testenv.Must(r.Broker.Publish(r.ctx, request("", firstVersion("cart"))))
	r.start()
	r.claim("shop")
	r.claim("cart")
}
