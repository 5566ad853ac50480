package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/internal/access"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

// Any viewer may ask for a plan, and the same process may be the leader, so the work is bounded.
const (
	maxPlans         = 4
	maxPlanDocuments = 5000
	maxPlanApps      = 1000
	maxPlanTime      = 20 * time.Second
)

// plan says what would come of some documents, and changes nothing.
func (s *Server) plan(w http.ResponseWriter, r *http.Request) {
	resolved, err := strconv.ParseBool(cmp.Or(r.URL.Query().Get("rollouts"), "false"))
	if err != nil {
		badParameter(w, "rollouts: write true or false.")
		return
	}
	body, ok := readBody(w, r, document.MaxFileSize)
	if !ok {
		return
	}
	defer s.planning.Add(-1)
	if s.planning.Add(1) > maxPlans {
		w.Header().Set("Retry-After", "1")
		fail(w, http.StatusTooManyRequests, "TooManyRequests", "This API is making %d plans already. Try again in a moment.", maxPlans)
		return
	}
	memory := planMemory{all: &s.planMemory}
	defer memory.release()
	if err := memory.charge(readingCost(body)); err != nil {
		tooMuchToPlan(w, err)
		return
	}
	parsed, problems := document.Parse(body)
	if len(problems) > 0 {
		refuse(w, http.StatusBadRequest, problems...)
		return
	}
	documents, apps := make([]rollout.Document, len(parsed)), map[string]bool{}
	for i, p := range parsed {
		documents[i], apps[p.App()] = p.Document, true
		if p.Ship != nil {
			for _, need := range p.Ship.Needs {
				apps[need.App] = true
			}
		}
	}
	if delete(apps, ""); len(documents) > maxPlanDocuments || len(apps) > maxPlanApps {
		tooMuchToPlan(w, fmt.Errorf("there are %d documents about %d apps, and the limits are %d and %d", len(documents), len(apps), maxPlanDocuments, maxPlanApps))
		return
	}
	names := slices.Collect(maps.Keys(apps))
	rehearsal, err := s.Store.RehearsalWithin(r.Context(), names, memory.charge)
	if errors.Is(err, errPlanTooLarge) || errors.Is(err, errPlansBusy) {
		tooMuchToPlan(w, err)
		return
	}
	if err != nil {
		unavailable(w, err)
		return
	}
	rehearsal.Documents = documents
	castCaller(&rehearsal, r, names...)
	ctx, cancel := context.WithTimeoutCause(r.Context(), maxPlanTime, fmt.Errorf("deciding takes over %v", maxPlanTime))
	defer cancel()
	rehearsed, err := s.Rehearse(ctx, rehearsal)
	if err != nil {
		tooMuchToPlan(w, err)
		return
	}
	for i, outcome := range rehearsed.Outcomes {
		rehearsed.Outcomes[i].Answer.Problems = parsed[i].Locate(outcome.Answer.Problems)
		if !resolved {
			rehearsed.Outcomes[i].Rollouts = nil
		}
		// They are made of stored documents, which not every token may read.
		for _, resolved := range rehearsed.Outcomes[i].Rollouts {
			if forbidden(w, access.RefuseRead(callerOf(r), rollout.Document{Rollout: &resolved})) {
				return
			}
		}
	}
	reply(w, http.StatusOK, rehearsed)
}

// castCaller has a rehearsal's documents, which are about some apps or none, come from a request's caller, now.
func castCaller(rehearsal *model.Rehearsal, r *http.Request, apps ...string) {
	rehearsal.Now, rehearsal.Actor = time.Now().UTC().Truncate(time.Millisecond), actorOf(r)
	rehearsal.Authorities = map[string]model.Authority{"": access.AuthorityOf(callerOf(r), "")}
	for _, app := range apps {
		rehearsal.Authorities[app] = access.AuthorityOf(callerOf(r), app)
	}
}

// actorOf is the name that a scheduler would know a request's caller by.
func actorOf(r *http.Request) string {
	return validate.CleanActor(requestFrom(r, document.Envelope{}).Actor)
}

func tooMuchToPlan(w http.ResponseWriter, cause error) {
	if errors.Is(cause, errPlansBusy) {
		w.Header().Set("Retry-After", "1")
		fail(w, http.StatusTooManyRequests, "TooManyRequests", "This API cannot make the plan now: %v. Try again in a moment.", cause)
		return
	}
	fail(w, http.StatusRequestEntityTooLarge, "TooMuchToPlan", "This is too much for one plan: %v. Plan fewer documents at once.", cause)
}
