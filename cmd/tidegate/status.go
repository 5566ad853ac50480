package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
)

func statusCommand() *cobra.Command {
	var flags eitherFlags
	var version, environment, after string
	var limit int
	cmd := &cobra.Command{
		Use:   "status [APP]",
		Short: "Show what serves an app where, and its versions; or what runs where for all apps",
		Long: `Show what serves an app where, and then its versions, newest first. Without APP,
show what runs where for all apps, and which of them need a person.

In a version's table:
  TRAFFIC   its share of the first route, as the router last reported it. An arrow
            points to the share that is asked for. "unknown" means no fresh reading.
  MEASURED  the share that requests to the route's url showed
  READY     the ready and the wanted replicas
  STATUS    how far it has come there: Waiting, Starting, RollingOut, RolledOut,
            RolledBack, Deleting or Deleted
  CHECKS    the worst verdict, advisory checks aside. "was pass" no longer runs.

"Strangers" are backends that no version names. Beyond eight locations, those in
the same state share a row; -o json has them all.

The changes to come assume that versions are ready, checks pass and approvals come
at once, so each time is the earliest possible. Nothing is projected past a pause,
a failed check, a block or a freeze with no end.

With --nats it reads only the events that are kept. It then has no tables, misses a
router that has failed since, and lacks an app with no event in the last 7 days.`,
		Example: `  tidegate status
  tidegate status shop --env production`,
		Args: appArgument(0),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmpty(cmd.Flags(), "version"); err != nil {
				return err
			}
			if len(args) == 0 && version != "" {
				return errors.New("--version needs an app; write: tidegate status APP --version V")
			}
			if len(args) > 0 && (cmd.Flags().Changed("limit") || after != "") {
				return errors.New("--limit and --after page the list of apps; leave out the app, or them")
			}
			if cmd.Flags().Changed("limit") && limit < 1 {
				return fmt.Errorf("--limit is %d; write 1 or more, or leave it out to list all apps", limit)
			}
			s, err := flags.connect(cmd)
			if err != nil {
				return err
			}
			defer s.close()
			if len(args) == 0 {
				return s.listApps(cmd.Context(), client.Listing{Environment: environment, Brief: !s.json, After: after, Limit: limit})
			}
			app, err := s.transport(false).App(cmd.Context(), args[0], version, environment)
			if err != nil {
				return err
			}
			return s.print(app, view.App(app, time.Now()))
		},
	}
	cmd.Flags().StringVar(&version, "version", "", "show only this `version`")
	cmd.Flags().IntVar(&limit, "limit", 0, "list at most this `number` of apps (default: all)")
	cmd.Flags().StringVar(&after, "after", "", "list only the apps whose names come after this `name`")
	envFlag(cmd, &environment, showOnly)
	flags.registerTyped(cmd)
	return cmd
}

func (s *session) listApps(ctx context.Context, listing client.Listing) error {
	apps, err := s.transport(false).Apps(ctx, listing)
	if err != nil {
		return err
	}
	if s.queue != nil {
		s.warn("this is only what the event stream last told, as old as READ says; it lacks apps whose events have expired")
	}
	if listing.After != "" && len(apps) == 0 {
		return s.print(apps, []term.Line{{term.Plain.Text("No app comes after " + listing.After + ".")}})
	}
	lines := view.Apps(apps)
	if listing.Limit > 0 && len(apps) == listing.Limit {
		lines = append(lines, nil, term.Line{term.Plain.Text("For the next page, add: --after " + apps[len(apps)-1].App)})
	}
	return s.print(apps, lines)
}
