package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

func (r *rig) jetStream() jetstream.JetStream {
	conn := testenv.Must(nats.Connect(r.nats.URL))
	r.t.Cleanup(conn.Close)
	return testenv.Must(jetstream.New(conn))
}

func (r *rig) publishRaw(js jetstream.JetStream, app, id, body string) {
	testenv.Eventually(r.t, func() error { // A burst may have to wait for room.
		_, err := js.PublishMsg(r.ctx, &nats.Msg{Subject: "tidegate.requests." + app, Header: nats.Header{"Tidegate-Id": {id}}, Data: []byte(body)})
		return err
	})
}

// answersUntil lists the ids of the requests that are answered, but for repeats, up to one of them.
func (r *rig) answersUntil(last string) (ids []string) {
	for event, err := range r.Broker.Events(r.ctx, queue.Filter{Follow: true}) {
		if testenv.Check(r.t, err); strings.HasPrefix(string(event.Type), "request.") && !event.Data.Repeat {
			if ids = append(ids, event.Data.RequestID); event.Data.RequestID == last {
				break
			}
		}
	}
	return ids
}

// The flood is more than the leader holds in memory, so part of it is read twice.
func TestAnAbortPassesAFloodThatIsStillAnsweredInOrder(t *testing.T) {
	r := newRig(t)
	r.submit("v1", firstVersion("shop"), "")
	r.stop()
	js := r.jetStream()
	var flood []string
	for i := range 40 {
		flood = append(flood, fmt.Sprint("flood-", i))
		r.publishRaw(js, "flood", flood[i], "{kind: Command, app: flood, action: pause} #"+strings.Repeat("x", 500_000))
	}
	r.publishRaw(js, "shop", "pause", "{kind: Command, app: shop, action: pause}")
	r.publishRaw(js, "shop", "abort", `{"specversion": "1.0", "id": "1", "data": {"kind": "Command", "app": "shop", "action": "abort"}}`)
	r.publishRaw(js, "flood", "last", "{kind: Command, app: flood, action: abort}")
	r.start()

	ids := r.answersUntil("last")
	if pause, abort := slices.Index(ids, "pause"), slices.Index(ids, "abort"); pause < 0 || abort < pause || abort > slices.Index(ids, "flood-39") {
		t.Errorf("they were answered in the order %v", ids)
	}
	if got := slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, "flood") }); !slices.Equal(got, flood) {
		t.Errorf("the flood was answered as %v", got)
	}
}

func TestRequestsThatLeaveTheStreamUndecidedAreAnnounced(t *testing.T) {
	r := newRig(t)
	r.stop()
	js := r.jetStream()
	r.publishRaw(js, "shop", "1", firstVersion("shop"))
	r.publishRaw(js, "cart", "2", firstVersion("cart"))
	testenv.Check(t, testenv.Must(js.Stream(r.ctx, "TIDEGATE_REQUESTS")).Purge(r.ctx))
	r.start()
	r.submit("", firstVersion("till"), "")
	for event, err := range r.Broker.Events(r.ctx, queue.Filter{Follow: true}) {
		if testenv.Check(t, err); event.Type == rollout.EventRequestsLost {
			if !strings.HasPrefix(event.Data.Message, "2 of") {
				t.Errorf("it says %q", event.Data.Message)
			}
			return
		}
	}
}

func TestEventsThatWaitedThroughAnOutageAndAnElectionComeInOrder(t *testing.T) {
	r := newRig(t)
	js := r.jetStream()
	open := testenv.Must(js.Stream(r.ctx, "TIDEGATE_EVENTS")).CachedInfo().Config
	refusing := open
	refusing.MaxMsgSize = 1
	testenv.Must(js.UpdateStream(r.ctx, refusing))
	var want []string
	send := func(count int) {
		for range count {
			want = append(want, fmt.Sprint("id-", len(want)))
			r.publishRaw(js, "shop", want[len(want)-1], "{kind: Command, app: shop, action: pause}")
		}
		testenv.Eventually(t, func() error {
			if owed := testenv.Must(r.Store.OwedEvents(r.ctx)); owed < len(want) {
				return fmt.Errorf("%d events are stored", owed)
			}
			return nil
		})
	}
	for range 7 {
		send(80)
	}
	r.stop()
	r.start()
	send(80)
	testenv.Must(js.UpdateStream(r.ctx, open))
	if got := r.answersUntil(want[len(want)-1]); !slices.Equal(got[1:], want) {
		t.Errorf("got %v", got)
	}
}

func TestTheAppThatMakesTheMostEventsInAnOutageLosesItsOwnAndIsTold(t *testing.T) {
	large := rollout.Event{Type: rollout.EventRequestRejected, Data: rollout.EventData{App: "flood", Message: strings.Repeat("x", 1<<20)}}
	small := rollout.Event{Type: rollout.EventRolloutCompleted, Data: rollout.EventData{App: "shop"}}
	var r ration
	expect := func(events []rollout.Event, owed int, stalled bool, want string) {
		t.Helper()
		kept, dropped := r.apply(events, owed, stalled)
		counts := map[string]int{}
		for _, event := range kept {
			counts[event.Data.App+" "+string(event.Type)]++
		}
		if got := fmt.Sprint(counts, dropped); got != want {
			t.Errorf("kept and dropped %s, want %s", got, want)
		}
	}
	flood := append(slices.Repeat([]rollout.Event{large}, 100), small)
	expect(flood, 0, true, "map[flood events.dropped:1 flood request.rejected:16 shop rollout.completed:1] 84")
	expect(flood, 18, true, "map[shop rollout.completed:1] 100")
	expect(flood, maxOwedEvents, false, "map[shop events.dropped:1] 101")
	// A reader that has begun since is told too.
	expect(flood, maxOwedEvents-1, false, "map[flood request.rejected:100 shop rollout.completed:1] 0")
	expect(flood, maxOwedEvents, false, "map[flood events.dropped:1 shop events.dropped:1] 101")
	expect(flood, 0, false, "map[flood request.rejected:100 shop rollout.completed:1] 0")
}
