package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/agent"
	"github.com/tidegate/tidegate/internal/agent/deploy"
	"github.com/tidegate/tidegate/internal/agent/nginx"
	"github.com/tidegate/tidegate/internal/router/webhook/server"
)

type agentFlags struct {
	listen, tokenFile, tlsCert, tlsKey string

	nginx  nginx.Options
	deploy deploy.Options
}

func agentCommand() *cobra.Command {
	var f agentFlags
	cmd := &cobra.Command{
		Use:   "agent [--nginx-config FILE --nginx-dir DIR] [--deploy PROGRAM]",
		Short: "Steer the nginx on this machine, or deploy to hosts with your own program",
		Long: `Answer Tidegate's webhooks on one of your machines. With --nginx-config and --nginx-dir
it is a router: a route is the upstream in DIR/ROUTE.conf. With --deploy it runs your
program to put a version on a host. A Location names it as webhook: {url: "http://ADDRESS"}.

Without --token-file it answers only to localhost or a loopback address, and never
to a web page. --deploy and --nginx-program are never read from the environment.

The deploy program runs with no shell, arguments or input, for several hosts side
by side. It gets the agent's environment, in which the TIDEGATE_ variables are
replaced by those of docs/reference/webhook-workload.md. If it times out or the agent
stops, the order fails, and the program's session gets SIGTERM, and SIGKILL 5 seconds
later. The host's next order waits for any process that the agent may not end.

Daemons that the program leaves behind go on running, but under systemd they outlive
the agent only with KillMode=process. Give them a log of their own, or they keep
writing to the order's output, which is under deploys/ in --state-dir. Only one agent
can use that folder. $STATE_DIRECTORY or $XDG_STATE_HOME changes its default.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7071", "`address` for Tidegate's workers; beyond loopback it needs --token-file")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` of the bearer token that every call must bring")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "PEM `file` of the certificate with which --listen serves HTTPS")
	flags.StringVar(&f.tlsKey, "tls-key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&f.nginx.Config, "nginx-config", "", "the `file` that nginx runs with, such as /etc/nginx/nginx.conf")
	flags.StringVar(&f.nginx.Dir, "nginx-dir", "", "`folder` of the routes' files, which that file includes")
	flags.StringVar(&f.nginx.Program, "nginx-program", "", "the `program` with which to test configurations (default: nginx in PATH or /usr/sbin)")
	flags.StringVar(&f.deploy.Program, "deploy", "", "`program` that puts a version on a host")
	flags.DurationVar(&f.deploy.Timeout, "deploy-timeout", deploy.DefaultTimeout, "how long each run of that program may take")
	flags.StringVar(&f.deploy.StateDir, "state-dir", "", "`folder` that remembers deploys (default: ~/.local/state/tidegate/agent-PORT)")
	for _, name := range []string{"deploy", "nginx-program"} { // No forgotten variable decides what runs.
		flags.Lookup(name).Annotations = map[string][]string{typedHere: {}}
	}
	return cmd
}

func (f *agentFlags) run(cmd *cobra.Command) error {
	switch err := refuseEmpty(cmd.Flags(), "listen", "token-file", "nginx-config", "nginx-dir", "nginx-program", "deploy", "state-dir"); {
	case err != nil:
		return err
	case (f.nginx.Config == "") != (f.nginx.Dir == ""):
		return errors.New("give both --nginx-config and --nginx-dir, such as /etc/nginx/nginx.conf and /etc/nginx/conf.d")
	case f.nginx.Config == "" && f.deploy.Program == "":
		return errors.New("the agent has nothing to do: give --nginx-config and --nginx-dir, or --deploy, or all three")
	}
	token, err := readTokenFile(f.tokenFile)
	if err != nil {
		return err
	}
	log := serverLog()
	listener, url, err := f.open(token, log)
	if err != nil {
		return err
	}
	defer listener.Close()

	var routes, deploys http.Handler
	if f.nginx.Config != "" {
		f.nginx.Logger = log
		router, err := nginx.Open(f.nginx)
		if err != nil {
			return err
		}
		defer router.Close()
		routes = server.Handler(router)
	}
	if f.deploy.Program != "" {
		if f.deploy.StateDir, err = f.stateDir(listener); err != nil {
			return err
		}
		f.deploy.Logger = log
		deployer, err := deploy.Open(f.deploy)
		if err != nil {
			return err
		}
		defer deployer.Close()
		deploys = deployer
	}
	log.Info().Str("url", url).Msg("the agent is listening")
	return serveUntil(cmd.Context(), listener, agent.Handler(token, routes, deploys))
}

// open refuses a listener that anyone on the network could drive.
func (f *agentFlags) open(token string, log zerolog.Logger) (listener net.Listener, url string, err error) {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return nil, "", fmt.Errorf("%w: give --listen a host and a port, such as 127.0.0.1:7071", err)
	}
	if !address.IP.IsLoopback() && token == "" {
		return nil, "", fmt.Errorf("--listen %s is beyond loopback, and there is no token, so anyone could drive the agent: give --token-file, or use --listen 127.0.0.1:%d", f.listen, address.Port)
	}
	var certificate tls.Certificate
	secure := f.tlsCert != "" || f.tlsKey != ""
	if secure {
		if certificate, err = tls.LoadX509KeyPair(f.tlsCert, f.tlsKey); err != nil {
			return nil, "", fmt.Errorf("--tls-cert and --tls-key must name a certificate and its key: %w", err)
		}
	}
	if listener, err = net.Listen("tcp", address.String()); err != nil {
		return nil, "", fmt.Errorf("%w: choose another address with --listen", err)
	}
	if secure {
		return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), "https://" + listener.Addr().String(), nil
	}
	if !address.IP.IsLoopback() {
		log.Warn().Msg("the token reaches this agent unencrypted: give --tls-cert and --tls-key, unless the network is private")
	}
	return listener, "http://" + listener.Addr().String(), nil
}

// stateDir is by default named after the port, which tells agents on one machine apart and stays the same across restarts.
func (f *agentFlags) stateDir(listener net.Listener) (string, error) {
	if given := cmp.Or(f.deploy.StateDir, os.Getenv("STATE_DIRECTORY")); given != "" { // systemd sets that for StateDirectory=.
		return given, nil
	}
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("give --state-dir, a folder that outlasts a reboot: %w", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(base, "tidegate", fmt.Sprint("agent-", listener.Addr().(*net.TCPAddr).Port)), nil
}
