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

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/testenv"
	"github.com/tidegate/tidegate/rollout"
)

// withLimits returns the arguments for a NATS whose only account has some limits.
func withLimits(t *testing.T, limits string) []string {
	return []string{"-c", testenv.TempFile(t, "accounts {A {jetstream {"+limits+"}, users [{user: a, password: a}]}}\nno_auth_user: a\n")}
}

// flood publishes as any NATS client may, and returns how many were stored before the first refusal.
func (r rig) flood(subject string, count, size int) int {
	for i := range count {
		message := &nats.Msg{Subject: subject, Header: nats.Header{headerID: {strconv.Itoa(i)}}, Data: make([]byte, size)}
		if _, err := r.js.PublishMsg(r.ctx, message); err != nil {
			return i
		}
	}
	return count
}

// stored returns the requests in the stream, and the last one's cursor.
func (r rig) stored() (requests []model.Incoming, last model.Cursor) {
	testenv.Check(r.t, r.Requests(r.ctx, model.Cursor{},
		func(m model.Incoming) bool { requests, last = append(requests, m), m.At; return true }, func() bool { return false }))
	return requests, last
}

func (r rig) holds(app string, want int) {
	r.t.Helper()
	requests, _ := r.stored()
	if got := len(slices.DeleteFunc(requests, func(m model.Incoming) bool { return m.App != app })); got != want {
		r.t.Errorf("the stream holds %d of %s's requests, want %d", got, app, want)
	}
}

func (r rig) finds(stream string, status rollout.FindingStatus, text string) {
	r.t.Helper()
	for _, f := range r.InspectStreams(r.ctx) {
		if f.Subject == stream && (f.Status != status || !strings.Contains(f.Message+f.Fix, text)) {
			r.t.Errorf("found %+v, want %s and %q", f, status, text)
		}
	}
}

func says(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func (r rig) isRefused(text string) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, retryDelay*2)
	defer cancel()
	_, err := r.Publish(ctx, abort("refused"))
	if says(r.t, err, text); !errors.Is(err, ErrFull) {
		r.t.Errorf("%v is not ErrFull", err)
	}
}

func TestOneAppCannotUseUpTheRequestStreamAndNothingIsPushedOut(t *testing.T) {
	r := newRig(t, withLimits(t, "max_file: 64MB")...)
	r.ask("first")
	if r.flood(requestSubject("huge"), 1, 600<<10) != 0 {
		t.Error("a request over the size limit was stored")
	}
	if stored := r.flood(requestSubject("noisy"), 100, document.MaxSize); stored != 14 {
		t.Errorf("stored %d of the largest requests, want 14", stored)
	}
	r.ask("second")
	testenv.Check(t, r.Trouble(r.ctx))
	r.finds(streamRequests, rollout.FindingWarning, "tidegate.requests.noisy")

	// Many apps can fill it, and are then refused.
	for i, size := range []int{document.MaxSize, document.MaxSize, document.MaxSize, 64 << 10, 4 << 10, 256, 0} {
		r.flood(requestSubject(fmt.Sprint("other-", i)), 100, size)
	}
	r.isRefused("has no room left")
	says(t, r.Trouble(r.ctx), "has no room left")
	r.finds(streamRequests, rollout.FindingBroken, "It is full")
	trim := r.Trimmer()
	testenv.Check(t, trim(r.ctx, model.Cursor{}))
	r.holds("shop", 2)

	_, last := r.stored()
	testenv.Check(t, trim(r.ctx, last))
	testenv.Check(t, r.Trouble(r.ctx))
	if stored := r.flood(requestSubject("late"), 100, document.MaxSize); stored != 14 {
		t.Errorf("once all were answered, %d more were stored", stored)
	}
	r.ask("third")
}

func TestOnlyAnsweredRequestsMakeRoomAndOnlyWhenTheyMust(t *testing.T) {
	r := newRig(t)
	trim := r.Trimmer()
	r.flood(requestSubject("quiet"), 100, 1)
	r.flood(requestSubject("shop"), 10, 1)
	_, tenth := r.stored()
	r.flood(requestSubject("other"), 1, 1)
	r.flood(requestSubject("shop"), 1000, 1)
	r.isRefused("too many requests wait on tidegate.requests.shop")

	testenv.Check(t, trim(r.ctx, model.Cursor{Sequence: 1000, Time: tenth.Time.Add(-time.Hour)})) // It is from a stream that was lost.
	r.holds("shop", 256)
	testenv.Check(t, trim(r.ctx, tenth))
	r.holds("shop", 247)
	_, last := r.stored()
	testenv.Check(t, trim(r.ctx, last))
	r.holds("shop", 128)
	r.holds("quiet", 100)
	r.holds("other", 1)
	r.ask("next")
	r.reads(last, "next")
}

func TestTheFirstReleasesStreamsGetTheirSharesWithNothingLost(t *testing.T) {
	r := newRig(t, withLimits(t, "max_file: 2GB")...)
	for _, config := range streams(1)[:2] {
		config.MaxBytes = 64 << 20
		testenv.Check(t, r.js.DeleteStream(r.ctx, config.Name))
		testenv.Must(r.js.CreateStream(r.ctx, config))
	}
	r.flood(requestSubject("shop"), 100, 1)
	r.flood(eventSubject("shop", "job.dead"), leastEvents+5, 1)
	r.finds(streamRequests, rollout.FindingWarning, "drops requests")
	trim := r.Trimmer()
	testenv.Check(t, trim(r.ctx, model.Cursor{}))
	r.holds("shop", 100)
	r.finds(streamRequests, rollout.FindingWarning, "One app can fill it")

	_, last := r.stored()
	testenv.Check(t, trim(r.ctx, last))
	r.ask("waiting")
	testenv.Check(t, trim(r.ctx, last))
	r.finds(streamRequests, rollout.FindingOK, "")
	r.reads(last, "waiting")
	if stored := r.flood(requestSubject("noisy"), 100, 1); stored != 32 {
		t.Errorf("one app stored %d requests, want 32", stored)
	}
	if events := testenv.Must(r.stream(r.ctx, streamEvents)).CachedInfo(); events.State.Msgs != leastEvents+5 || events.Config.MaxMsgsPerSubject <= 0 {
		t.Errorf("the event stream has %d messages, and a count of %d", events.State.Msgs, events.Config.MaxMsgsPerSubject)
	}
}

func TestOneAppsAnswersPushOutNoOtherAppsEvents(t *testing.T) {
	r := newRig(t, withLimits(t, "max_file: 64MB")...)
	r.emit("shop", "kept")
	if stored := r.flood(eventSubject("noisy", string(rollout.EventRequestRejected)), 4000, 8<<10); stored != 4000 {
		t.Errorf("only %d events were stored", stored)
	}
	r.hasEvents(Filter{App: "shop"}, "kept")
}

func TestStreamsFitTheAccountOrTheLimitIsNamed(t *testing.T) {
	for limits, want := range map[string]string{
		"max_bytes_required: true":      "",
		"max_mem: 0":                    "",
		"max_file: 512MB, max_mem: 1MB": "",
		"disk_max_stream_bytes: 16MB, memory_max_stream_bytes: 1MB": "",
		"max_streams: 2":             "needs 3 streams; raise the NATS account's max_streams",
		"max_file: 20MB":             "needs 64 MiB of file storage",
		"disk_max_stream_bytes: 1MB": "needs streams of 16 MiB",
	} {
		t.Run(limits, func(t *testing.T) {
			client := testenv.Must(Connect(Config{URL: testenv.NATS(t, withLimits(t, limits)...).URL}))
			defer client.Close()
			for range 2 { // The second start finds the streams there.
				if _, err := NewBroker(t.Context(), client, 0); want != "" {
					says(t, err, want)
				} else if err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestStreamsFitASmallServer(t *testing.T) {
	r := newRig(t, "-c", testenv.TempFile(t, "jetstream {max_memory_store: 0, max_file_store: 700MB}"))
	testenv.Check(t, r.SendJob(model.Queue{Pool: "default", Lane: model.LaneStep}, model.Ticket{App: "shop"}))
	testenv.Eventually(t, func() error {
		if backlog, err := r.Backlog(r.ctx); len(backlog) != 1 {
			return errors.Join(errors.New("the job is not stored"), err)
		}
		return nil
	})
}

func TestWithTooFewConsumersRollbacksGetOneAndTheLimitIsNamed(t *testing.T) {
	r := newRig(t, withLimits(t, "max_consumers: 3")...)
	takes := func(lane model.Lane) error {
		queue := model.Queue{Pool: "default", Lane: lane}
		testenv.Check(t, r.SendJob(queue, model.Ticket{App: "shop"}))
		return r.JobPuller(queue)(r.ctx, 1, func(_ model.Ticket, done func()) { done() })
	}
	const cause = "max_consumers is 3, and the lanes need 4"
	testenv.Check(t, errors.Join(takes(model.LaneProbe), takes(model.LaneStep), r.Trouble(r.ctx)))
	says(t, takes(model.LaneMonitor), cause)
	testenv.Check(t, takes(model.LaneRollback))
	says(t, r.Trouble(r.ctx), cause)
	r.finds(streamJobs, rollout.FindingBroken, cause)
}

func TestStorageThatOthersHaveUsedUpIsNamedUntilItIsFreed(t *testing.T) {
	r := newRig(t, withLimits(t, "max_file: 64MB")...)
	testenv.Must(r.js.CreateStream(r.ctx, jetstream.StreamConfig{Name: "OTHER", Subjects: []string{"other"}}))
	for _, size := range []int{512 << 10, 4 << 10, 0} {
		r.flood("other", 200, size)
	}
	const cause = "storage is used up; raise its max_file"
	says(t, r.Trouble(r.ctx), cause)
	_, err := r.Emit(r.ctx, []rollout.Event{{ID: "lost", Type: rollout.EventJobDead}})
	says(t, err, cause)
	testenv.Check(t, r.js.DeleteStream(r.ctx, "OTHER"))
	says(t, r.Trouble(r.ctx), "cannot publish events")
	r.emit("shop", "stored")
	testenv.Check(t, r.Trouble(r.ctx))
}

// NATS cuts off a connection that has 64 MiB waiting for it, which would end a leader's term.
func TestAReaderIsSentLessAheadThanNATSBuffers(t *testing.T) {
	const stored = 140
	r := newRig(t)
	r.flood(requestSubject("noisy"), stored, document.MaxSize)
	stream := testenv.Must(r.stream(r.ctx, streamRequests))
	sent := func() (count uint64) {
		testenv.Eventually(t, func() error {
			info := <-stream.ListConsumers(r.ctx).Info()
			if info == nil || info.NumWaiting > 0 && info.NumPending > 0 {
				return errors.New("NATS is still sending")
			}
			count = info.Delivered.Consumer
			return nil
		})
		return count
	}
	read := 0
	testenv.Check(t, r.Requests(r.ctx, model.Cursor{}, func(m model.Incoming) bool {
		if m.ID != strconv.Itoa(read) {
			t.Errorf("got request %s, want %d", m.ID, read)
		}
		if read++; read == 1 && sent()*document.MaxSize > 48<<20 {
			t.Errorf("%d requests were sent before the first was taken", sent())
		}
		return true
	}, func() bool { return false }))
	if read != stored {
		t.Errorf("read %d of %d requests", read, stored)
	}
}
