package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/rollout"
)

func doctorCommand() *cobra.Command {
	return apiCommand(&cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and say how to mend what is wrong",
		Long: `Check the sign-in providers, Redis, NATS, the leader, each pool's workers, each
location's router and the dead jobs, and say how to mend what is wrong. Exit 1
if anything is broken.

A dead job that nothing waits for is only a warning.`,
		Args: arguments(0, 0),
	}, func(cmd *cobra.Command, s *session, _ []string) error {
		findings := s.api.Doctor(cmd.Context())
		if err := s.print(findings, view.Findings(findings)); err != nil {
			return err
		}
		if slices.ContainsFunc(findings, func(f rollout.Finding) bool { return f.Status == rollout.FindingBroken }) {
			return exitFailed
		}
		return nil
	})
}
