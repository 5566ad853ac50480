package dispatch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
)

// holder is one app in one lane of a pool. Drift checks and router watches together count as an app.
type holder struct {
	model.Queue
	app string
}

func (e *entry) holder(pool string) holder {
	return holder{model.Queue{Pool: pool, Lane: e.lane}, e.ticket.App}
}

func (s Send) holder() holder { return holder{s.Queue, s.Ticket.App} }

// shares divides each lane's slots among apps. A job cannot be taken out of its slot, so room is kept beforehand.
type shares struct {
	// held and used count the jobs in flight.
	held map[holder]int
	used map[model.Queue]int
	// deferred holds the jobs that their locations had room for, and their apps had not.
	deferred map[holder][]*entry
}

func newShares() shares {
	return shares{held: map[holder]int{}, used: map[model.Queue]int{}, deferred: map[holder][]*entry{}}
}

func (s shares) count(h holder, change int) {
	s.used[h.Queue] += change
	if s.held[h] += change; s.held[h] == 0 {
		delete(s.held, h)
	}
}

// hasRoom lets an app have another job in flight while it has fewer than there are slots free. So one
// busy app has half of a lane, two come to have a third each, and an app with none never waits here.
func (s shares) hasRoom(h holder, stepSlots int) bool {
	return s.held[h] == 0 || s.held[h] < h.Lane.Slots(stepSlots)-s.used[h.Queue]
}

// releaseDeferred sends the deferred jobs that their apps now have room for, beginning with the app that has fewest in flight.
func (d *Dispatcher) releaseDeferred(now time.Time) (sends []Send) {
	s := d.shares
	for _, h := range slices.SortedFunc(maps.Keys(s.deferred), func(a, b holder) int {
		return cmp.Or(s.held[a]-s.held[b], cmp.Compare(a.app, b.app), cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Pool, b.Pool))
	}) {
		waiting := s.deferred[h]
		for ; len(waiting) > 0; waiting = waiting[1:] {
			e := waiting[0]
			if e.withdrawn {
				continue
			}
			capacity := d.capacity(e.ticket.Location)
			served := capacity.Pool == h.Pool && capacity.Slots > 0
			if served && !s.hasRoom(h, capacity.Slots) {
				break
			}
			if served && d.lines[e.ticket.Location].admits(e, capacity, now) {
				sends = append(sends, d.send(e, h.Pool, now))
			} else {
				d.enqueue(e)
			}
		}
		if s.deferred[h] = waiting; len(waiting) == 0 {
			delete(s.deferred, h)
		}
	}
	return sends
}
