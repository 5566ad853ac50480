// Command tidegate moves live traffic from one version of a service to the next.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/rollout"
)

func main() {
	cobra.EnableCommandSorting = false
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. Giving up the handler lets a second one kill.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, rootCommand()))
}

func run(ctx context.Context, root *cobra.Command) int {
	return reportError(root.ErrOrStderr(), root.ExecuteContext(ctx))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "tidegate",
		Short: "Move live traffic to a new version in steps, and take it back if the version is bad",
		Long: `Tidegate moves live traffic to a new version in steps, location by location,
and takes it back everywhere if the version is bad. To see it: tidegate demo

A setting that is not given is read from the environment: --server from
TIDEGATE_SERVER, and so on. What a command acts on, such as --version, is not.

With -o json, standard output holds only JSON. NO_COLOR turns colours off.
A request that meets a network error or a 5xx is sent again, with the same id,
for up to a minute.

A request through --nats has no role, so whatever needs an approver or an admin
is refused. A typed --server wins over TIDEGATE_NATS. Status and the commands
that steer a rollout go through NATS only if --nats is typed.`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(
		devCommand(),
		serveCommand(),
		demoCommand(),
		applyCommand(),
		shipCommand(),
		planCommand(),
		diffCommand(),
		getCommand(),
		importCommand(),
		statusCommand(),
		watchCommand(),
		historyCommand(),
		eventsCommand(),
		locationsCommand(),
		workersCommand(),
		doctorCommand(),
		jobsCommand(),
		actionCommand(rollout.ActionPause, "Hold an app's rollout at its current step"),
		actionCommand(rollout.ActionResume, "Let a paused rollout go on"),
		actionCommand(rollout.ActionAbort, "Take an unfinished version's traffic back everywhere"),
		actionCommand(rollout.ActionRestart, "Replace the pods of a followed Deployment, by a rollout of the template that serves"),
		actionCommand(rollout.ActionRetry, "Start a rolled-back version again from its first step"),
		actionCommand(rollout.ActionApprove, "Open the gate at which a rollout or a Ship waits"),
		actionCommand(rollout.ActionGoto, "Go to a step of the current wave, forwards or backwards"),
		actionCommand(rollout.ActionPromote, "Skip the remaining holds, approvals and waves, but not readiness"),
		actionCommand(rollout.ActionRollback, "Go back to an earlier version after a rollout has completed"),
		weightCommand(), endpointsCommand(),
		actionCommand(rollout.ActionKill, "Take an app down"),
		actionCommand(rollout.ActionRelease, "Stop managing an app, delete its history, and leave its routers as they are"),
		freezeCommand(),
		unfreezeCommand(),
		freezesCommand(),
		actionCommand(rollout.ActionOverride, "Let what an app has under way pass the present freezes, or with --policy an environment's rules"),
		profileCommand(),
		loginCommand(), logoutCommand(), whoamiCommand(),
		tokensCommand(),
		backupCommand(),
		restoreCommand(),
		agentCommand(),
		proxyCommand(),
		echoCommand(),
		versionCommand(),
	)
	return root
}
