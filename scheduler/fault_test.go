package scheduler

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

type logLine struct{ Message, App, Location, Stack string }

// logBook keeps the lines of a log.
type logBook struct {
	mu    sync.Mutex
	lines []logLine
}

func (b *logBook) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lines = append(b.lines, logLine{})
	return len(text), json.Unmarshal(text, &b.lines[len(b.lines)-1])
}

// await returns the lines with a message, once there is one.
func (b *logBook) await(t *testing.T, message string) (found []logLine) {
	t.Helper()
	testenv.Eventually(t, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, line := range b.lines {
			if line.Message == message {
				found = append(found, line)
			}
		}
		if found == nil {
			return fmt.Errorf("%q is not among %v", message, b.lines)
		}
		return nil
	})
	return found
}

// startLogged starts the scheduler, and demands that its first term is its only one.
func (r *rig) startLogged() *logBook {
	book := &logBook{}
	r.Log = zerolog.New(book)
	r.start()
	r.t.Cleanup(func() {
		if terms := len(book.await(r.t, "leading")); terms != 1 {
			r.t.Errorf("there were %d terms", terms)
		}
	})
	return book
}

const shopKey = "tidegate:{0}:app:shop"

// dropSpec leaves shop's record readable, but such that deciding on it panics.
func (r *rig) dropSpec() (spec string) {
	spec = r.redisCLI("HGET", shopKey, "spec:1")
	r.redisCLI("HDEL", shopKey, "spec:1")
	return spec
}

func TestAPanicInDecidingStaysWithItsApp(t *testing.T) {
	for name, poke := range map[string]string{"at a request": "{kind: Command, app: shop, action: pause}", "at a result": ""} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var inHand []model.Ticket
			for _, app := range []string{"cart", "shop", "till"} {
				r.submit("", firstVersion(app), "")
				inHand = append(inHand, r.claim(app))
			}
			r.stop()
			spec := r.dropSpec()
			record := r.redisCLI("HMGET", shopKey, "header", "history", "site:eu-1")
			// All of this waits for the next leader's first round, on both sides of shop.
			for _, ticket := range inHand {
				r.lose(ticket)
			}
			for _, text := range []string{firstVersion("before"), poke, firstVersion("after")} {
				if text != "" {
					testenv.Must(r.Broker.Publish(r.ctx, request("", text)))
				}
			}
			book := r.startLogged()

			if line := book.await(t, "setting the app aside")[0]; line.App != "shop" || !strings.Contains(line.Stack, "decide.Decide") {
				t.Errorf("it was logged as %+v", line)
			}
			r.claimAll("before", "after", "cart", "till")
			r.submit("", "{kind: Command, app: shop, action: pause}", "RecordUnusable")
			if answers := r.accepted(); answers["before"] != 1 || answers["after"] != 1 || answers["shop"] != 1 {
				t.Errorf("requests were accepted so often: %v", answers)
			}
			if now := r.redisCLI("HMGET", shopKey, "header", "history", "site:eu-1"); now != record {
				t.Errorf("the record changed from\n%s\nto\n%s", record, now)
			}

			r.redisCLI("HSET", shopKey, "spec:1", spec)
			r.claim("shop") // Its result was kept for it.
		})
	}
}

func TestAPanicInARouterWatchStaysWithItsLocation(t *testing.T) {
	r := newRig(t)
	r.submit("", "{kind: Location, name: us-1, router: {webhook: {url: 'http://127.0.0.1:1'}}, "+
		"watch: {url: 'http://127.0.0.1:1/watch', endpoints: ['127.0.0.1:2', '127.0.0.1:3']}}", "LocationAdded")
	r.claim(model.NoApp)
	r.stop()
	const key = "tidegate:{0}:watches"
	var record model.Watch
	testenv.Check(t, json.Unmarshal([]byte(r.redisCLI("HGET", key, "us-1")), &record))
	record.Target, record.DueAt = -1, time.Time{} // No port has this index.
	stored := string(testenv.Must(json.Marshal(record)))
	r.redisCLI("HSET", key, "us-1", stored)
	book := r.startLogged()

	if line := book.await(t, "setting the router watch aside")[0]; line.Location != "us-1" || !strings.Contains(line.Stack, "watch.Decide") {
		t.Errorf("it was logged as %+v", line)
	}
	r.submit("", firstVersion("shop"), "")
	r.claim("shop")
	if now := r.redisCLI("HGET", key, "us-1"); now != stored {
		t.Errorf("the record became %s", now)
	}
}

func TestAPanicInARehearsalIsARejection(t *testing.T) {
	r := newRig(t)
	r.submit("", firstVersion("shop"), "")
	r.stop()
	r.dropSpec()
	in := testenv.Must(r.Store.Rehearsal(r.ctx, []string{"cart", "shop"}))
	in.Documents = []rollout.Document{request("", firstVersion("cart")).Document, request("", "{kind: Command, app: shop, action: pause}").Document}
	in.Now = time.Now()
	book := &logBook{}
	outcomes := testenv.Must(Rehearse(zerolog.New(book).WithContext(r.ctx), in)).Outcomes
	if len(outcomes) != 2 || outcomes[0].Answer.Verdict != rollout.RequestAccepted || outcomes[1].Answer.Reason != "RecordUnusable" {
		t.Errorf("the outcomes are %+v", outcomes)
	}
	if line := book.await(t, "a decision failed in a plan")[0]; line.App != "shop" || !strings.Contains(line.Stack, "decide.Decide") {
		t.Errorf("it was logged as %+v", line)
	}
}

// accepted counts each app's accepted requests.
func (r *rig) accepted() map[string]int {
	counts := map[string]int{}
	for event, err := range r.Broker.Events(r.ctx, queue.Filter{}) {
		if testenv.Check(r.t, err); event.Type == rollout.EventRequestAccepted {
			counts[event.Data.App]++
		}
	}
	return counts
}

// claimAll waits for a probe of each of some apps, in any order.
func (r *rig) claimAll(apps ...string) {
	r.t.Helper()
	waiting := map[string]bool{}
	for _, app := range apps {
		waiting[app] = true
	}
	for pull := r.Broker.JobPuller(model.Queue{Pool: "default", Lane: model.LaneProbe}); len(waiting) > 0; {
		testenv.Check(r.t, r.ctx.Err())
		_ = pull(r.ctx, 1, func(ticket model.Ticket, done func()) {
			if done(); waiting[ticket.App] && testenv.Must(r.Store.Claim(r.ctx, ticket, model.LaneProbe)) != nil {
				delete(waiting, ticket.App)
			}
		})
	}
}
