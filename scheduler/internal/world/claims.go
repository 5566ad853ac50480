package world

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/plan"
)

// lock is an attempt's turn at a router that has no compare-and-set.
type lock struct {
	holder model.Ticket
	until  time.Time
}

// claim returns nil if the attempt is taken, over or withdrawn.
func (w *World) claim(ticket model.Ticket) *model.Assignment {
	s := w.Store
	if s.jobs[ticket] == nil || w.claimed(ticket) {
		return nil
	}
	s.claims[ticket] = w.Now().Add(model.ClaimTTL)
	a := &model.Assignment{Job: decode[model.Job](s.jobs[ticket]), Location: s.Locations[ticket.Location]}
	if packed := a.Job.Packed; packed != nil {
		shared := s.shared[ticket.App][packed.Number]
		if model.Digest(shared) != packed.Digest || plan.Unpack(&a.Job, decode[*model.Shared](shared), a.Location) != nil {
			w.Failf("job %s names a shared part that is not stored", ticket)
			return nil
		}
	}
	if ticket.Kind == model.KindRoute {
		a.Want = s.Want(ticket.Location, ticket.App)
	}
	return a
}

func (w *World) claimed(ticket model.Ticket) bool {
	_, held := w.Store.claims[ticket]
	return held
}

// report stores how an attempt ended, and reports whether it was still wanted.
func (w *World) report(result model.Result) bool {
	s := w.Store
	delete(s.claims, result.Ticket)
	if s.jobs[result.Ticket] == nil {
		return false
	}
	delete(s.jobs, result.Ticket)
	s.results = append(s.results, encode(result))
	w.OnResult(result)
	return true
}

func (w *World) expireClaims() {
	var expired []model.Ticket
	for ticket, until := range w.Store.claims {
		if !until.After(w.Now()) {
			expired = append(expired, ticket)
		}
	}
	slices.SortFunc(expired, byTicket)
	for _, ticket := range expired {
		w.report(model.LostResult(ticket))
	}
}

// lock reports whether it is now the attempt's turn.
func (w *World) lock(ticket model.Ticket, seize bool) bool {
	key := ticket.App + "/" + ticket.Location
	if w.Store.locks[key].until.After(w.Now()) && !seize {
		return false
	}
	w.Store.locks[key] = lock{holder: ticket, until: w.Now().Add(model.ClaimTTL)}
	return true
}

func (w *World) unlock(ticket model.Ticket) {
	if key := ticket.App + "/" + ticket.Location; w.Store.locks[key].holder == ticket {
		delete(w.Store.locks, key)
	}
}
