package main

import (
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	xterm "golang.org/x/term"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/node"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
)

func serveCommand() *cobra.Command {
	server := serverFlags{options: node.Defaults()}
	var redis redisFlags
	var nats natsFlags
	cmd := &cobra.Command{
		Use:   "serve --redis URL",
		Short: "Run a scheduler, a worker and the API, or some of them",
		Long: `Run Tidegate on a real Redis. Start as many processes as you like: one scheduler
leads, and all workers share the jobs. Without --nats, NATS is embedded in --data-dir.

SIGTERM finishes the jobs in hand and hands over the lease. A second signal kills.
The leader's retry and drift settings are the ones in effect, so give all schedulers
the same. The files of --tls-cert, --oidc and client certificates are read at the
start. Any PEM flag turns on TLS for its server, as do rediss:// and tls://.
Percent-encode special characters in a password: p%40ss for p@ss.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			// An unset variable must not leave the API open.
			if err := refuseEmpty(cmd.Flags(), "oidc"); err != nil {
				return err
			}
			if server.options.Redis, err = redis.config(); err != nil {
				return err
			}
			if server.options.NATS, err = nats.config(); err != nil {
				return err
			}
			return server.run(cmd, func(*node.Node) {})
		},
	}
	flags, o := cmd.Flags(), &server.options
	redis.add(flags)
	nats.add(flags, "NATS `URL`, or several separated by commas (default: embedded)")
	flags.IntVar(&o.NATSReplicas, "nats-replicas", 0, "copies of each stream (default 3 on a cluster, else 1)")
	flags.StringVar(&o.DataDir, "data-dir", o.DataDir, "`folder` of the embedded NATS")
	flags.DurationVar(&o.ConnectTimeout, "connect-timeout", o.ConnectTimeout, "how long to wait for Redis and NATS at the start")
	flags.StringSliceVar(&o.Roles, "role", o.Roles, "`roles` of this process")
	flags.StringVar(&o.OIDCFile, "oidc", "", "`file` of the OpenID providers that people and jobs sign in with, and the roles that they get")
	server.add(flags)
	return cmd
}

// serverFlags are those that serve and dev share.
type serverFlags struct {
	options  node.Options
	logLevel string
}

func (s *serverFlags) add(flags *pflag.FlagSet) {
	o := &s.options
	flags.StringVar(&o.Listen, "listen", o.Listen, "`address` of the API and the health routes")
	flags.StringVar(&o.TLSCert, "tls-cert", "", "PEM `file` of the certificate with which --listen serves HTTPS")
	flags.StringVar(&o.TLSKey, "tls-key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&o.NATSListen, "nats-listen", "", "loopback `address` on which the embedded NATS takes other clients")
	flags.StringVar(&o.Pool, "pool", o.Pool, "the `pool` whose locations this worker serves")
	flags.StringSliceVar(&o.ChartDirs, "chart-dir", nil, "a `folder` from which rollouts may take charts; may be repeated")
	flags.StringVar(&o.NotifyFile, "notify", "", "`file` of the webhooks and Slack channels to which this worker sends events")
	flags.IntVar(&o.Concurrency, "concurrency", o.Concurrency, "steps that this worker takes at once")
	flags.IntVar(&o.MaxRetries, "max-retries", o.MaxRetries, "retries after which a job is dead")
	flags.DurationVar(&o.RetryBase, "retry-base", o.RetryBase, "wait before the first retry; it doubles each time")
	flags.DurationVar(&o.RetryCap, "retry-cap", o.RetryCap, "longest wait between retries")
	flags.DurationVar(&o.DriftInterval, "drift-interval", o.DriftInterval, "time within which a changed router is repaired")
	flags.StringVar(&s.logLevel, "log-level", "info", "debug, info, warn or error")
}

// run serves until the command is told to stop.
func (s *serverFlags) run(cmd *cobra.Command, started func(*node.Node)) error {
	level, err := zerolog.ParseLevel(s.logLevel)
	if err != nil || level == zerolog.NoLevel {
		return fmt.Errorf("--log-level %q is unknown: use debug, info, warn or error", s.logLevel)
	}
	log := serverLog().Level(level)
	running, err := node.Start(cmd.Context(), s.options, log)
	if err != nil {
		return err
	}
	started(running)
	<-cmd.Context().Done()
	log.Info().Msg("stopping")
	running.Stop()
	return nil
}

// serverLog writes JSON lines, or lines for a person on a terminal.
func serverLog() zerolog.Logger {
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	log := zerolog.New(os.Stderr)
	if xterm.IsTerminal(int(os.Stderr.Fd())) {
		log = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly, FormatMessage: func(message any) string {
			return term.Line{term.Plain.Text(fmt.Sprint(message))}.String()
		}})
	}
	return log.With().Timestamp().Logger()
}
