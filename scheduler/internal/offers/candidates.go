package offers

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/rollout"
)

// candidates lists the commands that a person could want for an app's waiting Ships and its runs, the newest first.
func candidates(app *model.App) (all []model.Offer) {
	environments := app.Environments()
	add := func(version string, number int, environment string, commands ...rollout.Command) {
		for _, c := range commands {
			c.App, c.Number, c.Environment = app.Name, number, environment
			if number == 0 || len(environments) > 1 {
				c.Environment = cmp.Or(environment, rollout.DefaultEnvironment)
			}
			if c.Action != rollout.ActionRollback {
				c.Version = version
			}
			all = append(all, model.Offer{Version: version, Number: number, Environment: environment, Command: c})
		}
	}
	for _, ship := range app.Ships {
		if ship.Waiting() {
			add(ship.Version, 0, ship.Leg().Environment, rollout.Command{Action: rollout.ActionApprove, Ship: ship.Number}, rollout.Command{Action: rollout.ActionAbort, Ship: ship.Number})
		}
	}
	lines := map[string]*model.App{}
	for _, environment := range environments {
		lines[environment] = app.Line(environment)
	}
	for _, v := range slices.Backward(app.Versions) {
		add(v.Name, v.Number, v.Environment, commandsFor(lines[v.Environment], v)...)
	}
	return all
}

func commandsFor(line *model.App, v *model.Version) (commands []rollout.Command) {
	if v.Stage == model.StageApprove {
		commands = append(commands, rollout.Command{Action: rollout.ActionApprove, Wave: v.Wave + 1, Step: strconv.Itoa(v.Step + 1)})
	}
	// Weights that hold only ended runs are steered through the newest.
	forWeights := v.Stage == model.StageWeights || v == line.LatestRun("") && line.Newest((*model.Version).Unfinished) == nil
	// A pause of what has failed or arrived would be accepted, and mean nothing.
	if v.FailurePause == nil && (v.Advancing() || forWeights) {
		commands = append(commands, rollout.Command{Action: rollout.ActionResume})
		if !forWeights || line.Weights != nil && !line.Weights.Reached {
			commands = append(commands, rollout.Command{Action: rollout.ActionPause})
		}
	}
	switch {
	case v.Advancing():
		return append(commands, rollout.Command{Action: rollout.ActionAbort})
	case v.Standing.Phase == rollout.PhaseCompleted && completedLastIn(line, v.Number) != nil:
		return append(commands, rollout.Command{Action: rollout.ActionRollback})
	}
	return commands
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
