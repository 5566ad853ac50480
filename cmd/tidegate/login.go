package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/login"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/view"
	"github.com/tidegate/tidegate/internal/model"
	"github.com/tidegate/tidegate/internal/problem"
)

const loginPatience = 10 * time.Minute

func whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show who the API takes you for, and what you may do", Args: arguments(0, 0)}
	return apiCommand(cmd, func(cmd *cobra.Command, s *session, _ []string) error { return s.showCaller(cmd.Context(), s.api) })
}

func (s *session) showCaller(ctx context.Context, api *client.Client) error {
	caller, err := api.Me(ctx)
	if err != nil {
		return err
	}
	return s.print(caller, view.Caller(caller))
}

// credentialsCommand gives a command the flags that name a server, and runs it with that server's credentials and no token.
func credentialsCommand(cmd *cobra.Command, run func(s *session, kept login.Kept) error) *cobra.Command {
	var flags clientFlags
	flags.registerServer(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := flags.connectAs(cmd, "")
		if err != nil {
			return err
		}
		kept, err := login.For(s.api)
		if err != nil {
			return err
		}
		if os.Getenv("TIDEGATE_TOKEN")+os.Getenv("TIDEGATE_TOKEN_COMMAND") != "" {
			s.warn("TIDEGATE_TOKEN or TIDEGATE_TOKEN_COMMAND is set, and other commands use that before any sign-in")
		}
		return run(s, kept)
	}
	return cmd
}

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login",
		Short: "Sign in with your company's OpenID provider",
		Long: `Sign in with an OpenID provider of the server. Later commands for that server
use the sign-in, and renew it, unless they are given a token.

It waits up to 10 minutes for you to sign in.`,
		Args: arguments(0, 0),
	}
	name := cmd.Flags().String("provider", "", "the provider's `name`, if the server has several")
	noBrowser := cmd.Flags().Bool("no-browser", false, "use a browser on another machine, and paste what it shows")
	return credentialsCommand(cmd, func(s *session, kept login.Kept) error {
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), loginPatience, errors.New("nobody signed in for 10 minutes; run `tidegate login` again"))
		defer cancel()
		provider, err := chooseProvider(ctx, s.api, *name)
		if err != nil {
			return err
		}
		if !s.api.IsAt(provider.Server()) {
			return login.Elsewhere(provider)
		}
		var attempt *login.Attempt
		advice := "Open this address in any browser, and paste here the line that it gives you:"
		if browser := login.Browser(); *noBrowser || browser == "" {
			attempt = login.ByPaste(provider, cmd.InOrStdin())
		} else {
			if attempt, err = login.ByLoopback(provider); err != nil {
				return err
			}
			advice = "Sign in at this address, in a browser on this machine. If it has none, use --no-browser."
			attempt.OpenBrowser(browser)
		}
		s.stderr.Print(term.Line{term.Plain.Text(advice)}, term.Line{term.Plain.Text(attempt.URL())})
		proof, err := attempt.Wait(ctx)
		if err != nil {
			return err
		}
		credentials, err := s.api.Redeem(ctx, provider.Name, proof)
		if err != nil {
			return err
		}
		if err := kept.Save(ctx, credentials); err != nil {
			return err
		}
		if credentials.RefreshToken == "" {
			s.warn(provider.Name + " gave no refresh token, so you must sign in again when this one expires; an admin can allow offline_access")
		}
		return s.showCaller(ctx, s.api.With(credentials.Token, kept.Renew))
	})
}

func chooseProvider(ctx context.Context, api *client.Client, name string) (none model.SignInProvider, err error) {
	providers, err := api.SignInProviders(ctx)
	if err != nil {
		return none, err
	}
	var names []string
	for _, provider := range providers {
		if provider.Name == name || name == "" && len(providers) == 1 {
			return provider, nil
		}
		names = append(names, provider.Name)
	}
	switch {
	case len(names) == 0:
		return none, fmt.Errorf("%s has no provider that people sign in with; use a token, or have an admin give it --oidc", api.Server())
	case name == "":
		return none, fmt.Errorf("there are several providers; choose one with --provider: %s", strings.Join(names, ", "))
	}
	return none, fmt.Errorf("--provider %s is unknown: %s", problem.Quote(name), problem.Suggest(name, names))
}

func logoutCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "logout", Short: "Forget the sign-in for a server, and have its provider end it", Args: arguments(0, 0)}
	return credentialsCommand(cmd, func(s *session, kept login.Kept) error {
		credentials, err := kept.Remove(cmd.Context())
		if err != nil {
			return err
		}
		if credentials.RefreshToken != "" {
			if err := s.api.With(credentials.Token, nil).Revoke(cmd.Context(), credentials.Provider, credentials.RefreshToken); err != nil {
				s.warn(fmt.Sprintf("the credentials are gone from this machine, but the provider was not told: %v", err))
			}
		}
		said := "Signed out of %s."
		if credentials.Token == "" {
			said = "You were not signed in to %s."
		}
		s.person().Print(term.Line{term.Plain.Textf(said, s.api.Server())})
		return nil
	})
}
