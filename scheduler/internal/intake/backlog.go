// Package intake orders the requests that wait for a leader, so that no app's requests hold up another's.
//
// An app's own requests keep the order of the stream, and none but a take-back passes an earlier request for the fleet.
// Beyond that, an app has only a few in line at a time, and take-backs go first. The package does no I/O.
package intake

import (
	"slices"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
)

const (
	// An app has this much in line at most, or else one request. The rest joins the end of the line as those are decided.
	shareRequests = 8
	shareBytes    = 8 << 10
	// So much of each line is parsed ahead of the leader.
	aheadRequests = 128
	aheadBytes    = 1 << 20
	// maxHeldBytes bounds the bodies in memory. Others are read again when their turn comes. Half is kept for those in line.
	maxHeldBytes = 32 << 20
	// maxEntries bounds the requests that are known of. Later ones stay unread until there is room.
	maxEntries = 100_000
)

// line is one of the queues in which requests wait for their turn. A lower one goes first.
type line int

const (
	// takeBacks have no request of their own app before them, other than take-backs.
	takeBacks line = iota
	// beforeTakeBacks have one of their own app behind them.
	beforeTakeBacks
	others
	// Beyond these, a request waits in no line.
	overShare
	decided
)

// Entry is a request that has been read from the stream.
type Entry struct {
	// Message has only its place and app if Dropped is set: it must be read again.
	Message model.Incoming
	Dropped bool

	// number counts entries. A sequence would not do, since a stream that is made again starts over.
	number    int
	size      int
	takesBack bool
	line      line
	parsing   bool
	request   *leader.Request
}

// queue is what one subject has waiting, in order.
type queue struct {
	entries   []*Entry
	takeBacks int
}

// Backlog holds the requests from when they are read until they are decided. It is not safe for concurrent use.
type Backlog struct {
	queues map[string]*queue
	// lines may hold entries that have since moved up or been decided.
	lines [overShare][]*Entry
	// unsettled holds all entries from the first that is undecided.
	unsettled []*Entry
	// ready holds the entries that Ready last returned.
	ready []*Entry
	count int
	held  int
	// last is the latest message read, and lost counts those that the stream no longer had.
	last model.Cursor
	lost int
	// inherited counts the entries that were waiting when the stream was first read to its end, or is -1 until then.
	inherited int
}

// New returns the backlog of a term whose requests come after a cursor.
func New(after model.Cursor) *Backlog {
	return &Backlog{queues: map[string]*queue{}, last: after, inherited: -1}
}

// Full reports that no more should be added for now.
func (b *Backlog) Full() bool { return len(b.unsettled) >= maxEntries }

// Add takes the next message of the stream, and whether it looks like a take-back.
func (b *Backlog) Add(message model.Incoming, takesBack bool) {
	if last := b.last.Sequence; last > 0 && message.At.Sequence > last+1 {
		b.lost += int(message.At.Sequence - last - 1) //nolint:gosec // No stream has that many.
	}
	b.last = message.At
	e := &Entry{Message: message, number: b.count, size: message.Size(), takesBack: takesBack, line: overShare}
	b.count, b.unsettled = b.count+1, append(b.unsettled, e)
	q := b.queues[message.App]
	if q == nil {
		q = &queue{}
		b.queues[message.App] = q
	}
	if q.entries = append(q.entries, e); takesBack {
		q.takeBacks++
	}
	if message.App == model.NoApp {
		// These take no turns, so that a Location is in line before the Rollouts that were sent after it.
		b.move(e, others)
	} else {
		b.lineUp(q)
	}
	room := maxHeldBytes
	if e.line == overShare {
		room /= 2
	}
	if e.Dropped = e.line != takeBacks && b.held+e.size > room; e.Dropped {
		e.Message = model.Incoming{At: message.At, App: message.App}
	}
	b.held += e.Message.Size()
}

// lineUp puts an app's share of requests in the best lines that they may stand in.
func (b *Backlog) lineUp(q *queue) {
	best, size, toCome := takeBacks, 0, q.takeBacks
	for i, e := range q.entries {
		if size += e.size; i > 0 && (i >= shareRequests || size > shareBytes) {
			return
		}
		switch {
		case e.takesBack:
			toCome--
		case toCome > 0 && !b.waitsBefore(model.NoApp, e.number):
			best = max(best, beforeTakeBacks)
		default:
			best = others
		}
		b.move(e, best)
	}
}

func (b *Backlog) move(e *Entry, to line) {
	if to < e.line {
		e.line, b.lines[to] = to, append(b.lines[to], e)
	}
}

// waitsBefore reports whether an app has an undecided entry below a number.
func (b *Backlog) waitsBefore(app string, number int) bool {
	q := b.queues[app]
	return q != nil && q.entries[0].number < number
}

// front returns the entries of a line that may be parsed ahead of the leader.
func (b *Backlog) front(l line) []*Entry {
	entries, kept, size := b.lines[l], 0, 0
	seen := 0
	for ; seen < len(entries) && kept < aheadRequests && size < aheadBytes; seen++ {
		if e := entries[seen]; e.line == l {
			entries[kept], kept, size = e, kept+1, size+e.size
		}
	}
	// Those that have left the line are dropped by closing up towards the rest.
	copy(entries[seen-kept:], entries[:kept])
	clear(entries[:seen-kept])
	b.lines[l] = entries[seen-kept:]
	return b.lines[l][:kept]
}

// NextTakeBack returns a take-back to parse, or nil. The caller passes it to Parsed or Gone.
func (b *Backlog) NextTakeBack() *Entry { return b.next(takeBacks) }

// NextOther is NextTakeBack for all other requests, which may take long to parse.
func (b *Backlog) NextOther() *Entry {
	if b.inherited < 0 {
		return nil // No job goes out until the stream has been read to its end, so that gets the processor.
	}
	if e := b.next(beforeTakeBacks); e != nil {
		return e
	}
	return b.next(others)
}

func (b *Backlog) next(l line) *Entry {
	for _, e := range b.front(l) {
		if !e.parsing {
			e.parsing = true
			return e
		}
	}
	return nil
}

// Parsed makes an entry ready to be decided.
func (b *Backlog) Parsed(e *Entry, request leader.Request) { e.request = &request }

// Gone is for an entry whose body was dropped, and which the stream no longer has.
func (b *Backlog) Gone(e *Entry) {
	b.lost++
	b.remove(e)
}

// Ready returns the requests that can be decided now, in the order in which they must be.
func (b *Backlog) Ready() (requests []leader.Request) {
	b.ready = b.ready[:0]
	listed := map[string]int{}
	for l := range overShare {
		for _, e := range b.front(l) {
			app := e.Message.App
			if e.request == nil && app == model.NoApp {
				break // Those behind it may depend on it.
			}
			if e.request != nil && b.queues[app].entries[listed[app]] == e {
				listed[app]++
				b.ready, requests = append(b.ready, e), append(requests, *e.request)
			}
		}
	}
	return requests
}

// Decided takes out the first so many of the requests that Ready last returned. It returns the cursor up to which
// all are now decided, or nil if that has not moved. A later leader reads again those that were decided beyond it,
// and finds that their ids have been answered.
func (b *Backlog) Decided(count int) (cursor *model.Cursor) {
	for _, e := range b.ready[:count] {
		b.remove(e)
	}
	for len(b.unsettled) > 0 && b.unsettled[0].line == decided {
		cursor, b.unsettled[0], b.unsettled = new(b.unsettled[0].Message.At), nil, b.unsettled[1:]
	}
	return cursor
}

func (b *Backlog) remove(e *Entry) {
	app := e.Message.App
	q := b.queues[app]
	if q.entries[0] == e {
		q.entries[0], q.entries = nil, q.entries[1:]
	} else {
		q.entries = slices.DeleteFunc(q.entries, func(other *Entry) bool { return other == e })
	}
	if e.takesBack {
		q.takeBacks--
	}
	b.held -= e.Message.Size()
	e.line, e.request, e.Message = decided, nil, model.Incoming{At: e.Message.At}
	switch {
	case len(q.entries) == 0:
		delete(b.queues, app)
	case app != model.NoApp:
		b.lineUp(q)
	}
}

// TakeLost returns how many requests the stream has lost before they could be decided, since it was last asked.
func (b *Backlog) TakeLost() int {
	lost := b.lost
	b.lost = 0
	return lost
}

// ReachedEnd notes that the stream has no more messages waiting.
func (b *Backlog) ReachedEnd() {
	if b.inherited < 0 {
		b.inherited = b.count
	}
}

// Behind implements leader.Backlog.
func (b *Backlog) Behind(app string) bool {
	return b.inherited < 0 || b.waitsBefore(model.NoApp, b.inherited) || b.waitsBefore(app, b.inherited)
}

// CaughtUp implements leader.Backlog.
func (b *Backlog) CaughtUp() bool {
	return b.inherited >= 0 && (len(b.unsettled) == 0 || b.unsettled[0].number >= b.inherited)
}
