package main

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
)

func historyCommand() *cobra.Command {
	var environment string
	cmd := apiCommand(&cobra.Command{
		Use:   "history APP",
		Short: "Show who asked for what, when, and what came of it",
		Long: `Show an app's last 100 requests, oldest first: who asked for what, when, and what
came of it. For a request that started a rollout, that is where the rollout is now.`,
		Args: appArgument(1),
	}, func(cmd *cobra.Command, s *session, args []string) error {
		entries, err := s.api.History(cmd.Context(), args[0], environment)
		if err != nil {
			return err
		}
		return s.print(entries, view.History(entries))
	})
	envFlag(cmd, &environment, showOnly)
	return cmd
}
