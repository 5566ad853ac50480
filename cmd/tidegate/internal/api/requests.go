package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

const (
	// answerWait is long enough to ride out a change of leader.
	answerWait  = 10 * time.Second
	askedAtOnce = 32
)

// readBody answers the request itself if it cannot be read.
func readBody(w http.ResponseWriter, r *http.Request, limit int64) (body []byte, ok bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, rollout.Problem{Message: fmt.Sprintf("the body is over the limit of %d KiB; make it smaller", limit>>10)})
	} else if err != nil {
		refuse(w, http.StatusBadRequest, rollout.Problem{Message: "the body was cut short; send it again"})
	}
	return body, err == nil
}

func (s *Server) submit(w http.ResponseWriter, r *http.Request) {
	body, ok := readBody(w, r, document.MaxSize)
	if !ok {
		return
	}
	envelope, problems := document.Request(body)
	request := requestFrom(r, envelope)
	if err := validate.CheckRequestID(request.ID); err != nil {
		problems = append(problems, rollout.Problem{Message: err.Error()})
	}
	if len(problems) > 0 {
		refuse(w, http.StatusBadRequest, problems...)
		return
	}
	if forbidden(w, access.RefuseDocument(callerOf(r), request.Document)) {
		return
	}
	answers, err := s.ask(r.Context(), callerOf(r), request)
	if err != nil {
		unsent(w, err)
		return
	}
	answers[0].Problems = envelope.Relocate(answers[0].Problems)
	reply(w, statusOf(answers), answers[0])
}

func requestFrom(r *http.Request, envelope document.Envelope) queue.Request {
	return queue.Request{
		ID:       cmp.Or(r.Header.Get("Idempotency-Key"), envelope.ID, rand.Text()),
		Actor:    cmp.Or(callerOf(r).Name, r.Header.Get("Tidegate-Actor"), envelope.Source, "api"),
		Document: envelope.Document,
	}
}

// ask sends requests through the queue, in any order, and waits a while for their verdicts.
// Unless it fails, all of them are stored, even if there was no time left to wait for some.
func (s *Server) ask(ctx context.Context, caller rollout.Caller, requests ...queue.Request) ([]rollout.Answer, error) {
	whyQueued := sync.OnceValue(func() string { return s.whyQueued(ctx) })
	senders, sending := errgroup.WithContext(ctx)
	senders.SetLimit(askedAtOnce)
	waiting, cancel := s.untilStopping(sending)
	defer cancel()
	waiting, cancelWait := context.WithTimeout(waiting, answerWait)
	defer cancelWait()
	answers := make([]rollout.Answer, len(requests))
	for i, request := range requests {
		senders.Go(func() error {
			grantID, unrecorded := s.grant(sending, caller, request)
			sender := s.Broker.OnBehalf(grantID, access.AuthorityOf(caller, request.Document.App()).Environments)
			event, err := sender.Submit(waiting, request)
			if err == nil {
				answers[i] = noteUnrecorded(model.AnswerOf(event), unrecorded)
				return nil
			}
			if errors.Is(err, queue.ErrUnanswered) {
				err = nil
			} else if waiting.Err() != nil {
				_, err = sender.Publish(sending, request)
			}
			if err == nil {
				answers[i] = noteUnrecorded(queued(request, whyQueued()), unrecorded)
			}
			return err
		})
	}
	return answers, senders.Wait()
}

// queued has one reason whatever the cause, since programs match on it.
func queued(request queue.Request, message string) rollout.Answer {
	return rollout.Answer{Verdict: rollout.RequestQueued, EventData: rollout.EventData{
		App: request.Document.App(), RequestID: request.ID, Reason: "NoLeader", Message: message,
	}}
}

// statusOf returns the status of the least favourable answer.
func statusOf(answers []rollout.Answer) int {
	status := http.StatusOK
	for _, answer := range answers {
		switch {
		case answer.Reason == reasonForbidden:
			return http.StatusForbidden
		case answer.Verdict == rollout.RequestRejected:
			status = http.StatusUnprocessableEntity
		case answer.Verdict == rollout.RequestQueued:
			status = max(status, http.StatusAccepted)
		}
	}
	return status
}

// unsent names no header, since its words are also shown on the command line and in the dashboard.
func unsent(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, queue.ErrFull):
		w.Header().Set("Retry-After", "1")
		fail(w, http.StatusTooManyRequests, "QueueFull", "Not stored: %v. Try again in a moment.", err)
	case errors.Is(err, model.ErrNATSAway):
		fail(w, http.StatusServiceUnavailable, "QueueUnavailable", "Tidegate cannot take requests, since %v. Then try again.", model.ErrNATSAway)
	case errors.Is(err, context.DeadlineExceeded):
		fail(w, http.StatusServiceUnavailable, "QueueUnavailable", "NATS did not confirm the request in time, so it may or may not take effect. `tidegate doctor` checks NATS.")
	default:
		fail(w, http.StatusServiceUnavailable, "QueueUnavailable", "NATS did not confirm the request (%v). `tidegate doctor` checks NATS.", err)
	}
}

func refuse(w http.ResponseWriter, status int, problems ...rollout.Problem) {
	reply(w, status, rollout.Answer{Verdict: rollout.RequestRejected, EventData: rollout.EventData{
		Reason: "InvalidDocument", Message: document.Describe("", problems[0]), Problems: problems,
	}})
}

// untilStopping returns a context that also ends when the server is about to stop.
func (s *Server) untilStopping(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-s.Stopping:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
