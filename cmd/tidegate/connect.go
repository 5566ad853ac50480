package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cmd/tidegate/internal/client"
	"github.com/tidegate/tidegate/cmd/tidegate/internal/term"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/queue"
)

// clientFlags are shared by the commands that call the API.
type clientFlags struct {
	server, token, tokenCommand string
	tls                         tlsFlags
	format                      outputFormat
}

func (f *clientFlags) register(cmd *cobra.Command) {
	f.registerServer(cmd)
	cmd.Flags().StringVar(&f.token, "token", "", "bearer `token` for the API; safer in TIDEGATE_TOKEN")
	cmd.Flags().StringVar(&f.tokenCommand, "token-command", "", "shell `command` that prints a token, run again when that expires")
}

func (f *clientFlags) registerServer(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.server, "server", "http://127.0.0.1:7070", "`URL` of Tidegate's API")
	f.tls.server = "server"
	cmd.Flags().StringVar(&f.tls.ca, "server-ca", "", "PEM `file` of the authorities to trust for --server")
	f.format.register(cmd)
}

// session holds a command's connection and its output streams.
type session struct {
	// Either api or queue is set.
	api            *client.Client
	queue          *queue.Client
	stdout, stderr *term.Printer
	json           bool
}

func (f *clientFlags) connect(cmd *cobra.Command) (*session, error) {
	s, err := f.connectAs(cmd, f.token)
	if err == nil {
		s.api, err = f.authenticate(cmd, s.api)
	}
	return s, err
}

func (f *clientFlags) connectAs(cmd *cobra.Command, token string) (*session, error) {
	s := f.newSession(cmd)
	config, err := f.tls.config()
	if err != nil {
		return nil, err
	}
	s.api, err = client.New(client.Options{Server: f.server, TLS: config, Token: token, Actor: actor(), Notify: s.warn})
	return s, err
}

// apiCommand gives a command the flags for the API, and runs it with a session.
func apiCommand(cmd *cobra.Command, run func(cmd *cobra.Command, s *session, args []string) error) *cobra.Command {
	var flags clientFlags
	flags.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		return run(cmd, s, args)
	}
	return cmd
}

func (f *clientFlags) newSession(cmd *cobra.Command) *session {
	return &session{stdout: term.New(cmd.OutOrStdout()), stderr: term.New(cmd.ErrOrStderr()), json: f.format.json}
}

// eitherFlags are those of the commands that can go through NATS in place of the API.
type eitherFlags struct {
	api  clientFlags
	nats natsFlags
}

func (f *eitherFlags) register(cmd *cobra.Command) {
	f.api.register(cmd)
	f.nats.add(cmd.Flags(), "go through the NATS at this `URL`, and not the API")
}

// registerTyped leaves TIDEGATE_NATS aside, for a command that can do less through NATS: that variable is set wherever a server runs.
func (f *eitherFlags) registerTyped(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flag("nats").Annotations = map[string][]string{typedHere: {}}
}

// connect returns a session that must be closed.
func (f *eitherFlags) connect(cmd *cobra.Command) (*session, error) {
	if !cmd.Flags().Changed("nats") {
		return f.api.connect(cmd)
	}
	config, err := f.nats.config()
	if err := cmp.Or(err, refuseEmpty(cmd.Flags(), "nats")); err != nil {
		return nil, err
	}
	s := f.api.newSession(cmd)
	if s.queue, err = queue.Connect(config); err != nil {
		return nil, fmt.Errorf("%w; check --nats or TIDEGATE_NATS", err)
	}
	return s, nil
}

// transport returns the session's way to Tidegate. A patient one waits on NATS for as long as no scheduler answers.
func (s *session) transport(patient bool) transport {
	if s.queue == nil {
		return s.api
	}
	return client.NewQueue(s.queue, client.QueueOptions{Actor: actor(), Patient: patient, Notify: s.warn})
}

func (s *session) close() {
	if s.queue != nil {
		s.queue.Close()
	}
}

// person returns the stream for text that people read: standard output, or standard error with -o json.
func (s *session) person() *term.Printer {
	if s.json {
		return s.stderr
	}
	return s.stdout
}

// print writes a result to standard output: its value with -o json, or else its lines.
func (s *session) print(value any, lines []term.Line) error {
	if s.json {
		s.stdout.JSON(value)
	} else {
		s.stdout.Print(lines...)
	}
	return s.stdout.Err()
}

func (s *session) warn(message string) {
	s.stdout.Print() // Both streams may be one screen, where a drawing must be cleared first.
	s.stderr.Print(term.Line{term.Yellow.Text("warning: "), term.Plain.Text(message)})
}

// actor returns user@host, in characters that a header can carry.
func actor() string {
	name := os.Getenv("USER")
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // It is only a label, so a missing part is no reason to stop.
	return strings.Map(func(r rune) rune {
		if !visibleASCII(r) {
			return '_'
		}
		return r
	}, cmp.Or(name, "unknown")+"@"+cmp.Or(host, "unknown"))
}

func visibleASCII(r rune) bool { return '!' <= r && r <= '~' }

// appArgument accepts one app's name, which may be left out if least is 0.
func appArgument(least int) cobra.PositionalArgs {
	return cobra.MatchAll(arguments(least, 1), func(_ *cobra.Command, args []string) error {
		if len(args) == 1 && !problem.IsLabel(args[0]) {
			return fmt.Errorf("%q is not an app's name, which has lower-case letters, digits and hyphens; \"tidegate status\" lists them", args[0])
		}
		return nil
	})
}
