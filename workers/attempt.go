package workers

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/outbound"
)

// errInterrupted spends no retry.
var errInterrupted = model.Faultf(model.Wait, model.ReasonWorkerLost, "the worker stopped while the job waited for connections")

// attempt claims a ticket, does its job and reports. The worker's shutdown only cuts a probe short.
func (w *worker) attempt(shutdown context.Context, ticket model.Ticket, lane model.Lane, dequeue func()) {
	ctx := context.WithoutCancel(shutdown)
	asked := time.Now()
	assignment, err := w.Store.Claim(ctx, ticket, lane)
	version := ""
	if assignment != nil {
		version = assignment.Job.Version
	}
	log := w.Log.With().Str("app", ticket.App).Str("version", version).Str("location", ticket.Location).Stringer("job", ticket).Logger()
	if err != nil {
		log.Warn().Err(err).Msg("cannot claim the job; it will come again")
		return
	}
	dequeue()
	if assignment == nil {
		return
	}
	clock := jobClock{assignment.ClaimedAt, asked, time.Now()}
	interruptible, release := w.claims.hold(shutdown, ticket)
	defer release()

	result := w.perform(ctx, interruptible, *assignment, clock, w.budgets[lane].Account(ticket.App), log)
	result.Ticket, result.Worker = ticket, w.Process.ID
	w.metrics.note(result, time.Since(clock.answered))
	logResult(log, result)
	// A job that was given up on may have written after the one that took its place, and informers take no write of this worker's for an edit.
	if !w.report(ctx, result, log) && ticket.Kind != model.KindProbe && ticket.App != model.NoApp && assignment.Location.Kubernetes != nil {
		w.edited(ticket.Location + "/" + ticket.App)
	}
}

// perform runs a job. Probes, router watches and orders for a Deployment stop when interruptible ends. A route job that has begun is never interrupted,
// even when its claim is lost: it may have written, and must then look again at what is wanted.
func (w *worker) perform(ctx, interruptible context.Context, a model.Assignment, clock jobClock, connections outbound.Account, log zerolog.Logger) (result model.Result) {
	defer w.clients.Hold()()
	defer func() {
		if cause := recover(); cause != nil {
			log.Error().Interface("panic", cause).Bytes("stack", debug.Stack()).Msg("the job panicked")
			result = model.Result{Fault: model.Faultf(model.Retry, model.ReasonWorkerError, "the job crashed: %v", cause)}
		}
	}()
	// A take-back goes by the addresses that are known: its endpoints have had traffic.
	err := w.admins.catchUp(ctx, a.LocationsMark, a.Job.Lane == model.LaneRollback && a.Job.Probe == nil)
	if err != nil {
		return model.Result{Fault: model.Faultf(model.Wait, model.ReasonWorkerError, "%v", err)}
	}
	switch a.Job.Ticket.Kind {
	case model.KindRoute:
		result, err = w.route(ctx, interruptible, a, clock, connections)
	case model.KindProbe:
		result, err = w.probe(interruptible, a, clock, connections)
	case model.KindWorkload:
		result.Workload, err = w.workload(ctx, a)
	case model.KindFollow:
		result.Follow, err = w.follow(interruptible, a)
	case model.KindHost:
		result.Host, err = w.host(ctx, interruptible, a, connections)
	case model.KindDrift:
		result.Drifts, err = w.drift(ctx, a)
	case model.KindWatch:
		result.Watch, err = w.watch(interruptible, a.Job)
	default:
		err = model.Faultf(model.Retry, model.ReasonWorkerError, "this worker does not know jobs of kind %q: upgrade it", a.Job.Ticket.Kind)
	}
	if err != nil {
		result.Fault = model.AsFault(err)
	}
	return result
}

// report stores the result, and then tells the leader. It tries for as long as the claim could last, and reports whether the result was taken.
func (w *worker) report(ctx context.Context, result model.Result, log zerolog.Logger) bool {
	wanted, err := w.Store.Report(ctx, result)
	for end := time.Now().Add(model.ClaimTTL); err != nil && time.Now().Before(end); {
		time.Sleep(retryDelay)
		wanted, err = w.Store.Report(ctx, result)
	}
	if err != nil {
		log.Warn().Err(err).Msg("cannot record the result; the job will be tried again")
		return false
	}
	if !wanted {
		log.Debug().Msg("the result was no longer wanted")
		return false
	}
	// The results of one round trip are all stored before the first of their jobs goes on, so its follow-up serves them all.
	if ended := w.Store.RoundTrips(); w.toldOf.Swap(ended) == ended {
		return true
	}
	if err := w.Broker.FollowUp(result.Ticket); err != nil {
		log.Debug().Err(err).Msg("follow-up not sent; the leader will find the result")
	}
	return true
}

func logResult(log zerolog.Logger, result model.Result) {
	switch fault := result.Fault; {
	case fault != nil && fault.Class != model.Wait:
		log.Warn().Str("class", string(fault.Class)).Str("reason", fault.Reason).Msg(fault.Message)
	case fault != nil:
		log.Debug().Str("class", string(fault.Class)).Str("reason", fault.Reason).Msg(fault.Message)
	case result.Ticket.Kind == model.KindRoute:
		log.Info().Int64("generation", result.Generation).Msg("the router has the wanted weights")
	default:
		log.Debug().Msg("job done")
	}
}
