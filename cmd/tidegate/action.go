package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/rollout"
)

const reasonUsage = "`text` that is kept in the app's history"

// actionCommand returns the command that sends one action for an app.
func actionCommand(action rollout.Action, short string) *cobra.Command {
	var flags eitherFlags
	var confirmed bool
	var locations []string
	command := rollout.Command{Action: action}
	cmd := &cobra.Command{
		Use:   string(action) + " APP",
		Short: short,
		Long:  strings.TrimSpace(short + ".\n" + actionDetails[action]),
		Args:  appArgument(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			command.App = args[0]
			if err := refuseEmpty(cmd.Flags(), "version", "location", "step"); err != nil {
				return err
			}
			if err := refuseBelowOne(cmd, command); err != nil {
				return err
			}
			if action == rollout.ActionKill && !confirmed {
				return fmt.Errorf("this takes %s down in %s, and its clients get errors; add --yes if that is meant",
					command.App, cmp.Or(command.Location, command.Environment, "every location"))
			}
			if action == rollout.ActionRelease {
				return releaseApp(cmd, &flags, command, confirmed)
			}
			if len(locations) == 0 {
				return flags.request(cmd, rollout.Document{Command: &command})
			}
			if slices.Contains(locations, "") {
				return errors.New("--location has an empty name; give it one, or leave it out")
			}
			// One location's refusal must not keep another's traffic where it is.
			var errs []error
			for _, command.Location = range slices.Compact(slices.Sorted(slices.Values(locations))) {
				errs = append(errs, flags.request(cmd, rollout.Document{Command: &command}))
			}
			return errors.Join(errs...)
		},
	}
	set, version, reason := cmd.Flags(), "act only on this `version`", reasonUsage
	switch action {
	case rollout.ActionApprove:
		set.IntVar(&command.Wave, "wave", 0, "refuse unless the gate that waits is in the wave with this `number`")
		set.StringVar(&command.Step, "step", "", "refuse unless the gate that waits is at this `step`, a name or a number from 1")
		set.IntVar(&command.Ship, "ship", 0, "refuse unless the gate that waits is that of the Ship with this `number`")
	case rollout.ActionGoto:
		cmd.Use += " --step STEP"
		set.StringVar(&command.Step, "step", "", "the `step` to go to, a name or a number from 1")
	case rollout.ActionPromote, rollout.ActionOverride:
		cmd.Use += " --reason TEXT"
		reason += " (required)"
	case rollout.ActionRollback:
		version = "the `version` to go back to (default: the one that served before)"
	case rollout.ActionKill:
		cmd.Use += " --yes"
		set.BoolVar(&confirmed, "yes", false, "confirm that the app is to stop serving")
	case rollout.ActionRelease:
		set.BoolVar(&confirmed, "yes", false, "do not ask first on a terminal")
		set.BoolVar(&command.Force, "force", false, "forget a followed Deployment without reaching its cluster, which leaves it paused")
	}
	number := "refuse if the run with this `number` has been replaced"
	if action == rollout.ActionRollback {
		number = "leave the run with this `number`, and refuse if it has been replaced"
	}
	if action != rollout.ActionRestart {
		set.IntVar(&command.Number, "number", 0, number)
	}
	if action == rollout.ActionOverride {
		set.BoolVar(&command.Policy, "policy", false, "let one version past an environment's policies, after and gate, in place of the freezes; for admins")
	}
	if action == rollout.ActionAbort || action == rollout.ActionRollback {
		set.StringSliceVar(&locations, "location", nil, "act only in the location with this `name`; may be repeated")
		set.BoolVar(&command.Force, "force", false, "move the traffic even to a version that is not ready")
	}
	if action == rollout.ActionKill || action == rollout.ActionRelease {
		set.StringVar(&command.Location, "location", "", "act only in the location with this `name`")
	} else if action != rollout.ActionRestart {
		set.StringVar(&command.Version, "version", "", version)
	}
	set.StringVar(&command.Reason, "reason", "", reason)
	envFlag(cmd, &command.Environment, actIn)
	flags.registerTyped(cmd)
	return cmd
}

// refuseBelowOne is for the flags in which 0 would pass for "any".
func refuseBelowOne(cmd *cobra.Command, command rollout.Command) error {
	for _, flag := range []struct {
		name, counts string
		value        int
	}{{"wave", "wave", command.Wave}, {"number", "run", command.Number}, {"ship", "Ship", command.Ship}} {
		if cmd.Flags().Changed(flag.name) && flag.value < 1 {
			return fmt.Errorf("--%s %d names no %s; they count from 1", flag.name, flag.value, flag.counts)
		}
	}
	return nil
}
