package world

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/scheduler/internal/dispatch"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
)

// Publish adds a document to the request stream, which loses nothing and keeps the order.
func (w *World) Publish(id, body string) { w.PublishAs(id, body, model.Grant{Actor: "ann"}, nil) }

// PublishAs is Publish through the API, which fills in the grant's id and digest and records it.
// With no role it is a bare NATS message that names the grant's actor.
func (w *World) PublishAs(id, body string, grant model.Grant, environments []string) {
	envelope, _ := document.Request([]byte(body)) // The leader finds the problems.
	message := model.Incoming{
		At: model.Cursor{Sequence: uint64(len(w.requests) + 1)}, App: cmp.Or(envelope.App(), model.NoApp), ID: id, Body: []byte(body),
		Actor: grant.Actor, Environments: environments,
	}
	if grant.Role != "" {
		grant.RequestID, grant.Digest = id, envelope.Digest(message.Body)
		message.GrantID = strconv.Itoa(len(w.requests))
		w.grants[message.GrantID] = grant
	}
	if w.requests = append(w.requests, message); w.term != nil {
		w.term.backlog.Add(message, leader.TakesBack(message))
	}
	w.After(w.Network.Latency(), w.wakeLeader)
}

// LoseQueue drops every ticket that waits for a worker.
func (w *World) LoseQueue() { clear(w.queues) }

func (w *World) send(sends []dispatch.Send) {
	// The dispatcher takes locations in any order.
	slices.SortFunc(sends, func(a, b dispatch.Send) int { return byTicket(a.Ticket, b.Ticket) })
	for _, send := range sends {
		for _, delay := range w.Network.Deliveries() {
			w.After(delay, func() {
				w.queues[send.Queue] = append(w.queues[send.Queue], send.Ticket)
				w.handOut(send.Queue)
			})
		}
	}
}

// handOut gives a queue's tickets to the workers with the most free slots.
func (w *World) handOut(queue model.Queue) {
	for len(w.queues[queue]) > 0 && len(w.workers) > 0 {
		idlest := slices.MaxFunc(w.workers, func(a, b *Worker) int { return cmp.Compare(a.free(queue), b.free(queue)) })
		if idlest.free(queue) == 0 {
			return
		}
		ticket := w.queues[queue][0]
		w.queues[queue] = w.queues[queue][1:]
		idlest.take(queue, ticket)
	}
}

func (w *World) followUp() {
	for _, delay := range w.Network.Deliveries() {
		w.After(delay, w.wakeLeader)
	}
}
