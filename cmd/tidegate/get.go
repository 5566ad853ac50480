package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/rollout"
)

func getCommand() *cobra.Command {
	cmd := apiCommand(&cobra.Command{
		Use:   "get KIND [NAME]",
		Short: "Print stored documents, as apply takes them",
		Long: `Print stored documents as YAML that apply takes again, and that changes nothing.

KIND is Location, Freeze, Policy, Environment, App, Ship, Rollout or Weights. For
the last four, NAME is the app. Without NAME it prints all of that kind.

A Rollout is the app's newest in each environment, with its policy, parameters and
defaults put in. A Ship that you apply again is resolved anew, with the present App.
Applying Weights again also ends a pause. Documents that the token may not read are
named on standard error, and the exit status is then 1.`,
		Example: "  tidegate get policies\n  tidegate get rollout shop --env production --version v7",
		Args:    arguments(1, 2),
	}, func(cmd *cobra.Command, s *session, args []string) error {
		kind, err := document.StoredKind(args[0])
		if err != nil {
			return err
		}
		if err := refuseEmpty(cmd.Flags(), "version"); err != nil {
			return err
		}
		query, asked := map[string]string{}, append([]string{kind}, args[1:]...)
		if len(args) == 2 {
			if query["name"] = args[1]; args[1] == "" {
				return fmt.Errorf("the name is empty; write: %s", cmd.UseLine())
			}
		}
		for _, pick := range [][2]string{{"env", "environment"}, {"version", "version"}, {"number", "number"}} {
			if flag := cmd.Flag(pick[0]); flag.Changed {
				query[pick[1]], asked = flag.Value.String(), append(asked, "--"+flag.Name, flag.Value.String())
			}
		}
		documents, err := s.api.Documents(cmd.Context(), kind, query)
		if err == nil && len(documents) == 0 && len(args) == 2 {
			return fmt.Errorf("there is no %.300s; \"tidegate get %s\" prints those that there are", strings.Join(asked, " "), args[0])
		}
		return errors.Join(printDocuments(s, documents), err)
	})
	envFlag(cmd, new(string), "only the Rollout, Ship or Weights in the environment with this `name`")
	cmd.Flags().String("version", "", "the Rollout or Ship of this `version` (default: the newest)")
	cmd.Flags().Int("number", 0, "the Rollout or Ship with this `number`")
	return cmd
}

func printDocuments(s *session, documents []rollout.Document) error {
	for i, d := range documents {
		if s.json {
			s.stdout.JSON(d)
			continue
		}
		text, err := document.YAML(d)
		if err != nil {
			return err
		}
		if i > 0 {
			s.stdout.Print(term.Line{term.Dim.Text("---")})
		}
		s.stdout.PrintWhole(view.Text(text)...)
	}
	return s.stdout.Err()
}
