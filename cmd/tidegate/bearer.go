package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/login"
)

const tokenCommandTimeout = 20 * time.Second

// authenticate gives a client that has no token a way to get one: the command, or else the server's sign-in.
func (f *clientFlags) authenticate(cmd *cobra.Command, api *client.Client) (*client.Client, error) {
	hasToken := strings.TrimSpace(f.token) != ""
	switch {
	case hasToken && f.tokenCommand != "":
		return nil, errors.New("--token and --token-command are both given, perhaps by TIDEGATE_ variables; keep one")
	case f.tokenCommand != "":
		return api.With("", f.runTokenCommand), nil
	// A script's unset variable must not make it act as whoever signed in on its machine.
	case hasToken, cmd.Flags().Changed("token"), cmd.Flags().Changed("token-command"):
		return api, nil
	}
	kept, err := login.For(api)
	if err != nil {
		return api, nil //nolint:nilerr // With no home, nobody can have signed in.
	}
	credentials, err := kept.Read()
	if credentials.Token == "" {
		return api, err
	}
	return api.With(credentials.Token, kept.Renew), nil
}

func (f *clientFlags) runTokenCommand(ctx context.Context, refused string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenCommandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "sh", "-c", f.tokenCommand)
	command.WaitDelay = time.Second // Its children may hold its output open.
	var complaints strings.Builder
	command.Stderr = &complaints
	printed, err := command.Output()
	// A pipe has the exit code of its last command, so this may be the only sign that the first has failed.
	if err == nil && strings.TrimSpace(string(printed)) == "" {
		err = errors.New("it printed nothing")
	}
	if err == nil {
		return string(printed), nil
	}
	if complaints.Len() > 0 {
		err = fmt.Errorf("%w\n%.500s", err, complaints.String())
	}
	if err = fmt.Errorf("--token-command failed: %w", err); refused != "" {
		err = client.AsTransient(err) // It has worked before.
	}
	return "", err
}
