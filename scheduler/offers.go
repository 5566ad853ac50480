package scheduler

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/core"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/scheduler/internal/leader"
	"github.com/tidegate/tidegate/scheduler/internal/offers"
)

// Offers lists, for each asker, the commands that would change one of a rehearsal's apps. Once ctx has ended, it adds only aborts.
// Like Rehearse, it serves Tidegate's own API, and stores nothing.
func Offers(ctx context.Context, in model.Rehearsal, app string, askers []model.Asker) [][]model.Offer {
	l := leader.New(leader.Config{Clock: time.Now}, in.Fleet)
	l.SetProcesses(in.Processes)
	facts := l.Facts
	facts.Uptime, facts.Others = in.Uptime, map[string]*model.App{}
	for name, other := range in.Apps {
		if name != app && other.Err == nil {
			other.App.Regroup(facts.Homes)
			facts.Others[name] = other.App
		}
	}
	return offers.For(ctx, &core.App{App: in.Apps[app].App, Facts: facts, Now: in.Now}, askers)
}
