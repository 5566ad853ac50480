package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

func endpointsCommand() *cobra.Command {
	var flags applyFlags
	var change rollout.Endpoints
	cmd := &cobra.Command{
		Use:   "endpoints APP --version VERSION --location NAME [--add ADDRESS] [--remove ADDRESS]",
		Short: "Add or remove hosts of a live version, and restart nothing",
		Long: `Change the hosts of a version that is rolling out, serving or kept. A new host gets
traffic once it has passed the version's checks, and an old one is drained. With both
--add and --remove, the old hosts stay until the new ones serve.

Exit status with --wait: 0 the new hosts serve and the old ones are drained,
3 the change was given up, 5 a job in the location died.`,
		Example: "  tidegate endpoints shop --version v2 --location eu-1 --add 10.0.0.9:8080 --remove 10.0.0.5:8080 --wait",
		Args:    appArgument(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if change.App = args[0]; change.Version == "" || change.Location == "" {
				return fmt.Errorf("give both --version and --location; \"tidegate status %s\" lists them", change.App)
			}
			d := rollout.Document{Endpoints: &change}
			if err := flagErrors(cmd.Flags(), validate.Document(d)); err != nil {
				return err
			}
			return flags.run(cmd, given(input{Parsed: document.Parsed{Document: d}}))
		},
	}
	cmd.Flags().StringVar(&change.Version, "version", "", "the `version` whose hosts change")
	cmd.Flags().StringVar(&change.Location, "location", "", "the `name` of their location")
	cmd.Flags().StringSliceVar(&change.Add, "add", nil, "the `address` of a host that runs the version, as host:port; repeat for more")
	cmd.Flags().StringSliceVar(&change.Remove, "remove", nil, "the `address` of a host to drain and remove; repeat for more")
	cmd.Flags().StringVar(&change.Route, "route", "", "change only the route with this `name`")
	cmd.Flags().StringVar(&change.Reason, "reason", "", reasonUsage)
	flags.register(cmd, "wait until the new hosts serve and the old ones are drained")
	return cmd
}
