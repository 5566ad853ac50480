package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/validate"
	"github.com/tidegate/tidegate/rollout"
	"github.com/tidegate/tidegate/state"
)

// tokenKeeper is the API, or Redis itself.
type tokenKeeper interface {
	Tokens(ctx context.Context) ([]rollout.Token, error)
	CreateToken(ctx context.Context, token rollout.Token) (rollout.Token, error)
	RevokeToken(ctx context.Context, name string) (rollout.Token, error)
}

type storedTokens struct{ *state.Store }

func (s storedTokens) Tokens(ctx context.Context) ([]rollout.Token, error) {
	tokens, err := s.Store.Tokens(ctx)
	return tokens.List(), err
}

type tokenFlags struct {
	api   clientFlags
	redis redisFlags
}

// command gives a subcommand the flags that say where the tokens are.
func (f *tokenFlags) command(cmd *cobra.Command, run func(keeper tokenKeeper, args []string) error) *cobra.Command {
	f.api.register(cmd)
	f.redis.add(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmpty(cmd.Flags(), "redis"); err != nil {
			return err
		}
		if f.redis.url == "" {
			s, err := f.api.connect(cmd)
			if err != nil {
				return err
			}
			return run(s.api, args)
		}
		store, err := f.redis.open()
		if err != nil {
			return err
		}
		defer store.Close()
		return run(storedTokens{store}, args)
	}
	return cmd
}

func tokensCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tokens",
		Short: "Create, list and revoke the API's tokens",
		Long: `Create, list and revoke the API's tokens. Once there is one, every call needs one.
These commands need an admin's token, or --redis, which is how the first is made.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(createTokenCommand(), listTokensCommand(), revokeTokenCommand())
	return cmd
}

func createTokenCommand() *cobra.Command {
	var flags tokenFlags
	cmd := &cobra.Command{Use: "create NAME --role ROLE", Short: "Create a token, and print its secret once", Args: arguments(1, 1)}
	role := cmd.Flags().String("role", "", "viewer, deployer, approver or admin")
	apps := cmd.Flags().StringSlice("app", nil, "an `app` that a deployer or an approver may act on; may be repeated")
	environments := cmd.Flags().StringSlice("env", nil, "limit a deployer or an approver to an `environment`; may be repeated")
	expires := cmd.Flags().String("expires", "", "`when` it stops working: a duration such as 12h or 90d, or a time (default: never)")
	return flags.command(cmd, func(keeper tokenKeeper, args []string) (err error) {
		if *role == "" {
			return errors.New("--role is missing: use viewer, deployer with --app, approver or admin")
		}
		// An unset variable must not make a token for everything.
		if cmd.Flags().Changed("app") && len(*apps) == 0 || cmd.Flags().Changed("env") && len(*environments) == 0 {
			return errors.New("--app or --env is empty: give it a name, or leave it out")
		}
		token := rollout.Token{Name: args[0], Role: rollout.Role(*role), Apps: *apps, Environments: *environments, CreatedBy: validate.CleanActor(actor())}
		if cmd.Flags().Changed("expires") {
			if token.ExpiresAt, err = parseExpiry(*expires, time.Now()); err != nil {
				return err
			}
		}
		if err := validate.CheckToken(token, time.Now()); err != nil {
			return err
		}
		if token, err = keeper.CreateToken(cmd.Context(), token); err != nil {
			return err
		}
		// The secret stands alone on standard output, for a script to take.
		term.New(cmd.ErrOrStderr()).Print(term.Line{term.Plain.Textf("Created %s, with the role %s. Keep its secret, which is not shown again.", token.Name, token.Role)})
		return flags.api.format.print(cmd, token, []term.Line{{term.Plain.Text(token.Secret)}})
	})
}

// parseExpiry never returns the zero time, which means that a token does not expire.
func parseExpiry(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	at, _ := time.Parse(time.RFC3339, text)
	if length, err := time.ParseDuration(text); err == nil {
		at = now.Add(length).Truncate(time.Second)
	} else if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		at = now.UTC().AddDate(0, 0, int(days)).Truncate(time.Second)
	}
	if at.IsZero() {
		return at, fmt.Errorf("--expires %s is not a duration or a time: write it like 12h, 90d or 2030-01-31T00:00:00Z", problem.Quote(text))
	}
	return at.UTC(), nil
}

func listTokensCommand() *cobra.Command {
	var flags tokenFlags
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Args: arguments(0, 0)}
	return flags.command(cmd, func(keeper tokenKeeper, _ []string) error {
		tokens, err := keeper.Tokens(cmd.Context())
		if err != nil {
			return err
		}
		return flags.api.format.print(cmd, tokens, view.Tokens(tokens, time.Now()))
	})
}

func revokeTokenCommand() *cobra.Command {
	var flags tokenFlags
	cmd := &cobra.Command{Use: "revoke NAME", Short: "End a token's access at once", Args: arguments(1, 1)}
	return flags.command(cmd, func(keeper tokenKeeper, args []string) error {
		if !problem.IsLabel(args[0]) {
			return errors.New("that is not a token's name: give one from `tidegate tokens list`, and not the secret")
		}
		// They are counted first, since a caller may revoke its own token.
		tokens, err := keeper.Tokens(cmd.Context())
		if err != nil {
			return err
		}
		token, err := keeper.RevokeToken(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if len(tokens) == 1 {
			term.New(cmd.ErrOrStderr()).Print(term.Line{term.Plain.Text("That was the last token: without --oidc, an API on loopback is now open, and any other refuses every call. " +
				"Make another with `tidegate tokens create NAME --role admin --redis URL`.")})
		}
		return flags.api.format.print(cmd, token, []term.Line{{term.Plain.Textf("Revoked %s.", token.Name)}})
	})
}
