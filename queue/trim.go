package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
)

const (
	// longestWalk bounds what one call drops of one app, so that other apps get their turn.
	longestWalk = 1024
	// countRest, for each hundred apps, is the least time between two counts of their requests.
	countRest = 2 * time.Millisecond
)

// Trimmer returns a function that drops answered requests where they are in the way of new ones.
// All requests up to its cursor must be decided and committed.
// It drops no more than it must, since requests are decided again from the stream if Redis loses its last writes.
//
// It also gives the apps their shares of streams that were made without them.
func (b *Broker) Trimmer() func(ctx context.Context, decided model.Cursor) error {
	t := &trimmer{Broker: b, crowded: true}
	return func(ctx context.Context, decided model.Cursor) error {
		call, stop := b.refusals.cancelOnRefusal(ctx, "$JS.API.STREAM.")
		defer stop()
		call, cancel := context.WithTimeout(call, 5*callTimeout)
		defer cancel()
		t.decided = decided
		err := t.trim(call)
		if err != nil {
			t.crowded, err = true, b.explain(refusalOr(call, err))
		}
		b.troubles.note(ctx, "make room for requests", err)
		return err
	}
}

type trimmer struct {
	*Broker
	decided model.Cursor
	// counted is the stream's last sequence when each app's requests were last counted.
	counted   uint64
	nextCount time.Time
	// crowded means that some app was then near its share, or that it is not known.
	crowded bool
}

func (t *trimmer) trim(ctx context.Context) error {
	stream, err := t.stream(ctx, streamRequests)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil // It is made again, and empty, when it is needed.
	}
	if err != nil {
		return err
	}
	if err := t.trimBytes(ctx, stream); err != nil {
		return err
	}
	info := stream.CachedInfo()
	share := uint64(cmp.Or(max(info.Config.MaxMsgsPerSubject, 0), shareOf(info.Config)))
	// With many apps, counting is dear. None can have gained more than the stream has.
	if !t.crowded && info.State.LastSeq-t.counted < share/8 || time.Now().Before(t.nextCount) {
		return nil
	}
	if info, err = stream.Info(ctx, jetstream.WithSubjectFilter(requestPrefix+">")); err != nil {
		return err
	}
	t.counted, t.crowded = info.State.LastSeq, false
	t.nextCount = time.Now().Add(time.Duration(len(info.State.Subjects)/100) * countRest)
	for subject, count := range info.State.Subjects {
		if count >= share/4*3 {
			t.crowded = true
			if err := t.trimSubject(ctx, stream, subject, min(count-share/2, longestWalk)); err != nil {
				return err
			}
		}
	}
	return errors.Join(t.limitRequests(ctx, info.Config, int64(share)), t.limitEvents(ctx))
}

// trimBytes keeps answered requests to half of the stream, so that more than any one app's share is free.
func (t *trimmer) trimBytes(ctx context.Context, stream jetstream.Stream) error {
	for info := stream.CachedInfo(); info.Config.MaxBytes > 0 && info.State.Bytes > uint64(info.Config.MaxBytes)/2; {
		first := info.State.FirstSeq
		if t.decided.Sequence <= first {
			return nil
		}
		keep, err := t.nextDecided(ctx, stream, requestPrefix+">", first+1+(t.decided.Sequence-first)/8)
		if err != nil || keep == 0 {
			return err
		}
		if err := stream.Purge(ctx, jetstream.WithPurgeSequence(keep)); err != nil {
			return err
		}
		if info, err = stream.Info(ctx); err != nil {
			return err
		}
	}
	return nil
}

// trimSubject drops up to so many of a subject's oldest requests. It purges by sequence, since a count
// to keep would reach waiting requests if more came meanwhile. And it leaves one that is decided:
// some versions of NATS move every reader on to the first message that a purged subject has left.
func (t *trimmer) trimSubject(ctx context.Context, stream jetstream.Stream, subject string, most uint64) error {
	var keep, seen uint64
	for ; seen <= most; seen++ {
		next, err := t.nextDecided(ctx, stream, subject, keep+1)
		if err != nil {
			return err
		}
		if next == 0 {
			break
		}
		keep = next
	}
	if seen < 2 {
		return nil
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(keep))
}

// nextDecided returns the sequence of a subject's next request, or 0 if there is none or it may be waiting.
func (t *trimmer) nextDecided(ctx context.Context, stream jetstream.Stream, subject string, from uint64) (uint64, error) {
	message, err := stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(subject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil || follows(model.Cursor{Sequence: message.Sequence, Time: message.Time}, t.decided) {
		return 0, err
	}
	return message.Sequence, nil
}

// follows reports whether a message comes after a cursor. The time tells if the cursor is from a stream that was lost.
func follows(message, cursor model.Cursor) bool {
	return message.Time.After(cursor.Time) || cursor.Sequence > 0 && message.Sequence > cursor.Sequence
}

// limitRequests makes an older stream refuse what it has no room for. The count waits until every
// app is well under it, since NATS would drop what is over.
func (t *trimmer) limitRequests(ctx context.Context, has jetstream.StreamConfig, share int64) error {
	wanted := has
	wanted.Discard = jetstream.DiscardNew
	if has.MaxMsgSize <= 0 {
		wanted.MaxMsgSize = maxRequestSize
	}
	if !t.crowded && !has.DenyPurge && t.refusesPerSubject() {
		wanted.MaxMsgsPerSubject, wanted.DiscardNewPerSubject = share, true
	}
	if wanted.Discard == has.Discard && wanted.MaxMsgSize == has.MaxMsgSize && wanted.DiscardNewPerSubject == has.DiscardNewPerSubject {
		return nil
	}
	return t.update(ctx, wanted)
}

// limitEvents gives an older stream a count for each subject, which is no lower than any has now.
func (t *trimmer) limitEvents(ctx context.Context) error {
	stream, err := t.stream(ctx, streamEvents)
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && stream.CachedInfo().Config.MaxMsgsPerSubject > 0 {
		return nil
	}
	if err != nil {
		return err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(eventPrefix+">"))
	if err != nil {
		return err
	}
	wanted := info.Config
	wanted.MaxMsgsPerSubject = shareOf(wanted)
	for _, count := range info.State.Subjects {
		wanted.MaxMsgsPerSubject = max(wanted.MaxMsgsPerSubject, int64(count))
	}
	return t.update(ctx, wanted)
}

func (t *trimmer) update(ctx context.Context, config jetstream.StreamConfig) error {
	if _, err := t.js.UpdateStream(ctx, config); err != nil {
		return fmt.Errorf("giving each app its share of stream %s: %w", config.Name, err)
	}
	return nil
}
