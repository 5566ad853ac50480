package main

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/api"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/queue"
	"github.com/tidegate/tidegate/rollout"
)

func eventsCommand() *cobra.Command {
	var flags eitherFlags
	var filter queue.Filter
	var since string
	cmd := &cobra.Command{
		Use:   "events [APP]",
		Short: "Show what has happened, oldest first, and with --follow what happens next",
		Long: `Show what has happened, oldest first, with times in UTC. With -o json, each event
is one CloudEvent on one line. --follow resumes where it was after an outage, and
gives up on an API that is away for five minutes.`,
		Example: "  tidegate events shop --since 1h --follow",
		Args:    appArgument(0),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 1 {
				filter.App = args[0]
			}
			if filter.Since, err = api.ParseSince(since, time.Now()); err != nil {
				return fmt.Errorf("--since: %w", err)
			}
			s, err := flags.connect(cmd)
			if err != nil {
				return err
			}
			defer s.close()
			ctx := cmd.Context()
			if s.queue != nil {
				return printEvents(ctx, s, s.queue.Events(ctx, filter), filter.Follow)
			}
			return printEvents(ctx, s, s.api.Events(ctx, filter.App, filter.Environment, since, filter.Follow), filter.Follow)
		},
	}
	cmd.Flags().BoolVar(&filter.Follow, "follow", false, "wait for new events until Ctrl-C")
	cmd.Flags().StringVar(&since, "since", "", "leave out what is older than this `time`, such as 90m or 2026-12-24T09:00:00Z")
	envFlag(cmd, &filter.Environment, showOnly)
	flags.register(cmd)
	return cmd
}

func printEvents(ctx context.Context, s *session, events iter.Seq2[rollout.Event, error], follow bool) error {
	none := true
	for event, err := range events {
		switch none = false; {
		case err != nil && follow && ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		case s.json:
			s.stdout.JSONLine(event)
		default:
			s.stdout.Print(view.Event(event))
		}
		if err := s.stdout.Err(); err != nil {
			return err
		}
	}
	if none {
		s.stderr.Print(term.Line{term.Plain.Text("No events.")})
	}
	return nil
}
