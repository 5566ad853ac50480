package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/model"
)

const (
	// claimWait is how long a worker has between getting a ticket and claiming it in Redis.
	// From then on the claim, not the message, says who has the job.
	claimWait = 2 * time.Second
	pullWait  = 2 * time.Second
)

// ticketMessage is the body of a job and of a follow-up.
type ticketMessage struct {
	Format int          `json:"format"`
	Ticket model.Ticket `json:"ticket"`
}

func (b *Broker) send(subject string, ticket model.Ticket) error {
	body, err := json.Marshal(ticketMessage{Format: model.FirstFormat, Ticket: ticket})
	if err != nil {
		return err
	}
	return b.conn.Publish(subject, body)
}

// SendJob publishes a ticket. It waits for no acknowledgement: what stays unclaimed is sent again.
func (b *Broker) SendJob(queue model.Queue, ticket model.Ticket) error {
	return b.send(jobSubject(queue.Pool, queue.Lane), ticket)
}

// Backlog counts the tickets that wait in each queue.
func (b *Broker) Backlog(ctx context.Context) (map[model.Queue]int, error) {
	stream, err := b.js.Stream(ctx, streamJobs)
	if err != nil {
		b.repair(ctx)
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(jobPrefix+">"))
	if err != nil {
		return nil, err
	}
	backlog := map[model.Queue]int{}
	for subject, count := range info.State.Subjects {
		pool, lane, _ := strings.Cut(strings.TrimPrefix(subject, jobPrefix), ".")
		backlog[model.Queue{Pool: pool, Lane: model.Lane(lane)}] = int(count)
	}
	return backlog, nil
}

// JobPuller returns a function that waits a moment for up to limit tickets, and hands over each
// as it comes. Nothing is fetched ahead, so a busy worker keeps no job from an idle one. A ticket
// leaves the queue when its done function is called; otherwise it is delivered again.
func (b *Broker) JobPuller(queue model.Queue) func(ctx context.Context, limit int, each func(ticket model.Ticket, done func())) error {
	var consumer jetstream.Consumer
	return func(ctx context.Context, limit int, each func(model.Ticket, func())) (err error) {
		if consumer == nil {
			consumer, err = b.laneConsumer(ctx, queue)
			if b.troubles.note(ctx, "take the jobs of lane "+string(queue.Lane), err); err != nil {
				return err
			}
		}
		if err = pull(ctx, consumer, limit, each); err != nil {
			consumer = nil // It may have been lost with its stream.
		}
		return err
	}
}

// laneConsumer lets the rollback lane go first, so that an account with too few consumers cannot move traffic that it could not take back.
func (b *Broker) laneConsumer(ctx context.Context, queue model.Queue) (consumer jetstream.Consumer, err error) {
	if queue.Lane != model.LaneRollback {
		_, err = b.jobConsumer(ctx, model.Queue{Pool: queue.Pool, Lane: model.LaneRollback})
	}
	if err == nil {
		consumer, err = b.jobConsumer(ctx, queue)
	}
	if errors.Is(err, jetstream.ErrMaximumConsumersLimit) {
		// Whichever of these cannot be read only makes the message less exact.
		account, _ := b.account(ctx, b.wantedReplicas())
		lanes, _ := b.lanesByPool(ctx)
		lanes[queue.Pool]++
		return nil, fmt.Errorf("%s: %w", account.lanesNeed(len(lanes)), err)
	}
	return consumer, err
}

// lanesByPool counts the lanes that have their consumers.
func (b *Broker) lanesByPool(ctx context.Context) (map[string]int, error) {
	lanes := map[string]int{}
	stream, err := b.stream(ctx, streamJobs)
	if err != nil {
		return lanes, err
	}
	ctx, stop := b.refusals.cancelOnRefusal(ctx, "CONSUMER.NAMES."+streamJobs)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	names := stream.ConsumerNames(ctx)
	for name := range names.Name() {
		pool, _, _ := strings.Cut(name, "_")
		lanes[pool]++
	}
	return lanes, names.Err()
}

func (b *Broker) jobConsumer(ctx context.Context, queue model.Queue) (jetstream.Consumer, error) {
	call, stop := b.refusals.cancelOnRefusal(ctx, jobSubject(queue.Pool, queue.Lane))
	defer stop()
	call, cancel := context.WithTimeout(call, callTimeout)
	defer cancel()
	consumer, err := b.js.CreateOrUpdateConsumer(call, streamJobs, jetstream.ConsumerConfig{
		Durable: queue.Pool + "_" + string(queue.Lane), FilterSubject: jobSubject(queue.Pool, queue.Lane),
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: claimWait, MaxAckPending: -1, InactiveThreshold: time.Hour,
	})
	if err != nil {
		if !errors.Is(err, jetstream.ErrMaximumConsumersLimit) {
			b.repair(ctx)
		}
		return nil, b.explain(refusalOr(call, err))
	}
	return consumer, nil
}

func pull(ctx context.Context, consumer jetstream.Consumer, limit int, each func(model.Ticket, func())) error {
	ctx, cancel := context.WithTimeout(ctx, pullWait)
	defer cancel()
	batch, err := consumer.Fetch(limit, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for message := range batch.Messages() {
		// A lost acknowledgement only brings back a ticket that can no longer be claimed.
		done := func() { _ = message.Ack() }
		var job ticketMessage
		switch err := json.Unmarshal(message.Data(), &job); {
		case job.Format > model.Format: // It is left for a newer worker.
		case err != nil:
			done()
		default:
			each(job.Ticket, done)
		}
	}
	return batch.Error()
}

// FollowUp tells the leader that a result is in Redis. If it is lost, the leader finds the result a little later.
func (b *Broker) FollowUp(ticket model.Ticket) error { return b.send(followUpSubject, ticket) }

// OnFollowUp calls notify for each follow-up until ctx ends.
func (b *Broker) OnFollowUp(ctx context.Context, notify func()) error {
	return b.listen(ctx, followUpSubject, "", func(*nats.Msg) { notify() })
}

// listen subscribes until ctx ends. Those who name the same group, unless it is "", share the messages.
func (b *Broker) listen(ctx context.Context, subject, group string, handle nats.MsgHandler) error {
	subscription, err := b.conn.QueueSubscribe(subject, group, handle)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() }) // It fails only on a closed connection.
	}
	return err
}

// Edited tells the leader that someone else has changed a location's router or, as LOCATION/APP, one app's part of it.
// If it is lost, the next drift check finds the change.
func (b *Broker) Edited(location string) error { return b.conn.Publish(editSubject, []byte(location)) }

// OnEdit calls notify with what each call of Edited names, until ctx ends.
func (b *Broker) OnEdit(ctx context.Context, notify func(location string)) error {
	return b.listen(ctx, editSubject, "", func(message *nats.Msg) { notify(string(message.Data)) })
}
