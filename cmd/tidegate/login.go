package main

import (
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
)

func whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show who the API takes you for, and what you may do", Args: arguments(0, 0)}
	return apiCommand(cmd, func(cmd *cobra.Command, s *session, _ []string) error {
		caller, err := s.api.Me(cmd.Context())
		if err != nil {
			return err
		}
		return s.print(caller, view.Caller(caller))
	})
}
