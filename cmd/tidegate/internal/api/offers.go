package api

import (
	"cmp"
	"context"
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

// offer is a Command that would change something if the caller sent it now.
type offer struct {
	// Version, Number and Environment name the rollout that it is about, as a status does. For a rollback that is the one to leave.
	Version     string `json:"version"`
	Number      int    `json:"number"`
	Environment string `json:"environment,omitempty"`
	// Command is pinned, so that it is refused once that run, Ship or gate has been replaced.
	Command rollout.Command `json:"command"`
	// Answer is what the scheduler would say.
	Answer string `json:"answer"`
	// To names the versions that a rollback goes back to, and Stays the locations in which it has none.
	To    []string `json:"to,omitempty"`
	Stays []string `json:"stays,omitempty"`
}

// offers rehearses each command that a person could want, so that the scheduler's own rules say what applies and who may do it.
func (s *Server) offers(w http.ResponseWriter, r *http.Request) {
	app := s.loadApp(w, r)
	if app == nil {
		return
	}
	listing(func(ctx context.Context) ([]offer, error) {
		wanted := candidates(app)
		if len(wanted) == 0 || access.RefuseApp(callerOf(r), app.Name) != "" {
			return []offer{}, nil
		}
		rehearsal, err := s.Store.Rehearsal(ctx, []string{app.Name})
		if err != nil {
			return nil, err
		}
		castCaller(&rehearsal, r, app.Name)
		return s.thoseThatApply(ctx, rehearsal, wanted)
	})(w, r)
}

// castCaller has a rehearsal's documents, which are about some apps or none, come from a request's caller, now.
func castCaller(rehearsal *model.Rehearsal, r *http.Request, apps ...string) {
	rehearsal.Now = time.Now().UTC().Truncate(time.Millisecond)
	rehearsal.Actor = validate.CleanActor(requestFrom(r, document.Envelope{}).Actor)
	rehearsal.Authorities = map[string]model.Authority{"": access.AuthorityOf(callerOf(r), "")}
	for _, app := range apps {
		rehearsal.Authorities[app] = access.AuthorityOf(callerOf(r), app)
	}
}

func (s *Server) thoseThatApply(ctx context.Context, rehearsal model.Rehearsal, wanted []offer) ([]offer, error) {
	applying := []offer{}
	for _, o := range wanted {
		// A rehearsal changes the record, so each has a copy of its own.
		records, err := s.Store.Apps(ctx, []string{o.Command.App})
		if err != nil {
			return nil, err
		}
		rehearsal.Apps[o.Command.App], rehearsal.Documents = records[0], []rollout.Document{{Command: &o.Command}}
		rehearsed, err := s.Rehearse(ctx, rehearsal)
		if err != nil {
			return nil, err
		}
		answer := rehearsed.Outcomes[0].Answer
		if answer.Verdict != rollout.RequestAccepted || answer.Reason == "NothingToDo" {
			continue
		}
		if o.Answer = answer.Message; o.Command.Action == rollout.ActionRollback {
			o.To, o.Stays = wayBack(records[0].App.Line(o.Environment), o.Number)
		}
		applying = append(applying, o)
	}
	return applying, nil
}

// candidates lists the commands for an app's waiting Ships, its advancing runs, and the runs that completed last somewhere.
func candidates(app *model.App) (all []offer) {
	add := func(version string, number int, environment string, commands ...rollout.Command) {
		for _, c := range commands {
			c.App, c.Number, c.Environment = app.Name, number, environment
			if number == 0 || len(app.Environments()) > 1 {
				c.Environment = cmp.Or(environment, rollout.DefaultEnvironment)
			}
			if c.Action != rollout.ActionRollback {
				c.Version = version
			}
			all = append(all, offer{Version: version, Number: number, Environment: environment, Command: c})
		}
	}
	for _, ship := range app.Ships {
		if ship.Waiting() {
			add(ship.Version, 0, ship.Leg().Environment, rollout.Command{Action: rollout.ActionApprove, Ship: ship.Number}, rollout.Command{Action: rollout.ActionAbort, Ship: ship.Number})
		}
	}
	for _, v := range app.Versions {
		if commands := commandsFor(app, v); commands != nil {
			add(v.Name, v.Number, v.Environment, commands...)
		}
	}
	return all
}

func commandsFor(app *model.App, v *model.Version) (commands []rollout.Command) {
	switch {
	case v.Standing.Phase == rollout.PhaseCompleted && completedLastIn(app.Line(v.Environment), v.Number) != nil:
		return []rollout.Command{{Action: rollout.ActionRollback}}
	case !v.Advancing():
		return nil
	case v.Stage == model.StageApprove:
		commands = append(commands, rollout.Command{Action: rollout.ActionApprove, Wave: v.Wave + 1, Step: strconv.Itoa(v.Step + 1)})
	}
	// A failure has stopped it for good, so a pause would be accepted and mean nothing.
	if v.FailurePause == nil {
		commands = append(commands, rollout.Command{Action: rollout.ActionResume}, rollout.Command{Action: rollout.ActionPause})
	}
	return append(commands, rollout.Command{Action: rollout.ActionAbort})
}

func completedLastIn(line *model.App, number int) (locations []string) {
	for location, site := range line.Sites {
		if m := site.LastCompleted(); m != nil && m.Number == number {
			locations = append(locations, location)
		}
	}
	slices.Sort(locations)
	return locations
}

// wayBack reads a line in which the rollback of a run has just begun.
func wayBack(line *model.App, left int) (to, stays []string) {
	stays = completedLastIn(line, left)
	for _, v := range line.Versions {
		if v.Restores == left && v.Advancing() {
			to = append(to, v.Name)
			stays = slices.DeleteFunc(stays, func(location string) bool { return slices.Contains(line.Specs[v.Number].Plan.Locations, location) })
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(to))), stays
}
