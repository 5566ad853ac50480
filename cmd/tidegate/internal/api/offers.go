package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
)

// Every open page asks for offers, and the same process may be the leader, so the work is bounded.
const (
	maxOfferApps = 4
	// After maxOfferTime, only aborts are tried.
	maxOfferTime = 2 * time.Second
)

// offerRound answers all who asked about an app before it began, from one read of the record.
type offerRound struct {
	askers []model.Asker
	done   chan struct{}
	// Once it is done, it has each asker's offers, or a way to refuse them all.
	offers [][]model.Offer
	refuse func(http.ResponseWriter)
}

// offerRounds runs one round at a time for an app, so that its crowd takes no more than one of the turns.
type offerRounds struct {
	mu sync.Mutex
	// next has an entry for each app that is being worked on. That is nil until someone waits for another round.
	next  map[string]*offerRound
	turns chan struct{}
}

func (s *Server) offers(w http.ResponseWriter, r *http.Request) {
	app := r.PathValue("app")
	if !problem.IsLabel(app) {
		unknownApp(w, app)
		return
	}
	// Someone who may not act on the app is tried with no command.
	var asker []model.Asker
	if access.RefuseApp(callerOf(r), app) == "" {
		asker = append(asker, model.Asker{Actor: actorOf(r), Authority: access.AuthorityOf(callerOf(r), app)})
	}
	round, place := s.offerRounds.join(app, asker, func(round *offerRound) { s.findOffers(context.WithoutCancel(r.Context()), app, round) })
	select {
	case <-r.Context().Done():
		return
	case <-round.done:
	}
	if round.refuse != nil {
		round.refuse(w)
		return
	}
	found := []model.Offer{}
	if asker != nil {
		found = append(found, round.offers[place]...)
	}
	reply(w, http.StatusOK, found)
}

// join never adds to a round that has begun, which may have read the record before the change that prompted the call.
func (o *offerRounds) join(app string, askers []model.Asker, run func(*offerRound)) (round *offerRound, place int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next == nil {
		o.next, o.turns = map[string]*offerRound{}, make(chan struct{}, maxOfferApps)
	}
	round, working := o.next[app]
	if round == nil {
		round = &offerRound{done: make(chan struct{})}
		o.next[app] = round
	}
	if !working {
		go o.work(app, run)
	}
	place, round.askers = len(round.askers), append(round.askers, askers...)
	return round, place
}

func (o *offerRounds) work(app string, run func(*offerRound)) {
	for more := true; more; {
		o.turns <- struct{}{}
		o.mu.Lock()
		round := o.next[app]
		o.next[app] = nil
		o.mu.Unlock()

		run(round)
		close(round.done)
		<-o.turns

		o.mu.Lock()
		if more = o.next[app] != nil; !more {
			delete(o.next, app)
		}
		o.mu.Unlock()
	}
}

func (s *Server) findOffers(ctx context.Context, app string, round *offerRound) {
	// This runs outside the HTTP server, which would survive a panic.
	defer func() {
		if cause := recover(); cause != nil {
			zerolog.Ctx(ctx).Error().Str("app", app).Bytes("stack", debug.Stack()).Msgf("a decision failed in an offer: %v", cause)
			round.refuse = func(w http.ResponseWriter) {
				unusable(w, fmt.Errorf("trying a command for %s crashed: report this as a bug in Tidegate", app))
			}
		}
	}()
	memory := planMemory{all: &s.planMemory}
	defer memory.release()
	rehearsal, err := s.Store.RehearsalWithin(ctx, []string{app}, func(size int) error {
		// Plans make room for offers, and never keep an abort from being offered.
		if err := memory.charge(size); !errors.Is(err, errPlansBusy) {
			return err
		}
		return nil
	})
	switch record := rehearsal.Apps[app]; {
	case errors.Is(err, errPlanTooLarge):
		round.refuse = func(w http.ResponseWriter) {
			unusable(w, fmt.Errorf("the records of %s and of the apps that its Ships need take over %d MiB: send commands with the command line", app, maxPlanMemory>>20))
		}
	case err != nil:
		round.refuse = func(w http.ResponseWriter) { unavailable(w, err) }
	case record.Err != nil:
		round.refuse = func(w http.ResponseWriter) { unusable(w, record.Err) }
	case !record.App.Exists():
		round.refuse = func(w http.ResponseWriter) { unknownApp(w, app) }
	case len(round.askers) > 0:
		ctx, cancel := context.WithTimeout(ctx, maxOfferTime)
		defer cancel()
		rehearsal.Now = time.Now().UTC()
		round.offers = s.Offers(ctx, rehearsal, app, round.askers)
	}
}
