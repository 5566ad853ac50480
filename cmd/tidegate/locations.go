package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/rollout"
)

func locationsCommand() *cobra.Command {
	cmd := listCommand("locations", "List the locations and their routers; cordon or remove one", (*client.Client).Locations,
		func(locations []rollout.LocationStatus) []term.Line { return view.Locations(locations, time.Now()) })
	cmd.AddCommand(
		cordonCommand("cordon", "Keep placement from choosing a location; what runs there stays", new(false)),
		cordonCommand("uncordon", "Let placement choose a location again", nil),
		deleteCommand("remove", "Remove a location that no app uses", func(name string) rollout.Delete { return rollout.Delete{Location: name} }),
	)
	return cmd
}

// cordonCommand sends a location's stored document again, with schedulable changed.
func cordonCommand(verb, short string, schedulable *bool) *cobra.Command {
	return apiCommand(&cobra.Command{
		Use:   verb + " NAME",
		Short: short,
		Long: short + `.
This reads the stored Location and sends it again with "schedulable" changed, so it can
undo a change made at the same moment. Applying the Location's own file replaces it.`,
		Args: arguments(1, 1),
	}, func(cmd *cobra.Command, s *session, args []string) error {
		locations, err := s.api.Locations(cmd.Context())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(locations, func(l rollout.LocationStatus) bool { return l.Name == args[0] })
		if i < 0 {
			return fmt.Errorf("there is no location %.80q; \"tidegate locations\" lists them", args[0])
		}
		locations[i].Schedulable = schedulable
		return s.request(cmd.Context(), rollout.Document{Location: &locations[i].Location})
	})
}
