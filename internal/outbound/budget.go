package outbound

import (
	"context"
	"runtime/metrics"
	"slices"
	"sync"
	"time"
)

const (
	// shareOf is the part of a Budget that one app may hold: a quarter.
	shareOf = 4
	// unpaced is how many an app may hold whatever the pace: a small app's checks in its few locations fall due together.
	unpaced = 4
	// burst is how many connections may be given ahead of the pace.
	burst = 64
	// crowd is how many goroutines may wait for a processor before the pace stops, for a breath at a time.
	crowd  = 16
	breath = 5 * time.Millisecond
)

// Budget bounds connections, and shares them among apps. Work takes all that it needs before it starts
// a goroutine or a clock, so waiting costs no memory and is never part of what is measured.
//
// A connection to a host that hangs cannot be taken back, so room is kept beforehand: an app that holds
// some gets more only while three times as many stay free. An app that holds none must leave
// as many as it takes, so that a few large ones cannot shut out all the smaller.
type Budget struct {
	size int
	// gap is the time that each connection adds before an app that holds a few gets more.
	gap     time.Duration
	crowded func() bool

	mu   sync.Mutex
	free int
	apps map[string]*holder
	// queue holds the apps that wait, the one that was served longest ago first.
	queue []*holder
	jobs  int
	// pacedUntil is when that is, and alarm is set while an app waits for it.
	pacedUntil time.Time
	alarm      *time.Timer
}

type holder struct {
	name string
	held int
	// waiters are in the order of their jobs, so that jobs end one after another and not all late.
	waiters []*waiter
}

type waiter struct {
	job, need int
	// passed counts the connections that other apps got while this one held none and did not fit.
	passed  int
	granted chan struct{}
}

// NewBudget returns a Budget of so many connections.
func NewBudget(size int) *Budget { return &Budget{size: size, free: size, apps: map[string]*holder{}} }

// Pace limits how fast apps that hold more than a few connections get more, all together, and gives them none while the process is short
// of processor time. An app whose hosts answer at once then has little in flight for a take-back's goroutines to wait behind.
func (b *Budget) Pace(perSecond int) {
	b.gap, b.crowded = time.Second/time.Duration(perSecond), runQueueIsLong
}

func runQueueIsLong() bool {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	return runnable[0].Value.Uint64() > crowd
}

// Account is what one job takes connections by. The zero value has no limit.
type Account struct {
	budget *Budget
	app    string
	job    int
}

// Account returns that of a new job of an app.
func (b *Budget) Account(app string) Account {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.jobs++
	return Account{b, app, b.jobs}
}

// Most returns how many connections Take gives for a need: all, or one app's whole share.
func (a Account) Most(need int) int {
	if a.budget == nil {
		return need
	}
	return min(need, a.budget.size/shareOf)
}

// Take waits for Most(need) connections. It fails only if ctx ends while it waits.
// The caller must hold no other Turn that it would release only afterwards.
func (a Account) Take(ctx context.Context, need int) (*Turn, error) {
	b, turn := a.budget, &Turn{account: a, size: a.Most(need)}
	if b == nil || need == 0 {
		return turn, nil
	}
	w := &waiter{job: a.job, need: turn.size, granted: make(chan struct{})}
	b.change(a.app, func(h *holder) {
		if len(h.waiters) == 0 {
			b.queue = append(b.queue, h)
		}
		behind, _ := slices.BinarySearchFunc(h.waiters, w.job+1, func(other *waiter, job int) int { return other.job - job })
		h.waiters = slices.Insert(h.waiters, behind, w)
	})
	select {
	case <-w.granted:
		return turn, nil
	case <-ctx.Done():
	}
	var err error
	b.change(a.app, func(h *holder) {
		if i := slices.Index(h.waiters, w); i >= 0 {
			b.dequeue(h, i)
			turn, err = nil, ctx.Err()
		}
	})
	return turn, err
}

// change edits an app's standing, and then serves whoever can be served.
func (b *Budget) change(app string, edit func(*holder)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	changed := b.apps[app]
	if changed == nil {
		changed = &holder{name: app}
		b.apps[app] = changed
	}
	edit(changed)
	b.serve()
	if changed.held == 0 && len(changed.waiters) == 0 {
		delete(b.apps, app)
	}
}

func (b *Budget) serve() {
	for h := b.next(); h != nil; h = b.next() {
		w := h.waiters[0]
		if h.held > 0 && h.held+w.need > unpaced && !b.keepPace(w.need) {
			return
		}
		if first := slices.IndexFunc(b.queue, func(h *holder) bool { return h.held == 0 }); first >= 0 {
			b.queue[first].waiters[0].passed += w.need
		}
		h.held, b.free = h.held+w.need, b.free-w.need
		b.dequeue(h, 0)
		close(w.granted)
	}
}

// keepPace reports whether some connections may be given now. If not, it has serve called again in time.
func (b *Budget) keepPace(connections int) bool {
	now := time.Now()
	if b.pacedUntil.Before(now) {
		b.pacedUntil = now
	}
	wait := b.pacedUntil.Sub(now) - burst*b.gap
	if wait <= 0 && b.gap > 0 && b.crowded() {
		wait = breath
		b.pacedUntil = now.Add(burst*b.gap + wait)
	}
	if wait <= 0 {
		b.pacedUntil = b.pacedUntil.Add(time.Duration(connections) * b.gap)
	} else if b.alarm == nil {
		b.alarm = time.AfterFunc(wait, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.alarm = nil
			b.serve()
		})
	}
	return wait <= 0
}

// dequeue removes a waiter, and sends its app to the back of the queue if it has more.
func (b *Budget) dequeue(h *holder, waiter int) {
	b.queue = slices.DeleteFunc(b.queue, func(other *holder) bool { return other == h })
	if h.waiters = slices.Delete(h.waiters, waiter, waiter+1); len(h.waiters) > 0 {
		b.queue = append(b.queue, h)
	}
}

// next returns the app to serve now, or nil. Apps that hold nothing come first, and then the one that holds least.
func (b *Budget) next() (least *holder) {
	starved := false
	for _, h := range b.queue {
		switch w := h.waiters[0]; {
		case h.held == 0 && 2*w.need <= b.free:
			return h
		case h.held == 0 && w.passed >= b.size: // Small needs have gone past it for long enough.
			return nil
		case h.held == 0:
			starved = true
		case (h.held+w.need)*(shareOf-1) <= b.free-w.need && (least == nil || h.held < least.held):
			least = h
		}
	}
	if starved {
		return nil
	}
	return least
}

// Turn is leave to have some connections open. It is safe for concurrent use.
type Turn struct {
	account Account

	mu   sync.Mutex
	size int
}

// Size is how many it still holds.
func (t *Turn) Size() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.size
}

// Split moves all but some of the connections to a Turn of their own.
func (t *Turn) Split(keep int) *Turn {
	t.mu.Lock()
	defer t.mu.Unlock()
	rest := &Turn{account: t.account, size: max(0, t.size-keep)}
	t.size -= rest.size
	return rest
}

// Keep gives back all but some.
func (t *Turn) Keep(keep int) {
	if b, spare := t.account.budget, t.Split(keep).size; b != nil && spare > 0 {
		b.change(t.account.app, func(h *holder) { h.held, b.free = h.held-spare, b.free+spare })
	}
}

// Release gives back all.
func (t *Turn) Release() { t.Keep(0) }
