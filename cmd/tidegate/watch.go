package main

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/rollout"
)

func watchCommand() *cobra.Command {
	var environment string
	cmd := apiCommand(&cobra.Command{
		Use:   "watch APP",
		Short: "Show an app's status as it changes, until Ctrl-C",
		Long: `Show an app's status as it changes, until Ctrl-C. On a terminal it is redrawn.
Elsewhere it prints the status once and then one line for each change, or with
-o json the whole status at each change.`,
		Args: appArgument(1),
	}, func(cmd *cobra.Command, s *session, args []string) error {
		return watch(cmd.Context(), s, args[0], environment)
	})
	envFlag(cmd, &environment, showOnly)
	return cmd
}

// clocked are the JSON fields that move with the clock while nothing changes: what is projected, and when things were read.
var clocked = []string{"projection", "endsAt", "at", "readAt"}

// timeless returns a status as plain JSON values, without those fields.
func timeless(app rollout.AppStatus) (plain any) {
	encoded, _ := json.Marshal(app) // It was decoded from JSON.
	_ = json.Unmarshal(encoded, &plain)
	stopClock(plain)
	return plain
}

func stopClock(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			stopClock(item)
		}
	case map[string]any:
		for name, field := range value {
			// A number under such a name is the share of a version that is called so.
			if _, share := field.(float64); !share && slices.Contains(clocked, name) {
				delete(value, name)
			}
			stopClock(field)
		}
	}
}

func watch(ctx context.Context, s *session, app, environment string) error {
	began := time.Now()
	var shown *rollout.AppStatus
	err := s.api.Poll(ctx, app, environment, func(status rollout.AppStatus) error {
		switch {
		case s.json:
			if shown == nil || !reflect.DeepEqual(timeless(*shown), timeless(status)) {
				s.stdout.JSON(status)
			}
		case s.stdout.Live():
			s.stdout.Draw(view.App(status, time.Now())...)
		case shown == nil:
			s.stdout.Print(append(view.App(status, time.Now()), nil)...)
		default:
			s.stdout.Print(view.Changes(time.Since(began), *shown, status)...)
		}
		shown = &status
		return s.stdout.Err()
	})
	if ctx.Err() != nil {
		return s.stdout.Err()
	}
	return err
}
