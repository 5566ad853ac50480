package scheduler

import (
	"cmp"
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
)

// Rehearse decides documents in order as a leader would, up to the first that is rejected. It stores and
// publishes nothing. It serves Tidegate's own API, and fails only if there is too much to decide or ctx ends.
// A decision that fails is a rejection, and is logged to the logger in ctx.
func Rehearse(ctx context.Context, in model.Rehearsal) (model.Rehearsed, error) {
	r := &rehearsal{Rehearsal: in, log: zerolog.Ctx(ctx)}
	r.leader = leader.New(leader.Config{Store: records(in.Apps), Quarantine: leader.NewQuarantine(quarantineTime), Clock: time.Now}, in.Fleet)
	r.leader.SetProcesses(in.Processes)
	out := model.Rehearsed{At: in.Now}
	for _, document := range in.Documents {
		if err := context.Cause(ctx); err != nil {
			return out, err
		}
		if err := in.Charge(r.weight); err != nil {
			return out, err
		}
		outcome := r.decide(document)
		if out.Outcomes = append(out.Outcomes, outcome); outcome.Answer.Verdict != rollout.RequestAccepted {
			break
		}
	}
	return out, nil
}

// records stands in for the store. Decisions change them in place, so there is nothing to commit.
type records map[string]model.Loaded

func (r records) Apps(names []string) ([]model.Loaded, error) {
	return []model.Loaded{r[names[0]]}, nil // A round has one request, and so asks for one app.
}

func (records) Timed() ([]string, error) { return nil, nil }

type rehearsal struct {
	model.Rehearsal
	leader *leader.Leader
	log    *zerolog.Logger
	// weight is that of the last decision.
	weight int
}

// round runs one for a document alone.
func (r *rehearsal) round(document rollout.Document) model.Commit {
	authority := r.Authorities[document.App()]
	request := requests.Request{Actor: r.Actor, Role: authority.Role, Environments: authority.Environments, ApprovesIn: authority.ApprovesIn, Document: document}
	r.leader.Requests = []leader.Request{{App: cmp.Or(document.App(), model.NoApp), Request: request}}
	round, _ := r.leader.Decide(model.Poll{Now: r.Now, Uptime: r.Uptime}, nil) // Only the store can fail it.
	round.Committed()
	r.weight = round.Weight()
	for _, fault := range round.Faults {
		if fault.Stack != nil {
			fault.Message = "a decision failed in a plan"
			logFault(r.log, fault)
		}
	}
	return round.Commit
}

func (r *rehearsal) decide(document rollout.Document) model.Outcome {
	record := r.Apps[document.App()].App
	if record == nil {
		return model.Outcome{Answer: model.AnswerOf(r.round(document).Events[0])}
	}
	record.Regroup(r.leader.Facts.Homes)
	before := phasesOf(record)
	commit := r.round(document)
	outcome := model.Outcome{Answer: model.AnswerOf(commit.Events[0])}
	if outcome.Answer.Verdict != rollout.RequestAccepted {
		return outcome
	}
	app := &core.App{App: record, Facts: r.leader.Facts, Now: r.Now}
	before.explain(&outcome, app, document)
	if commit.Changes[0].Deleted {
		r.Apps[record.Name] = model.Loaded{App: model.NewApp(record.Name)}
	}
	return outcome
}
