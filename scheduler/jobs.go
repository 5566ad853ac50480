package scheduler

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/sleep"
	"github.com/tidegate/tidegate/scheduler/internal/dispatch"
)

// backlogInterval is how often the leader looks for jobs that the queue has lost.
const backlogInterval = 500 * time.Millisecond

// publish sends the jobs that may go now, and returns how soon more may.
func (t *term) publish() time.Duration {
	sends, throttled := t.leader.Release(time.Now())
	t.owesJobs.Store(t.leader.Dispatcher.AnyOwed())
	if t.send(sends); throttled {
		return dispatch.TokenInterval
	}
	return heartbeat
}

func (t *term) send(sends []dispatch.Send) {
	for _, send := range sends {
		if err := t.Broker.SendJob(send.Queue, send.Ticket); err != nil {
			t.Log.Warn().Err(err).Str("app", send.Ticket.App).Str("location", send.Ticket.Location).
				Stringer("job", send.Ticket).Msg("job not published; it will be sent again")
		}
	}
}

func (t *term) resendLost(ctx context.Context, backlog map[model.Queue]int) error {
	if !t.leader.Dispatcher.AnyOverdue(time.Now()) {
		return nil
	}
	claimed, err := t.lease.Claimed(ctx)
	if err == nil {
		t.send(t.leader.Dispatcher.Lost(time.Now(), claimed, backlog))
	}
	return err
}

// pollBacklog asks NATS from its own goroutine, so that a slow answer cannot cost the lease. While no job is owed, none can be lost.
func pollBacklog(ctx context.Context, config Config, owesJobs *atomic.Bool, backlogs chan<- map[model.Queue]int) {
	for sleep.For(ctx, backlogInterval) {
		if !owesJobs.Load() {
			continue
		}
		call, cancel := context.WithTimeout(ctx, 2*backlogInterval)
		backlog, err := config.Broker.Backlog(call)
		cancel()
		if err != nil {
			continue
		}
		offer(backlogs, backlog)
	}
}
