// Package offers finds what people could do to an app now. It tries each command, so that the scheduler's own rules
// say what applies and who may do it.
package offers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/core/weights"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/status/say"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/scheduler/internal/decide/machine"
	"github.com/tidegate/tidegate/scheduler/internal/decide/requests"
)

// For returns each asker's offers, and spoils the record. Once ctx has ended, it tries only aborts.
func For(ctx context.Context, app *core.App, askers []model.Asker) [][]model.Offer {
	app.Regroup(app.Facts.Homes)
	// Those whom the rules cannot tell apart share their tries.
	kinds, kindOf := map[string]model.Asker{}, make([]string, len(askers))
	for i, asker := range askers {
		kindOf[i] = fmt.Sprint(asker.Authority, hasSent(app.App, asker.Actor))
		kinds[kindOf[i]] = asker
	}
	found, record := map[string][]model.Offer{}, newUndoable(app.App)
	for _, candidate := range candidates(app.App) {
		for kind, asker := range kinds {
			if ctx.Err() != nil && candidate.Command.Action != rollout.ActionAbort {
				break
			}
			record.reset(candidate.Environment)
			if offer, applies := try(app, candidate, asker); applies {
				found[kind] = append(found[kind], offer)
				record.spoiled = &candidate.Environment
			}
		}
	}
	all := make([][]model.Offer, len(askers))
	for i, kind := range kindOf {
		all[i] = found[kind]
	}
	return all
}

// hasSent returns an actor's name if it matters, which is when they could be approving their own version.
func hasSent(app *model.App, actor string) []string {
	if app.Newest(func(v *model.Version) bool { return v.Actor == actor }) != nil ||
		slices.ContainsFunc(app.Ships, func(ship *model.Ship) bool { return ship.Actor == actor }) {
		return []string{actor}
	}
	return nil
}

// try takes a command only as far as its answer. One that does not apply changes nothing but the history.
func try(app *core.App, o model.Offer, asker model.Asker) (_ model.Offer, applies bool) {
	record := &machine.Record{App: app}
	before := weightsOf(record.View(o.Environment))
	answer := requests.CarryOut(record, requests.Request{
		Actor: asker.Actor, Role: asker.Role, Environments: asker.Environments, ApprovesIn: asker.ApprovesIn, Document: rollout.Document{Command: &o.Command},
	})
	if answer.Type != rollout.EventRequestAccepted || answer.Data.Reason == "NothingToDo" {
		return o, false
	}
	line := record.View(o.Environment)
	o.Weights = before.becoming(weightsOf(line))
	if o.Answer = answer.Data.Message; o.Command.Action == rollout.ActionRollback {
		o.To, o.Stays = wayBack(line.App, o.Number)
	}
	o.Held = strings.TrimSpace(stillHeld(line, o))
	return o, true
}

func stillHeld(line *core.App, o model.Offer) string {
	switch v := line.Version(o.Number); {
	case o.Weights == "resumed":
		return say.WeightsStillHeld(line)
	case v != nil && v.Advancing() && (o.Command.Action == rollout.ActionResume || o.Command.Action == rollout.ActionApprove):
		return say.StillHeld(line.Run(v))
	}
	return ""
}

// handSet is how a line's weights stand. They may hold traffic after their request has gone.
type handSet struct{ requested, paused, holding bool }

func weightsOf(line *core.App) handSet {
	return handSet{line.Weights != nil, line.Weights != nil && line.Weights.Paused, len(weights.HeldSites(line)) > 0}
}

func (before handSet) becoming(after handSet) string {
	switch {
	case before.requested && !after.requested, !after.requested && before.holding && !after.holding:
		return "dropped"
	case before.paused == after.paused:
		return ""
	case after.paused:
		return "paused"
	}
	return "resumed"
}

// wayBack reads a line in which the rollback of a run has just begun.
func wayBack(line *model.App, left int) (to, stays []string) {
	stays = completedLastIn(line, left)
	for _, v := range line.Versions {
		if v.Restores == left && v.Advancing() {
			to = append(to, v.Name)
			stays = slices.DeleteFunc(stays, func(location string) bool { return line.Sites[location].Member(v.Number) != nil })
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(to))), stays
}
