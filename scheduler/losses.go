package scheduler

import (
	"fmt"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// While events cannot be published, so many bytes of them are kept for all apps together, and then some more for each.
	sharedEventBytes = 16 << 20
	appEventBytes    = 64 << 10
	// maxOwedEvents bounds them whatever their size, over any number of terms, and also if NATS is only slow.
	maxOwedEvents = 100_000
)

// ration bounds the events that are stored while they cannot be published. The app that makes the most loses its own first.
type ration struct {
	total int
	used  map[string]int
	// told holds the apps whose last stored event is an events.dropped.
	told map[string]bool
}

// apply returns the events to store, with an events.dropped where an app's first is left out, and how many are left out.
func (r *ration) apply(events []rollout.Event, owed int, stalled bool) (kept []rollout.Event, dropped int) {
	if !stalled && owed < maxOwedEvents/2 {
		*r = ration{}
		return events, 0
	}
	if r.used == nil {
		r.used, r.told = map[string]int{}, map[string]bool{}
	}
	for _, event := range events {
		app := event.Data.App
		switch size := model.Weigh(&event); {
		case owed < maxOwedEvents && (!stalled || r.total < sharedEventBytes || r.used[app] < appEventBytes):
			kept, r.total, r.used[app] = append(kept, event), r.total+size, r.used[app]+size
			delete(r.told, app)
			continue
		// Past twice the limit, not even these: a publisher can make up apps without end.
		case !r.told[app] && owed < 2*maxOwedEvents:
			r.told[app] = true
			kept = append(kept, rollout.Event{Type: rollout.EventEventsDropped, Time: event.Time, Data: rollout.EventData{
				App: app, Reason: "EventsDropped",
				Message: "NATS took no events for so long that some from here on were dropped. Rollouts went on: see their status and history.",
			}})
		}
		dropped++
	}
	return kept, dropped
}

// requestsLost tells of requests that the stream had taken, and no longer had when their turn came.
func requestsLost(count int, now time.Time) rollout.Event {
	return rollout.Event{Type: rollout.EventRequestsLost, Time: now, Data: rollout.EventData{
		Reason: "RequestsLost",
		Message: fmt.Sprintf("%d of the queued requests left the stream undecided: they were purged, waited a day for a scheduler, "+
			"or made room for others before Redis lost their decisions. Send again whatever has not taken effect.", count),
	}}
}
