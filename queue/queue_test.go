package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

type rig struct {
	*Broker
	t      *testing.T
	ctx    context.Context
	server *testenv.Server
}

func newRig(t *testing.T, args ...string) rig {
	running := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, running) })
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	server := testenv.NATS(t, args...)
	client := testenv.Must(Connect(Config{URL: server.URL}))
	t.Cleanup(client.Close)
	return rig{testenv.Must(NewBroker(ctx, client, 0)), t, ctx, server}
}

func abort(id string) Request {
	return Request{ID: id, Document: rollout.Document{Command: &rollout.Command{App: "shop", Action: rollout.ActionAbort}}}
}

func (r rig) ask(ids ...string) {
	for _, id := range ids {
		testenv.Must(r.Publish(r.ctx, abort(id)))
	}
}

// reads demands that exactly these requests wait after a cursor, and returns the cursor after them.
func (r rig) reads(cursor model.Cursor, want ...string) model.Cursor {
	r.t.Helper()
	var got []string
	testenv.Check(r.t, r.Requests(r.ctx, cursor,
		func(m model.Incoming) bool { got, cursor = append(got, m.ID), m.At; return true }, func() bool { return false }))
	if !slices.Equal(got, want) {
		r.t.Errorf("read %q, want %q", got, want)
	}
	return cursor
}

func (r rig) emit(app string, ids ...string) {
	r.t.Helper()
	var events []rollout.Event
	for _, id := range ids {
		events = append(events, rollout.Event{ID: id, Type: rollout.EventStepReached, Data: rollout.EventData{App: app}})
	}
	testenv.Eventually(r.t, func() error {
		stored, err := r.Emit(r.ctx, events)
		events = events[stored:]
		return err
	})
}

func (r rig) hasEvents(filter Filter, want ...string) {
	r.t.Helper()
	var got []string
	for event, err := range r.Events(r.ctx, filter) {
		testenv.Check(r.t, err)
		got = append(got, event.ID)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("events %q, want %q", got, want)
	}
}

func TestTheCursorKeepsItsPlaceWhenItsMessageHasExpired(t *testing.T) {
	r := newRig(t)
	r.ask("a", "b")
	cursor := r.reads(model.Cursor{}, "a", "b")
	r.reads(cursor)
	r.ask("c", "d")
	r.reads(cursor, "c", "d")
	testenv.Check(t, testenv.Must(r.js.Stream(r.ctx, streamRequests)).Purge(r.ctx, jetstream.WithPurgeSequence(3)))
	r.reads(cursor, "c", "d")
}

func TestTheCursorMissesNothingInAStreamThatWasMadeAgain(t *testing.T) {
	r := newRig(t)
	r.ask("a", "b")
	cursor := r.reads(model.Cursor{}, "a", "b")
	testenv.Check(t, r.js.DeleteStream(r.ctx, streamRequests))
	// The new stream is in turn shorter than the cursor's number, as long, and longer.
	var published []string
	for _, id := range []string{"x", "y", "z"} {
		r.ask(id)
		published = append(published, id)
		r.reads(cursor, published...)
	}
}

func TestWithNoCursorOnlyUnansweredRequestsAreRead(t *testing.T) {
	r := newRig(t)
	r.ask("answered")
	r.reads(testenv.Must(r.FirstCursor(r.ctx)), "answered")
	r.emit("shop", "its answer")
	r.ask("waiting")
	r.reads(testenv.Must(r.FirstCursor(r.ctx)), "waiting")
}

func TestEventsKeepTheirOrderAndARepeatIsDropped(t *testing.T) {
	r := newRig(t)
	var ids []string
	for i := range 3 * readAhead {
		ids = append(ids, strconv.Itoa(i))
	}
	r.emit("shop", ids[:200]...)
	r.emit("shop", ids[100:]...)
	since := time.Now()
	r.emit("cart", "cart's")
	r.hasEvents(Filter{App: "shop"}, ids...)
	r.hasEvents(Filter{}, append(ids, "cart's")...)
	r.hasEvents(Filter{Since: since}, "cart's")
	r.hasEvents(Filter{App: "none"})
}

func TestNoEventOvertakesTheOneThatNATSStillRefuses(t *testing.T) {
	r := newRig(t)
	open := testenv.Must(r.js.Stream(r.ctx, streamEvents)).CachedInfo().Config
	// Refusing only the first, for its size, is like an outage that ends right after it.
	refusing := open
	refusing.MaxMsgSize = 1000
	testenv.Must(r.js.UpdateStream(r.ctx, refusing))
	events := []rollout.Event{
		{ID: "first", Type: rollout.EventJobDead, Data: rollout.EventData{Message: strings.Repeat("x", 1000)}},
		{ID: "second", Type: rollout.EventJobDead},
	}
	if stored, err := r.Emit(r.ctx, events); stored != 0 || err == nil {
		t.Fatalf("stored %d: %v", stored, err)
	}
	testenv.Must(r.js.UpdateStream(r.ctx, open))
	if stored := testenv.Must(r.Emit(r.ctx, events)); stored != 2 {
		t.Errorf("stored %d", stored)
	}
	r.hasEvents(Filter{}, "first", "second")
}

func TestAnEventTooLargeForNATSHoldsUpNoOther(t *testing.T) {
	r := newRig(t)
	huge := rollout.EventData{Problems: []rollout.Problem{{Message: strings.Repeat("x", 1<<20)}}}
	testenv.Must(r.Emit(r.ctx, []rollout.Event{{ID: "huge", Type: rollout.EventRequestRejected, Data: huge}, {ID: "next", Type: rollout.EventJobDead}}))
	r.hasEvents(Filter{}, "huge", "next")
}

func TestAFollowerGoesOnThroughARestartAndALostStream(t *testing.T) {
	r := newRig(t)
	r.emit("shop", "1")
	var got []string
	for event, err := range r.Events(r.ctx, Filter{App: "shop", Follow: true}) {
		testenv.Check(t, err)
		switch got = append(got, event.ID); strings.Join(got, " ") {
		case "1":
			r.server.Restart(t)
			r.emit("shop", "2")
		case "1 2":
			testenv.Check(t, r.js.DeleteStream(r.ctx, streamEvents))
			r.emit("shop", "3")
		case "1 2 3":
			return
		default:
			t.Fatalf("followed %q", got)
		}
	}
}

func TestSubmitReturnsItsOwnAnswerOrSaysThatItIsQueued(t *testing.T) {
	r := newRig(t)
	// scheduler calls a function once a request is stored.
	scheduler := func(id string, react func()) {
		_ = r.Requests(r.ctx, model.Cursor{}, func(m model.Incoming) bool { return m.ID != id }, func() bool { return true })
		react()
	}
	answer := func(id string) rollout.Event {
		return rollout.Event{ID: id, Type: rollout.EventRequestAccepted, Data: rollout.EventData{App: "shop", RequestID: id}}
	}
	go scheduler("mine", func() { _, _ = r.Emit(r.ctx, []rollout.Event{answer("another's"), answer("mine")}) })
	if event := testenv.Must(r.Submit(r.ctx, abort("mine"))); event.ID != "mine" {
		t.Errorf("answered by %+v", event)
	}
	waiting, giveUp := context.WithCancel(r.ctx)
	go scheduler("unheard", func() { time.AfterFunc(callTimeout, giveUp) })
	if _, err := r.Submit(waiting, abort("unheard")); !errors.Is(err, ErrUnanswered) {
		t.Errorf("with no scheduler: %v", err)
	}
}

func TestAPullTakesNoMoreThanItsFreeSlots(t *testing.T) {
	r := newRig(t)
	steps, rollbacks := model.Queue{Pool: "default", Lane: model.LaneStep}, model.Queue{Pool: "default", Lane: model.LaneRollback}
	for attempt := range int64(5) {
		testenv.Check(t, r.SendJob(steps, model.Ticket{App: "shop", Attempt: attempt}))
	}
	testenv.Check(t, r.SendJob(rollbacks, model.Ticket{App: "shop", Attempt: 9}))
	takes := func(queue model.Queue, slots int, finish bool, want ...int64) {
		t.Helper()
		var got []int64
		testenv.Check(t, r.JobPuller(queue)(r.ctx, slots, func(ticket model.Ticket, done func()) {
			if got = append(got, ticket.Attempt); finish {
				done()
			}
		}))
		if !slices.Equal(got, want) {
			t.Errorf("took %v, want %v", got, want)
		}
	}
	takes(steps, 2, true, 0, 1)
	takes(rollbacks, 1, true, 9)
	takes(steps, 3, false, 2, 3, 4)
	testenv.Eventually(t, func() error {
		if backlog := testenv.Must(r.Backlog(r.ctx)); len(backlog) != 1 || backlog[steps] != 3 {
			return fmt.Errorf("backlog %v", backlog)
		}
		return nil
	})
	again := map[int64]bool{}
	testenv.Eventually(t, func() error {
		err := r.JobPuller(steps)(r.ctx, 1, func(ticket model.Ticket, done func()) { again[ticket.Attempt] = true; done() })
		if len(again) < 3 {
			return errors.Join(fmt.Errorf("of the unfinished, only %v came again", again), err)
		}
		return nil
	})
}

func TestAJobOfANewerFormatIsLeftAndRubbishIsDropped(t *testing.T) {
	r := newRig(t)
	queue := model.Queue{Pool: "default", Lane: model.LaneStep}
	for _, body := range []string{"rubbish", `{"format":99,"ticket":"shop/eu-1/route/1"}`} {
		testenv.Must(r.js.Publish(r.ctx, jobSubject(queue.Pool, queue.Lane), []byte(body)))
	}
	testenv.Check(t, r.JobPuller(queue)(r.ctx, 2, func(ticket model.Ticket, _ func()) { t.Errorf("took %v", ticket) }))
	stream := testenv.Must(r.js.Stream(r.ctx, streamJobs))
	testenv.Eventually(t, func() error {
		if state := testenv.Must(stream.Info(r.ctx)).State; state.Msgs != 1 || state.FirstSeq != 2 {
			return fmt.Errorf("the queue holds %+v", state)
		}
		return nil
	})
}
