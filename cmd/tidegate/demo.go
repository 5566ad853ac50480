package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/demo"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/node"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
)

func demoCommand() *cobra.Command {
	var stay bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a good version reach production and a bad one stop in staging, under live load",
		Long: `Watch a good version reach production and a bad one stop in staging, under live load.
It needs nothing installed, uses free loopback ports, and ends by itself in
about 25 seconds. It prints the address of its dashboard.

v1 is serving already, and is adopted. v2 completes in staging and in production's
two waves. v3 fails one order in four while its health check stays green, so a
comparison with v2 rolls it back in staging. It exits 1 if the outcomes differ.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := runDemo(cmd.Context(), term.New(cmd.OutOrStdout()), stay)
			if err != nil && cmd.Context().Err() != nil {
				return errors.New("the demo was interrupted; all that it started has stopped")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&stay, "stay", false, "keep running afterwards, with a version to approve in the dashboard")
	return cmd
}

func runDemo(ctx context.Context, out *term.Printer, stay bool) error {
	server, err := node.Dev(ctx, "127.0.0.1:0", zerolog.Nop())
	if err != nil {
		return fmt.Errorf("starting Tidegate: %w", err)
	}
	defer server.Stop()
	api, err := client.New(client.Options{Server: server.URL(), Actor: "demo"})
	if err != nil {
		return err
	}
	return demo.Run(ctx, api, out, demo.Options{Server: server.URL(), Stay: stay})
}
