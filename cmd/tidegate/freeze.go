package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/rollout"
)

// typedFreeze has its times as they were typed, so that they are read just as a file's are.
type typedFreeze struct {
	rollout.Freeze
	Kind  string `json:"kind"`
	From  string `json:"from,omitempty"`
	Until string `json:"until,omitempty"`
}

func freezeCommand() *cobra.Command {
	var flags clientFlags
	freeze := typedFreeze{Kind: "Freeze"}
	cmd := &cobra.Command{
		Use:   "freeze NAME",
		Short: "Keep rollouts from moving forward, for a time or until it is lifted",
		Long: `Keep rollouts from moving forward. They pause at their step, and go on by themselves
afterwards. Rollbacks still run. A freeze replaces an earlier one of the same name.

With no flags, it holds every app everywhere until it is lifted.`,
		Example: "  tidegate freeze holidays --until 2030-12-27T00:00:00Z --region eu",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmpty(cmd.Flags(), "from", "until", "region", "app"); err != nil {
				return err
			}
			freeze.Name = args[0]
			text, err := json.Marshal(freeze)
			if err != nil {
				return err
			}
			parsed, problems := document.Parse(text)
			if err := flagErrors(cmd.Flags(), problems); err != nil {
				return err
			}
			return flags.request(cmd, parsed[0].Document)
		},
	}
	cmd.Flags().StringVar(&freeze.From, "from", "", "`time` at which it begins, such as 2026-12-24T00:00:00Z (default: at once)")
	cmd.Flags().StringVar(&freeze.Until, "until", "", "`time` at which it ends (default: when it is lifted)")
	cmd.Flags().StringSliceVar(&freeze.Regions, "region", nil, "freeze only the region with this `name`; may be repeated")
	cmd.Flags().StringSliceVar(&freeze.Apps, "app", nil, "freeze only the app with this `name`; may be repeated")
	cmd.Flags().StringVar(&freeze.Reason, "reason", "", "`text` that the rollouts which it holds will show")
	flags.register(cmd)
	return cmd
}

func unfreezeCommand() *cobra.Command {
	return deleteCommand("unfreeze", "Lift a freeze", func(name string) rollout.Delete { return rollout.Delete{Freeze: name} })
}

func freezesCommand() *cobra.Command {
	return listCommand("freezes", "List the freezes that are in force or to come", (*client.Client).Freezes, view.Freezes)
}
