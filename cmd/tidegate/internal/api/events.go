package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// keepAlive is well under the time after which proxies close a silent connection.
	keepAlive = 15 * time.Second
	// stalledReader is how long a client may take nothing before it is dropped.
	stalledReader = 30 * time.Second
	// streamsPerCaller bounds the memory, and the turns at reading stored events, that one caller takes of a process.
	streamsPerCaller = 100
	// idFormat writes a cursor as the id of a server-sent event.
	idFormat = "%d-%d"
)

func (s *Server) events(w http.ResponseWriter, r *http.Request) {
	if !namesValid(w, r.URL.Query()) {
		return
	}
	filter, after, err := eventQuery(r)
	if err != nil {
		badParameter(w, "%v.", err)
		return
	}
	caller := callerOf(r).Name
	if !s.streams.open(caller) {
		tooManyStreams(w, "This caller has %d event streams open, which is the limit. Close some, or follow all apps in one.", streamsPerCaller)
		return
	}
	defer s.streams.close(caller)
	ctx, cancel := s.untilStopping(r.Context())
	defer cancel()
	// An empty frame says that the reader has caught up.
	frames := make(chan string)
	go func() {
		defer close(frames)
		send := func(frame string) bool {
			select {
			case frames <- frame:
			case <-ctx.Done():
			}
			return ctx.Err() == nil
		}
		each := func(event rollout.Event, at model.Cursor) bool { return send(eventFrame(event, at)) }
		err = cmp.Or(s.Broker.EventsAfter(ctx, filter, after, each, func() { send("") }), ctx.Err())
	}()
	first, opened := <-frames
	if !opened && errors.Is(err, queue.ErrNoConsumer) && s.Broker.Connected() {
		tooManyStreams(w, "Cannot follow the events: %v.", err)
		return
	}
	if !opened {
		fail(w, http.StatusServiceUnavailable, "QueueUnavailable", "Cannot follow the events: %v.", err)
		return
	}
	if drained := stream(w, idFrame(after)+first, frames); drained && err != nil && !filter.Follow {
		// The status has been sent, so only a broken connection can tell the client that the list is incomplete.
		panic(http.ErrAbortHandler)
	}
}

func tooManyStreams(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Retry-After", "1")
	fail(w, http.StatusTooManyRequests, "TooManyStreams", format, args...)
}

// openStreams counts each caller's event streams.
type openStreams struct {
	mu sync.Mutex
	by map[string]int
}

func (o *openStreams) open(caller string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.by[caller] == streamsPerCaller {
		return false
	}
	if o.by == nil {
		o.by = map[string]int{}
	}
	o.by[caller]++
	return true
}

func (o *openStreams) close(caller string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.by[caller]--; o.by[caller] == 0 {
		delete(o.by, caller)
	}
}

func eventQuery(r *http.Request) (filter queue.Filter, after model.Cursor, err error) {
	query := r.URL.Query()
	filter.App, filter.Environment = query.Get("app"), query.Get("environment")
	if filter.Follow, err = strconv.ParseBool(cmp.Or(query.Get("follow"), "true")); err != nil {
		return filter, after, fmt.Errorf("follow: write true or false, not %.80q", query.Get("follow"))
	}
	filter.Follow = filter.Follow && r.Method != http.MethodHead
	if after.Time, err = ParseSince(query.Get("since"), time.Now()); err != nil {
		return filter, after, fmt.Errorf("since: %w", err)
	}
	if last := r.Header.Get("Last-Event-ID"); last != "" {
		var nanoseconds int64
		_, err := fmt.Sscanf(last, idFormat, &after.Sequence, &nanoseconds)
		if after.Time = time.Unix(0, nanoseconds); err != nil || eventID(after) != last {
			return filter, after, fmt.Errorf("the Last-Event-ID %.80q is not from an id line of this stream; send the last of those", last)
		}
	}
	return filter, after, nil
}

func eventID(at model.Cursor) string { return fmt.Sprintf(idFormat, at.Sequence, at.Time.UnixNano()) }

// idFrame lets a client that is cut off before its first event resume from the same point, even with a relative since.
func idFrame(at model.Cursor) string {
	if at.Time.IsZero() {
		return ""
	}
	return "id: " + eventID(at) + "\n\n"
}

func eventFrame(event rollout.Event, at model.Cursor) string {
	data, _ := json.Marshal(event) // It was decoded from JSON.
	return fmt.Sprintf("id: %s\ndata: %s\n\n", eventID(at), data)
}

// stream writes frames, and reports whether they ended before the client went away.
func stream(w http.ResponseWriter, frame string, frames <-chan string) (drained bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	// The server's deadlines are for calls that end. A writer that has none needs no change.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{})
	idle := time.NewTicker(keepAlive)
	defer idle.Stop()
	for open := true; open; {
		_ = control.SetWriteDeadline(time.Now().Add(stalledReader))
		if _, err := io.WriteString(w, frame); err != nil || control.Flush() != nil {
			return false
		}
		select {
		case frame, open = <-frames:
		case <-idle.C:
			frame = ": keep-alive\n\n"
		}
	}
	return true
}
