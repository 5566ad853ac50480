package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/document"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
)

func shipCommand() *cobra.Command {
	var flags applyFlags
	var ship rollout.Ship
	var parameters, links, needs []string
	cmd := &cobra.Command{
		Use:   "ship APP VERSION",
		Short: "Take a version of an App through its environments, in order",
		Long: `Take a version of an App through its environments, in order, under each one's
policy and gate. With --nats it needs no access to the API.

--wait prints how the version ended in each environment. At a gate it prints the
command that opens it, and keeps waiting. With -o json, "phase" is the Ship's, and
"environment" and "status" are of the last environment that it came to.

Exit status: 0 done, 1 refused or error, 3 rolled back, superseded or killed,
4 timed out, 5 blocked.`,
		Example: `  tidegate ship shop v7 --link commit="$COMMIT_URL" --needs api=v9 --wait`,
		Args: cobra.MatchAll(arguments(2, 2), func(cmd *cobra.Command, args []string) error {
			return appArgument(1)(cmd, args[:1])
		}),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ship.App, ship.Version = args[0], args[1]
			if err := refuseEmpty(cmd.Flags(), "to"); err != nil {
				return err
			}
			if ship.Parameters, err = parsePairs("--set", "NAME=VALUE", parameters); err != nil {
				return err
			}
			if ship.Links, err = parsePairs("--link", "NAME=URL", links); err != nil {
				return err
			}
			needed, err := parsePairs("--needs", "APP=VERSION", needs)
			if err != nil {
				return err
			}
			for _, app := range slices.Sorted(maps.Keys(needed)) {
				ship.Needs = append(ship.Needs, rollout.Need{App: app, Version: needed[app]})
			}
			in := input{Parsed: document.Parsed{Document: rollout.Document{Ship: &ship}}}
			if err := flagErrors(cmd.Flags(), in.asTyped(validate.Document(in.Document))); err != nil {
				return err
			}
			return flags.run(cmd, given(in))
		},
	}
	set := cmd.Flags()
	set.StringVar(&ship.To, "to", "", "stop after this `environment` (default: the App's last)")
	set.StringArrayVar(&parameters, "set", nil, "give a parameter its value, as `NAME=VALUE`; may be repeated")
	set.StringArrayVar(&links, "link", nil, "a link for status, history and events, as `NAME=URL`; may be repeated")
	set.StringArrayVar(&needs, "needs", nil, "in each environment, wait until `APP=VERSION` has completed there; may be repeated")
	set.BoolVar(&ship.Force, "force", false, "allow a version that was submitted before the newest one")
	flags.register(cmd, "follow it through its environments and their gates, until it ends or is blocked")
	return cmd
}

func parsePairs(flag, form string, typed []string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, pair := range typed {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("%s %.80q is not of the form %s; write it so", flag, pair, form)
		}
		if _, repeated := pairs[name]; repeated {
			return nil, fmt.Errorf("%s has %.80q twice; give it once", flag, name)
		}
		pairs[name] = value
	}
	return pairs, nil
}

// asTyped gives the problems of a Ship that was made from flags the names of those flags.
func (in input) asTyped(problems []rollout.Problem) []rollout.Problem {
	if in.Ship == nil || in.file != "" {
		return problems
	}
	flags := map[string]string{"app": "APP", "version": "VERSION", "to": "--to", "force": "--force", "parameters": "--set", "links": "--link", "needs": "--needs"}
	problems = slices.Clone(problems)
	for i, p := range problems {
		end := strings.IndexAny(p.Field+".", ".[")
		field, key := p.Field[:end], strings.Trim(p.Field[end:], ".[]")
		if n := 0; field == "needs" {
			if _, err := fmt.Sscanf(key, "%d", &n); err == nil && n >= 0 && n < len(in.Ship.Needs) {
				key = in.Ship.Needs[n].App
			}
		}
		if flag, typed := flags[field]; typed {
			problems[i].Field = strings.TrimSpace(flag + " " + key)
		}
	}
	return problems
}
