package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// emitLarge stores events of 8 KiB, whose ids are their numbers. Every tenth is cart's, and the rest are shop's.
func (r rig) emitLarge(from, to int) {
	for i := from; i < to; i++ {
		data := rollout.EventData{App: "shop", Message: strings.Repeat("x", 8<<10)}
		if i%10 == 0 {
			data.App = "cart"
		}
		testenv.Must(r.Emit(r.ctx, []rollout.Event{{ID: strconv.Itoa(i), Type: rollout.EventStepReached, Data: data}}))
	}
}

// views demands the events of emitLarge from 0 up to some number, each once and in order.
func (r rig) views(app string, to int, caughtUp func()) {
	next, step := 0, 1
	if app == "cart" {
		step = 10
	}
	err := r.EventsAfter(r.ctx, Filter{App: app, Follow: true}, model.Cursor{}, func(event rollout.Event, _ model.Cursor) bool {
		if event.ID != strconv.Itoa(next) {
			r.t.Errorf("a viewer of %q got %s, want %d", app, event.ID, next)
			return false
		}
		next += step
		return next < to
	}, caughtUp)
	if err != nil {
		r.t.Errorf("a viewer of %q, at %d: %v", app, next, err)
	}
}

func TestViewersShareThreeConsumersAndASlowOneHoldsUpNoOther(t *testing.T) {
	const stored, all = 100, 800 // These are more than a page, and then more than the feed keeps.
	r := newRig(t, withLimits(t, "max_consumers: 4")...)
	r.emitLarge(0, stored)
	var ready, quick, slow sync.WaitGroup
	resume := make(chan struct{})
	for i := range 30 {
		ready.Add(1)
		arrived := sync.OnceFunc(ready.Done)
		if i < 2*pageReaders {
			slow.Go(func() { defer arrived(); r.views("", all, func() { arrived(); <-resume }) })
		} else {
			quick.Go(func() { defer arrived(); r.views("cart", all, arrived) })
		}
	}
	// Nor do those that stall among the stored events hold a consumer.
	for range 2 * pageReaders {
		ready.Add(1)
		slow.Go(func() {
			stall := func(rollout.Event, model.Cursor) bool { ready.Done(); <-resume; return false }
			if err := r.EventsAfter(r.ctx, Filter{}, model.Cursor{}, stall, func() {}); err != nil {
				t.Error(err)
				ready.Done()
			}
		})
	}
	ready.Wait()
	r.hasEvents(Filter{App: "none"})
	quick.Go(func() { r.views("", all, func() {}) }) // It goes from pages to the feed while events come.
	r.emitLarge(stored, all)
	quick.Wait()
	close(resume)
	slow.Wait()
	testenv.Eventually(t, func() error {
		if left := testenv.Must(r.stream(r.ctx, streamEvents)).CachedInfo().State.Consumers; left > 0 {
			return fmt.Errorf("%d consumers are left", left)
		}
		return nil
	})
}

func TestAViewerGoesOnThroughARestartAndALostStream(t *testing.T) {
	r := newRig(t)
	r.emit("shop", "1")
	var got []string
	testenv.Check(t, r.EventsAfter(r.ctx, Filter{App: "shop", Follow: true}, model.Cursor{}, func(event rollout.Event, _ model.Cursor) bool {
		switch got = append(got, event.ID); len(got) {
		case 1:
			r.server.Restart(t)
			r.emit("shop", "2")
		case 2:
			testenv.Check(t, r.js.DeleteStream(r.ctx, streamEvents))
			r.emit("shop", "3")
		}
		return len(got) < 3
	}, func() {}))
	if !slices.Equal(got, []string{"1", "2", "3"}) {
		t.Errorf("followed %q", got)
	}
}

func TestAReaderIsToldWhenNoConsumerIsLeft(t *testing.T) {
	r := newRig(t, withLimits(t, "max_consumers: 1")...)
	r.emit("shop", "1")
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	for range r.Events(ctx, Filter{Follow: true}) {
		err := r.EventsAfter(ctx, Filter{}, model.Cursor{}, func(rollout.Event, model.Cursor) bool { return true }, func() {})
		if says(t, err, "max_consumers"); !errors.Is(err, ErrNoConsumer) {
			t.Errorf("%v is not ErrNoConsumer", err)
		}
		r.finds(streamEvents, rollout.FindingWarning, "max_consumers")
		break
	}
	r.hasEvents(Filter{}, "1")
}
